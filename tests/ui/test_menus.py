from chatapp.chat.tree import Chat, Draft, Message
from chatapp.folders import config_folder
from chatapp.session.commands import COMMANDS
from tests.support.places import vocabulary_file
from tests.support.sessions import saved_chats, store_chat, write_config


def saved(title, *texts):
    chat = Chat(title=title)
    for text in texts:
        chat.add(Message.of("user", text, chat.leaf))
    return store_chat(chat)


async def test_search_opens_the_chat_at_the_matching_message(opened):
    saved("Other", "nothing")
    wanted = saved("Languages", "I like C++ a lot", *(f"filler {number}" for number in range(40)))
    async with opened() as user:
        await user.press("ctrl+o", "c", "plus", "plus")
        await user.sees("Languages", "I like C++")
        assert "Other" not in user.screen
        await user.press("enter")
        await user.sees("1 of 1", "I like C++ a lot")
        assert user.session.chat.id == wanted.id
        assert "filler 39" not in user.screen


async def test_opening_a_chat_brings_its_draft_and_leaves_this_one_its_own(opened):
    chat = Chat(title="Drafted", draft=Draft("theirs", "begun"))
    chat.add(Message.of("user", "text"))
    store_chat(chat)
    async with opened() as user:
        await user.press(*"mine", "ctrl+o", *"drafted", "enter")
        await user.sees("theirs", "begun")
    assert sorted(each.draft for each in saved_chats()) == ["mine", "theirs"]


async def test_find_steps_through_a_long_message(opened):
    chat = saved("Long", "\n".join(["first Needle", *["hay"] * 99, "second needle", *["hay"] * 99]))
    async with opened(chat=chat.id) as user:
        await user.press("ctrl+f", *"needle")
        await user.sees("2 of 2", "second needle")
        await user.press("enter")
        await user.sees("1 of 2", "first Needle")
        await user.press("escape", "x")
        assert user.session.draft.text == "x"


async def test_rename_and_delete_with_confirmation(opened):
    saved("Old", "text")
    async with opened() as user:
        await user.press("ctrl+o", "f2", *"New", "enter")
        await user.sees("▌ New")
        await user.press("ctrl+d", "n")
        assert [each.title for each in user.session.chats.search()] == ["New"]
        await user.press("ctrl+d", "y")
        await user.sees("nothing here")
        assert user.session.chats.search() == []


async def test_the_palette_runs_keys_and_commands(opened):
    async with opened() as user:
        await user.press("ctrl+p", *"inspector on", "enter")
        await user.until(lambda: not user.chat.inspector.display)
        await user.press("ctrl+p", *"/set", "enter")
        await user.sees("threads", "from option", "temperature")


async def test_help_lists_every_command_and_the_keys(opened):
    async with opened(size=(120, 120)) as user:
        await user.press("f1")
        await user.sees("^r", "Regenerate", "[ ]", *(f"/{name}" for name in COMMANDS))


async def test_a_theme_is_chosen_and_remembered(opened):
    (config_folder() / "themes").mkdir(parents=True)
    (config_folder() / "themes" / "Mine.toml").write_text('background = "#102030"')
    async with opened() as user:
        await user.send("/theme")
        await user.press(*"mine", "enter")
        await user.until(lambda: user.chat.screen.styles.background.hex == "#102030")
    async with opened() as user:
        assert user.app.colours.name == "mine"


async def test_a_broken_theme_is_named_and_changes_nothing(opened):
    write_config('theme = "bad"')
    (config_folder() / "themes").mkdir()
    (config_folder() / "themes" / "bad.toml").write_text("accent = 3")
    async with opened(size=(400, 30)) as user:
        await user.sees("bad.toml: accent must be a colour")
        assert user.app.colours.name == "dark"


async def test_the_workbench_compares_two_tokenizers_live(opened, smollm):
    async with opened(smollm, size=(150, 44)) as user:
        await user.send(f"/workbench {vocabulary_file('llama-bpe')}")
        await user.paste("1234567 Fran")
        await user.sees("1≠2≠3≠", "123≠456≠7", "8 tokens", "4 tokens", "·Fran→17", "· F r a n")
        await user.press("c", "e", "f4")
        await user.sees("·France  id 4649", "4513≠10961≠")
        await user.press("f3")
        await user.paste("missing.gguf")
        await user.press("enter")
        await user.sees("missing.gguf does not exist", "·France  id 4649")
        await user.press("escape")
        await user.sees("─ Message")


async def test_the_models_list_starts_with_the_one_in_use(opened):
    async with opened() as user:
        await user.until(lambda: user.session.model.loaded)
        await user.press("ctrl+l")
        await user.sees("in use")


async def test_the_hints_at_80_columns_lead_to_steering_and_to_help(opened):
    async with opened(size=(80, 24)) as user:
        await user.sees("⇧tab steer", "f1 help", "Type a message")
