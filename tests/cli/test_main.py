import os
import subprocess
import sys

import pytest

from chatapp import __version__
from chatapp.cli.main import NAMES
from chatapp.cli.main import chatapp as group
from tests.support.command import CHATAPP, chatapp, refusal


def test_version_and_help():
    assert chatapp("--version").stdout == f"chatapp {__version__}\n"
    listed = chatapp("--help").stdout
    for name in NAMES:
        assert f"\n  {name} " in listed
        assert "Examples:" in group.get_command(None, name).help


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["hello"], "No such command"),
        ([], "needs a terminal"),
        (["--temperature", "hot"], "temperature must be"),
        (["ask", "--nope"], "No such option"),
        (["ask"], "no message"),
        (["ask", "Hi", "--chat", "a", "--continue"], "not both"),
        (["ask", "Hi", "-t", "gpt2"], "-t goes with --server"),
        (["ask", "Hi", "--preset", "none"], "no preset"),
    ],
)
def test_wrong_usage(arguments, cause):
    assert cause in refusal(*arguments, status=2)


def test_output_that_cannot_be_written():
    def run(redirection):
        result = subprocess.run(
            ["sh", "-c", f'"$@" {redirection}', "-", *CHATAPP, "chats", "list", "--json"], capture_output=True
        )
        return result.returncode, result.stderr

    assert run("<&- >&-") == (0, b"")
    if sys.platform == "linux":
        assert run(">/dev/full") == (1, b"No space left on device.\n")


def completed(shell, line):
    words = line.split(" ")
    current = words[-1] if shell == "fish" else str(len(words) - 1)
    variables = {"_CHATAPP_COMPLETE": f"{shell}_complete", "COMP_WORDS": line, "COMP_CWORD": current}
    return chatapp(env=os.environ | variables).stdout


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_shell_completion(shell):
    assert "_CHATAPP_COMPLETE" in chatapp(env=os.environ | {"_CHATAPP_COMPLETE": f"{shell}_source"}).stdout
    assert "detokenize" in completed(shell, "chatapp de")
    assert "suffix" in completed(shell, "chatapp ask --heal s")


def test_the_screens_options_are_completed_with_no_command():
    assert completed("bash", "chatapp --con").split() == ["plain,--context", "plain,--continue"]
    assert completed("bash", "chatapp --continue -m ").split() == ["file,"]
