"""Keys that once ended the app, and what becomes of a fault in our own code."""

import os
import shlex
import sys

import pytest
from textual import events

from chatapp.chat.tree import Chat
from chatapp.errorlog import log_path
from chatapp.errors import ChatappError
from chatapp.ui.chat.external_editor import edited_outside
from chatapp.ui.chat.transcript import Transcript
from chatapp.ui.inspector.tokens_pane import TokensPane
from tests.support.scripted import scripted_model
from tests.support.sessions import REPLY

LINES = "\n".join(f"line {number}" for number in range(40))


async def test_sending_with_the_prompt_tab_open(opened):
    async with opened() as user:
        await user.press("f4", "f4", *"hello", "enter")
        await user.sees(REPLY, "<|im_start|>assistant")


@pytest.mark.parametrize("keys", [(), ("f3",), ("f6", "backspace"), ("ctrl+f", "escape")])
async def test_undo_and_redo_of_a_text_that_scrolls(opened, keys):
    async with opened(size=(80, 24)) as user:
        await user.press(*keys)
        field = user.app.focused
        await user.paste(LINES)
        await user.press("ctrl+z")
        assert field.value == ""
        await user.press("ctrl+y", "f7", "backspace", "ctrl+z")
        assert field.value == LINES
        await user.press("ctrl+y")
        assert field.value == ""


async def test_undo_of_a_raw_completion_that_scrolls(opened, tmp_path):
    path = scripted_model(tmp_path / "lines.gguf", ["line\n"], loop=True)
    async with opened(path, size=(80, 24), chat=Chat(raw=True), max_tokens=60) as user:
        await user.send("Once:")
        await user.sees("reached max_tokens")
        await user.press("ctrl+z")
        assert user.session.draft.text == "Once:"


@pytest.mark.parametrize("key", ["f1", "ctrl+p", "ctrl+o"])
async def test_two_clicks_outside_a_dialog_close_only_it(opened, key):
    async with opened() as user:
        await user.press(key)
        dialog = user.app.screen
        for _ in range(2):
            dialog.post_message(events.Click(dialog, 0, 0, 0, 0, 1, False, False, False, 0, 0))
        await user.until(lambda: user.app.screen is user.app.chat)
        await user.send("Hi")
        assert user.texts == ["Hi", REPLY]


async def test_a_fault_in_drawing_takes_only_its_panel_and_is_logged_once(opened, monkeypatch):
    monkeypatch.setattr(TokensPane, "draw", lambda *_: {}["private" + " words"])
    async with opened(has_faults=True) as user:
        await user.send("Hi")
        await user.sees(REPLY, "Unexpected KeyError")
    assert log_path().read_text().count("KeyError") == 1 and "private words" not in log_path().read_text()


@pytest.mark.parametrize("handler", ["action_step", "on_focus"])
async def test_a_fault_in_a_handler_becomes_a_notice(opened, monkeypatch, handler):
    monkeypatch.setattr(Transcript, handler, lambda *_: 1 / 0)
    async with opened(has_faults=True) as user:
        await user.send("Hi")
        await user.press("shift+tab", "up")
        await user.sees("Unexpected ZeroDivisionError")
        await user.press("escape")
        await user.send("again")
        assert user.texts[2:] == ["again", REPLY]


def use_editor(monkeypatch, tmp_path, code):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    script = f"import os, pathlib, signal, sys; path = pathlib.Path(sys.argv[1]); {code}"
    monkeypatch.setenv("VISUAL", shlex.join([sys.executable, "-c", script]))


@pytest.mark.parametrize(
    ("code", "cause", "saved"),
    [
        (r"path.write_bytes(b'caf\xe9')", "not UTF-8", b"caf\xe9"),
        ("path.write_text('work'); sys.exit(3)", "status 3", b"work"),
    ],
)
def test_what_an_editor_saved_is_kept_when_it_cannot_be_used(monkeypatch, tmp_path, code, cause, saved):
    use_editor(monkeypatch, tmp_path, code)
    with pytest.raises(ChatappError, match=cause) as failure:
        edited_outside("draft")
    [path] = tmp_path.glob("chatapp-*/*")
    assert path.read_bytes() == saved and f"still in {path}" in str(failure.value)


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
def test_ctrl_c_during_the_editor_is_for_the_editor_alone(monkeypatch, tmp_path):
    use_editor(monkeypatch, tmp_path, "os.kill(os.getppid(), signal.SIGINT); path.write_text('new')")
    assert edited_outside("draft") == "new"
    assert not list(tmp_path.glob("chatapp-*"))


async def test_moving_down_in_a_reply_that_has_grown_since_it_was_drawn(opened):
    async with opened() as user:
        await user.send("Hi")
        tokens = user.session.last().reply.tokens
        tokens.append(tokens[0])
        user.chat.inspector.tokens.action_move(0, 1)
        await user.sees("France  id")
