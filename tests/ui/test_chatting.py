import os
import signal
import sys

from chatapp.chat.tree import Chat, Message
from tests.support.scripted import scripted_model
from tests.support.sessions import ENDLESS_CONTEXT, REPLY


async def test_a_reply_streams_with_its_speed_format_and_context(opened):
    async with opened() as user:
        await user.press("H", "i")
        await user.sees("2 tokens")
        await user.press("enter")
        await user.sees(REPLY, "5 tokens · ", "tok/s", "brief", "ChatML", "/ 8,192")
        assert user.texts == ["Hi", REPLY]
        assert user.chat.composer.draft.value == ""


async def test_the_example_heals_on_the_real_model(opened, smollm):
    async with opened(smollm, temperature=0, max_tokens=4) as user:
        await user.sees("watch a half-typed word get healed")
        await user.press("f5")
        await user.sees("The capital of France is Paris", 'healed "Fran" → "France"', "backed up  ·Fran", "unhealed")


async def test_the_reply_start_is_previewed_and_then_sent(opened):
    async with opened() as user:
        await user.press("Q", "f3", "F", "r")
        await user.sees("as you type", "chosen     France")
        assert user.texts == []
        await user.press("enter")
        await user.sees('healed "Fr" → "France"')
        assert user.chat.composer.start.value == ""


async def test_a_paste_never_sends_and_is_kept_exactly(opened):
    async with opened() as user:
        await user.paste("one\rtwo\r\nthree\x0c\u2028\x1b[2J")
        await user.press("ctrl+j", "x")
        assert user.session.draft.text == "one\ntwo\nthree\x0c\u2028\x1b[2J\nx"
        assert user.texts == []
        await user.sees("␛[2J")
        assert "\x1b" not in user.screen


async def test_markup_and_escapes_stay_text_everywhere(opened, tmp_path):
    path = scripted_model(tmp_path / "[b]see [.gguf", ["see [/", " \x1b", "[2J", " List<T>"])
    async with opened(path) as user:
        await user.send("see [/")
        await user.sees("see [/ ␛[2J List<T>", "[b]see [", "· see [/")
        await user.press("ctrl+o")
        await user.sees("▌ see [/")
        await user.press("escape")
        await user.send("/read see [/x")
        await user.sees("Cannot read see [/")
        assert "\x1b" not in user.screen


async def test_stop_keeps_the_reply_and_enter_waits_for_the_end(opened, endless):
    async with opened(endless, context=ENDLESS_CONTEXT) as user:
        await user.press("a", "enter")
        await user.sees("tick tock")
        await user.press("b", "enter")
        await user.sees("1 waiting")
        await user.press("escape")
        await user.sees("stopped")
        assert user.texts[1].startswith("tick tock")
        assert user.chat.composer.draft.value == "b"


async def test_scrolling_stays_put_while_a_reply_streams(opened, tmp_path):
    path = scripted_model(tmp_path / "lines.gguf", ["line", "\n"], loop=True)
    chat = Chat()
    for number in range(30):
        chat.add(Message.of("user", f"message {number}", chat.leaf))
    async with opened(path, chat=chat, context=ENDLESS_CONTEXT) as user:
        await user.press("a", "enter")
        await user.sees("line")
        await user.press("shift+tab", "home")
        await user.sees("message 0")
        length = len(user.texts[-1])
        await user.until(lambda: len(user.texts[-1]) > length + 500)
        assert "message 0" in user.screen


async def test_ctrl_c_clears_the_draft_undoably_and_twice_quits(opened):
    async with opened() as user:
        await user.press("a", "b", "ctrl+c")
        assert user.session.draft.text == ""
        await user.press("ctrl+z")
        assert user.session.draft.text == "ab"
        await user.press("ctrl+c", "ctrl+c")
        assert user.app.return_code is None
        await user.press("ctrl+c")
        assert user.app.return_code == 0


async def test_a_missing_model_is_named_and_the_draft_stays(opened, tmp_path, model):
    async with opened(tmp_path / "gone.gguf") as user:
        await user.send("Hello")
        await user.sees("not exist", "no model")
        assert user.chat.composer.draft.value == "Hello"
        await user.press("ctrl+l")
        await user.paste(str(model))
        await user.press("enter")
        await user.sees("ChatML")
        await user.press("enter")
        await user.sees(REPLY)


async def test_a_message_that_cannot_fit_goes_back_to_the_draft(opened):
    async with opened() as user:
        await user.send("a" * 40_000)
        await user.sees("the limit is 6,144")
        assert user.chat.composer.draft.value == "a" * 40_000
        assert user.texts == []


async def test_turns_left_out_are_counted_on_screen(opened):
    async with opened(context=160) as user:
        for number in range(4):
            await user.send(f"Question {number}")
        await user.sees("earlier turn")
        assert len(user.texts) == 8


async def test_a_dead_worker_is_reported_and_the_next_send_works(opened):
    async with opened() as user:
        await user.send("one")
        await user.press("x")
        os.kill(user.session._connection.process.pid, signal.SIGKILL)
        await user.sees("The engine stopped")
        await user.press("enter")
        await user.until(lambda: user.texts == ["one", REPLY, "x", REPLY])


async def test_thinking_is_folded(opened, tmp_path):
    path = scripted_model(tmp_path / "thinks.gguf", ["<think>", "pondering", "</think>", " Use List<T> here."])
    async with opened(path, size=(80, 24)) as user:
        await user.send("Hi")
        await user.sees("▸ thinking", "Use List<T> here.")
        assert "pondering" not in user.screen
        await user.press("ctrl+t")
        await user.sees("pondering")
        await user.press("shift+tab", "y")
        assert user.app.clipboard == "Use List<T> here."


async def test_commands_complete_and_an_unknown_one_keeps_the_draft(opened):
    async with opened() as user:
        await user.press(*"/for", "tab", "l", "tab")
        assert user.session.draft.text == "/format llama3 "
        await user.press("enter")
        await user.sees("Llama 3")
        await user.send("/nonsense now")
        await user.sees("There is no command /nonsense")
        assert user.chat.composer.draft.value == "/nonsense now"


async def test_history_brings_back_earlier_lines_and_then_the_draft(opened):
    async with opened() as user:
        await user.send("first")
        await user.send("second")
        await user.press("x", "up", "up")
        assert user.session.draft.text == "first"
        await user.press("down", "down")
        assert user.session.draft.text == "x"


async def test_a_tiny_window_in_mid_reply_does_no_harm(opened, endless):
    async with opened(endless, context=ENDLESS_CONTEXT) as user:
        await user.press("a", "enter", "f2", "f2")
        await user.sees("tick")
        for size in [(20, 5), (3, 2), (120, 36)]:
            await user.pilot.resize_terminal(*size)
            await user.press("f4", "f4", "f4")
        await user.press("escape")
        await user.sees("stopped", "tick tock")


async def test_read_puts_a_file_in_the_draft(opened, tmp_path):
    (tmp_path / "a.py").write_text("print(1)\n")
    async with opened() as user:
        await user.send(f"/read {tmp_path / 'a.py'}")
        assert user.chat.composer.draft.value == "a.py:\n```py\nprint(1)\n```\n\n"


def test_the_editor_gets_the_draft_and_gives_it_back(monkeypatch):
    from chatapp.ui.chat.external_editor import edited_outside

    monkeypatch.setenv("VISUAL", f"{sys.executable} -c \"import sys; open(sys.argv[1], 'a').write(' more\\n')\"")
    assert edited_outside("some") == "some more"
