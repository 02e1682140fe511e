import json
import threading

from chatapp.chat.tree import Chat, Message
from chatapp.ui.chat import commands
from tests.support.command import chatapp
from tests.support.sessions import saved_chat, saved_chats


def asked(text="question"):
    chat = Chat(title="Asked")
    chat.add(Message.of("user", text))
    return chat


async def test_an_edit_that_was_left_comes_back_and_one_that_was_used_does_not(opened):
    async with opened(chat=asked()) as user:
        editor = user.chat.composer.editor
        await user.press("shift+tab", "e", *" two", "escape", "shift+tab", "e")
        await user.sees("unfinished edit")
        assert editor.value == "question two"
        await user.press("ctrl+z")
        assert editor.value == "question"
        await user.press("s", "ctrl+s", "shift+tab", "left_square_bracket", "e")
        assert editor.value == "question"


async def test_a_paste_on_a_selected_message_goes_to_the_draft(opened):
    async with opened(chat=asked()) as user:
        await user.press("shift+tab")
        await user.paste("pasted")
        assert user.session.draft.text == "pasted"


async def test_ctrl_c_closes_find_and_a_cleared_draft_comes_back_from_anywhere(opened):
    async with opened(chat=asked()) as user:
        await user.press(*"mine", "ctrl+f", "q", "ctrl+c")
        assert user.session.draft.text == "mine"
        assert not user.chat.finder.display
        await user.press("shift+tab", "ctrl+c")
        assert user.session.draft.text == ""
        await user.press("ctrl+z")
        assert user.session.draft.text == "mine"


async def test_sending_a_recalled_line_brings_the_draft_back(opened):
    async with opened() as user:
        await user.send("/tokens")
        await user.press(*"mine", "up")
        assert user.chat.composer.draft.value == "/tokens"
        await user.press("enter")
        assert user.chat.composer.draft.value == "mine"


async def test_quitting_on_a_recalled_message_keeps_the_draft(opened):
    async with opened() as user:
        await user.send("first")
        await user.press(*"mine", "up")
        assert user.chat.composer.draft.value == "first"
    assert saved_chat().draft.text == "mine"


async def test_an_unfinished_edit_survives_quitting(opened):
    async with opened(chat=asked()) as user:
        await user.press("shift+tab", "e", *" two")
    async with opened(chat=saved_chat().id) as user:
        await user.sees("you · unfinished edit")
        await user.press("shift+tab", "e")
        assert user.chat.composer.editor.value == "question two"
        await user.press("enter")
        await user.idle()
    assert not saved_chat().draft


async def test_no_key_brings_back_the_text_of_a_deleted_chat(opened):
    async with opened() as user:
        await user.send("/system secret")
        await user.press(*"secret", "f6", "escape", "enter")
        await user.idle()
        await user.press("ctrl+f", *"secret", "escape")
        await user.send("/delete")
        for key in ("y", "up", "up", "ctrl+z", "ctrl+z", "ctrl+f", "escape", "f6"):
            await user.press(key)
            assert "secret" not in user.screen
    assert saved_chats() == []


async def test_a_window_shows_what_another_process_adds(opened, model):
    async with opened() as user:
        await user.send("first")
        chatapp("ask", "second", "--continue", "-m", model, "--threads", 1)
        await user.sees("second")


async def test_a_second_read_and_a_command_after_it_are_not_sent(opened, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text(name)
    async with opened() as user:
        for line in (f"/read {tmp_path}/a.txt", f"/read {tmp_path}/b.txt", "/set seed 3", "/set nope 1"):
            await user.send(line)
        files = "a.txt:\n```txt\na\n```\n\nb.txt:\n```txt\nb\n```\n\n"
        assert (user.texts, user.session.settings.seed) == ([], 3)
        assert user.chat.composer.draft.value == files + "/set nope 1"


async def test_the_palette_asks_for_an_argument_and_leaves_the_draft(opened):
    async with opened(chat=asked()) as user:
        await user.press(*"mine", "ctrl+p", *"/system", "enter")
        await user.sees("/system [TEXT]", "enter accept")
        await user.press(*"Hi", "enter")
        assert (user.session.settings.system, user.session.draft.text) == ("Hi", "mine")


async def test_the_workbench_keeps_its_text_until_a_new_draft_comes(opened):
    async with opened() as user:
        await user.press("f6", *"puzzle", "ctrl+c", "f6")
        assert user.app.screen.text.value == "puzzle"
        await user.press("escape", *"new", "f6")
        assert user.app.screen.text.value == "new"


async def test_typing_goes_on_during_an_export_of_the_chat_as_it_was(opened, monkeypatch, tmp_path):
    may_finish, real = threading.Event(), commands.export_to
    monkeypatch.setattr(commands, "export_to", lambda *arguments: may_finish.wait(20) and real(*arguments))
    async with opened(chat=asked()) as user:
        await user.send(f"/export {tmp_path}/chat.json")
        await user.sees("Exporting…")
        await user.send("later")
        may_finish.set()
        await user.sees("Exported to")
        written = (tmp_path / "chat.json").read_text()
        assert "question" in written
        assert "later" not in written
        await user.send("/export chat.txt")
        await user.sees("must end in")


async def test_undoing_a_recall_does_not_double_the_draft(opened):
    async with opened() as user:
        await user.send("one")
        await user.press(*"two", "up", "ctrl+z", "enter")
        await user.idle()
        assert (user.texts[2], user.session.draft.text) == ("two", "")


async def test_deleting_a_chat_forgets_its_raw_command_and_a_changed_copy_of_its_message(opened):
    async with opened() as user:
        await user.send("/raw secret")
        await user.press("enter")
        await user.idle()
        await user.press("ctrl+p", *"/delete", "enter", "y")
        await user.send("secret")
        asked_in = user.session.chat.id
        await user.press("ctrl+n", "up", "!")
        assert user.session.draft.text == "secret!"
        user.session.delete(asked_in)
        assert "secret" not in repr((user.session.chats.history(), user.session.draft.to_save()))


async def test_an_export_does_not_hold_its_own_command_as_the_draft(opened, tmp_path):
    async with opened(chat=asked()) as user:
        await user.paste(f"/export {tmp_path}/chat.json")
        await user.until(lambda: user.session.chat.draft)
        await user.press("enter")
        await user.sees("Exported to")
    assert json.loads((tmp_path / "chat.json").read_text())["draft"] == ""
