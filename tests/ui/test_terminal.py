"""The real program in a real terminal: tmux parses the keys and the paste, which Pilot bypasses."""

import os
import shlex
import signal
import subprocess
import uuid

import pytest

from benchmarks.terminal import Terminal
from chatapp.folders import data_folder
from tests.support.command import CHATAPP
from tests.support.sessions import ENDLESS_CONTEXT, REPLY, our_processes, saved_chat, saved_chats, until

MODES = "#{alternate_on} #{cursor_flag} #{mouse_any_flag} #{wrap_flag} #{keypad_cursor_flag}"


class Tmux:
    def __init__(self):
        self.socket = f"chatapp-{uuid.uuid4().hex[:8]}"
        self("new-session", "-d", "-x", 80, "-y", 24, "env PS1='ready$ ' sh")
        self.sees("ready$")
        self.found = self.state()

    def __call__(self, *arguments, **keywords):
        command = ["tmux", "-u", "-f", os.devnull, "-L", self.socket, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", **keywords).stdout

    def state(self):
        terminal = self("display", "-p", "#{pane_tty}").strip()
        with open(terminal) as tty:  # noqa: PTH123
            return self("display", "-p", MODES), subprocess.check_output(["stty", "-g"], stdin=tty)

    def run(self, *arguments, program=CHATAPP):
        self.keys(f"clear; {shlex.join([*program, *map(str, arguments), '--threads=1'])}; echo status=$?", "Enter")
        # The echoed command line may say "context" too, and keys typed before the app starts reach it changed.
        self.sees("context ", "enter send")

    def keys(self, *keys):
        self("send-keys", *keys)

    def paste(self, text):
        self("load-buffer", "-", input=text)
        self("paste-buffer", "-p")

    def sees(self, *texts):
        try:
            until(lambda: all(text in self("capture-pane", "-p") for text in texts))
        except AssertionError:
            pytest.fail(f"{texts} never showed on:\n{self('capture-pane', '-p')}")

    def has_ended_cleanly(self):
        self.sees("status=0")
        until(lambda: not chatapp_processes())
        return self.state() == self.found


def chatapp_processes():
    return [process for process in our_processes() if "python" in process.name()]


@pytest.fixture
def tmux():
    terminal = Tmux()
    yield terminal
    terminal("kill-server")


def saved_texts():
    return [message.content for message in saved_chat().branch()]


def test_the_main_job_outside_the_checkout(tmux, smollm, tmp_path):
    """CHATAPP_COMMAND names an installed copy, whose themes and styles must have come with it."""
    tmux.keys(f"cd {shlex.quote(str(tmp_path))}", "Enter")
    program = [os.environ["CHATAPP_COMMAND"]] if "CHATAPP_COMMAND" in os.environ else CHATAPP
    tmux.run("-m", smollm, "--temperature=0", "--max-tokens=4", program=program)
    tmux.keys("/theme light", "Enter", "F5")
    tmux.sees("The capital of France is Paris", "backed up  ·Fran", "reached max_tokens")
    assert (data_folder() / "last-theme").read_text() == "light"
    tmux.keys("/export html", "Enter")
    tmux.sees("Exported")
    tmux.keys("C-q")
    assert tmux.has_ended_cleanly()
    assert "France" in next(tmp_path.glob("*.html")).read_text(encoding="utf-8")


def test_paste_send_stop_and_quit_with_the_real_model(tmux, smollm):
    never_end = [f"--logit-bias={token_id}=-100" for token_id in range(5)]
    tmux.run("-m", smollm, *never_end)
    tmux.paste("Tell a long story.\nIt has a fox.\nAnd a boat.")
    tmux.sees("│ Tell a long story.", "│ It has a fox.", "│ And a boat.")
    tmux.keys("Enter")
    tmux.sees("tok/s")
    tmux.keys("Escape")
    tmux.sees("stopped")
    tmux.keys("C-q")
    assert tmux.has_ended_cleanly()
    question, answer = saved_texts()
    assert question == "Tell a long story.\nIt has a fox.\nAnd a boat."
    assert answer


def test_steering_by_keys_alone_survives_a_restart(tmux, model):
    tmux.run("-m", model)
    tmux.keys("Hi", "Enter")
    tmux.sees(REPLY, "5 tokens")
    tmux.keys("BTab", "i", "Right")
    tmux.sees("·is  id", "·maybe")
    tmux.keys("Enter", "Enter")
    tmux.sees("France maybe", "‹ 2/2 ›", "7 tokens")
    tmux.keys("[")
    tmux.sees("‹ 1/2 ›", REPLY)
    tmux.keys("Escape")
    tmux.sees("enter send")
    tmux.keys("unsent", "C-q")
    assert tmux.has_ended_cleanly()
    tmux.run("-m", model, "--continue")
    tmux.sees("‹ 1/2 ›", REPLY, "│ unsent")


def test_a_burst_of_keys_keeps_its_order(tmux, model):
    tmux.run("-m", model)
    tmux.keys("abc", "BSpace", "d", "C-j", "e", "F3", "Fr", "Enter")
    tmux.sees('healed "Fr"')
    assert saved_texts()[0] == "abd\ne"


def test_the_draft_goes_through_the_editor(tmux, model):
    tmux.keys("export VISUAL='sed -i s/cat/dog/'", "Enter")
    tmux.run("-m", model)
    tmux.keys("a cat", "C-g")
    tmux.sees("│ a dog")
    tmux.keys("s", "C-q")
    assert tmux.has_ended_cleanly()
    assert saved_chats()[0].draft == "a dogs"


def test_resizing_in_mid_reply_and_then_sigterm_restore_the_terminal(tmux, endless):
    tmux.run("-m", endless, "--context", ENDLESS_CONTEXT)
    tmux.keys("go", "Enter")
    tmux.sees("tick tock")
    tmux("resize-window", "-x", 20, "-y", 5)
    tmux.sees("esc stop")
    tmux("resize-window", "-x", 80, "-y", 24)
    tmux.sees("tok/s", "context ")
    min(chatapp_processes(), key=lambda process: process.create_time()).send_signal(signal.SIGTERM)
    assert tmux.has_ended_cleanly()
    assert saved_texts()[1].startswith("tick tock")


def test_closing_the_terminal_loses_nothing_and_leaves_nothing(tmux, endless):
    tmux.run("-m", endless, "--context", ENDLESS_CONTEXT)
    tmux.keys("go", "Enter", "next one")
    tmux.sees("tick tock", "next one")
    tmux("kill-server")
    until(lambda: not chatapp_processes())
    assert saved_texts()[1].startswith("tick tock")
    assert saved_chats()[0].draft == "next one"


def test_the_first_key_is_kept_and_a_terminal_that_closes_without_a_signal_ends_the_app(model):
    terminal = Terminal(["-m", model], dict(os.environ))
    terminal.wait_for(r"\x1b\[\?2004h")
    terminal.press("ж")
    terminal.wait_for("ж")
    terminal.hang_up()
    terminal.process.wait(60)
    until(lambda: not chatapp_processes())
    assert saved_chats()[0].draft == "ж"


def test_a_paste_with_escapes_and_a_byte_that_is_not_utf8_stay_text(tmux, model):
    tmux.run("-m", model)
    tmux.keys("-l", "\x1b[200~\x1b[31mred\x1b[0m\a\rsecond\r\x1b[201~")
    tmux.keys("-H", "ff", "21")
    tmux.sees("│ ␛[31mred␛[0m␇", "│ second", "│ \ufffd!")
    tmux.keys("C-q")
    assert tmux.has_ended_cleanly() and not saved_chat().messages
