from chatapp.chat.tree import Chat, Message
from tests.support.scripted import scripted_model
from tests.support.sessions import REPLY


async def test_picking_an_alternative_makes_a_branch(opened):
    async with opened(size=(80, 24)) as user:
        await user.send("Hi")
        await user.press("shift+tab", "i", "right")
        await user.sees("·is  id", "bytes 20 69 73", "space", "·maybe")
        await user.press("enter", "enter")
        await user.sees("‹ 2/2 ›")
        await user.idle()
        assert user.texts[1] == f"France maybe{REPLY}"
        await user.press("left_square_bracket")
        await user.sees("‹ 1/2 ›")
        assert user.texts[1] == REPLY


async def test_a_reply_goes_on_from_the_cursor_healed(opened):
    async with opened() as user:
        await user.send("Hi")
        await user.press("x", "shift+tab", "e", "left", "left")
        await user.sees("goes on from the cursor", "typed      France·is·bi", "chosen     ·big")
        await user.press("enter")
        await user.sees('healed "bi" → "big"', "‹ 2/2 ›")
        assert user.chat.composer.draft.value == "x"


async def test_a_question_is_edited_or_kept_as_it_is(opened):
    async with opened() as user:
        await user.send("Hi")
        await user.press("shift+tab", "up", "e", "!", "enter")
        await user.idle()
        assert user.texts == ["Hi!", REPLY]
        await user.press("shift+tab", "e", "?", "ctrl+s")
        assert user.texts == ["Hi!", REPLY + "?"]
        await user.press("shift+tab", "e", "z", "escape")
        assert len(user.session.chat.messages) == 5


async def test_continue_and_regenerate(opened):
    async with opened(max_tokens=2) as user:
        await user.send("Hi")
        await user.sees("reached max_tokens")
        await user.press("shift+tab", "c")
        await user.idle()
        assert user.texts[1] == REPLY
        await user.press("ctrl+r")
        await user.sees("‹ 3/3 ›")


async def test_the_mouse_inspects_a_word_picks_and_switches_branch(opened):
    async with opened() as user:
        await user.send("Hi")
        await user.click("France is big", skip=11)
        await user.sees("·big  id")
        await user.click("·perhaps")
        await user.sees("France is perhaps")
        await user.idle()
        await user.click("‹ 2/2 ›")
        await user.sees("‹ 1/2 ›")
        await user.click("Prompt")
        await user.sees("<|im_start|>assistant")


async def test_the_prompt_opens_in_raw_mode_with_its_control_tokens(opened):
    async with opened() as user:
        await user.send("Hi")
        asked = user.session.last().reply.usage.prompt
        await user.press("shift+tab", "i", "tab", "tab")
        await user.sees("<|im_start|>user", f"{asked} tokens")
        await user.press("r")
        await user.sees("Raw text", f"{asked} tokens")
        await user.press("F", "r")
        await user.press("enter")
        await user.idle()
        assert user.chat.composer.draft.value.endswith(f"<|im_start|>assistant\n{REPLY}")
        await user.press("ctrl+n")
        await user.sees("─ Message")


async def test_a_code_block_is_copied_alone(opened):
    chat = Chat()
    chat.add(Message.of("assistant", "One:\n```py\n\ta = 1\n```\nTwo:\n~~~\nb\n~~~"))
    async with opened(chat=chat) as user:
        await user.press("shift+tab", "1")
        assert user.app.clipboard == "\ta = 1"
        await user.press("3")
        await user.sees("no code block 3")


async def test_parts_of_characters_held_bytes_and_long_pieces_show(opened, tmp_path):
    path = scripted_model(tmp_path / "fox.gguf", [b"\xf0\x9f", b"\xa6\x8a", " " * 80, "!"])
    async with opened(path) as user:
        await user.send("Hi")
        assert user.texts[1] == "🦊" + " " * 80 + "!"
        await user.press("shift+tab", "i")
        await user.sees("part of a character", "held  <0xF0><0x9F>: unfinished character")
        assert (
            sum(
                segment.text.count("·")
                for row in user.chat.inspector.tokens.rows
                for segment in row
                if set(segment.text) == {"·"}
            )
            == 80
        )


async def test_the_inspector_works_on_an_old_chat_with_no_model(opened, tmp_path):
    async with opened() as user:
        await user.press("Q", "f3", "F", "r", "enter")
        await user.idle()
        chat_id = user.session.chat.id
    async with opened(tmp_path / "gone.gguf", chat=chat_id) as user:
        await user.press("shift+tab", "i")
        await user.sees("no model", "France  id", "·maybe")
        await user.press("tab")
        await user.sees("chosen     France")
        await user.press("tab")
        await user.sees("<|im_start|>user")


async def test_the_draft_and_a_question_show_their_pieces(opened):
    async with opened() as user:
        await user.press("o", "k")
        await user.sees("as you type", "o▏k▏")
        await user.press("enter")
        await user.idle()
        await user.press("shift+tab", "up")
        await user.sees("o▏k▏")


async def test_a_branch_says_which_model_seed_and_settings_wrote_it(opened):
    async with opened(seed=7) as user:
        await user.send("Hi")
        await user.send("/set top_k 3")
        await user.send("/regen")
        await user.sees("‹ 2/2 ›", "brief · seed 7 · top_k 3")
        await user.press("shift+tab", "left_square_bracket")
        await user.sees("‹ 1/2 ›", "brief · seed 7")
        assert "top_k" not in user.screen


async def test_a_token_before_a_cut_keeps_its_alternatives_and_one_can_be_picked(opened):
    async with opened() as user:
        await user.send("Hi")
        await user.press("shift+tab", "e", "left", "left", "enter")
        await user.idle()
        await user.click("France is big", skip=8)
        await user.sees("·is  id", "·maybe")
        await user.click("·perhaps")
        await user.sees("France perhaps")


async def test_a_model_that_is_not_there_leaves_the_working_one_loaded(opened):
    async with opened() as user:
        await user.send("Hi")
        await user.send("/model nope")
        await user.sees("No model is named 'nope'", "brief")
        assert user.session.model.loaded
