import subprocess
from contextlib import contextmanager

from chatapp.chat.tree import Chat, Draft, Message
from chatapp.session.commands import COMMANDS
from tests.support.command import CHATAPP, chatapp
from tests.support.places import vocabulary_file
from tests.support.scripted import scripted_model
from tests.support.sessions import (
    ENDLESS_CONTEXT,
    REPLY,
    our_processes,
    saved_chat,
    store_chat,
    until,
    write_config,
)


def repl(model, *lines, options=()):
    return chatapp("repl", "-m", model, "--threads", 1, *options, stdin="".join(f"{line}\n" for line in lines))


def last_chat():
    return [message.content for message in saved_chat().branch()]


def test_every_command(model, other_model, tmp_path):
    write_config("[presets.terse]\nmax_tokens = 9")
    (tmp_path / "notes.txt").write_text("noted")
    script = {
        "/system Be brief.": 'system is "Be brief."',
        "/preset terse": "Using the preset",
        "/set": "from this chat",
        "/var a=1": '{"a": 1}',
        "/think off": "if the format has a switch",
        "/prefill So Fra": 'starts with "So Fra"',
        "see [/": "So " + REPLY,
        "/heal": "backed up  F r a",
        "/tokens": "2:·maybe",
        "/prompt": "system\nBe brief.<|im_end|>",
        "/pick 2 2": "So France maybe",
        "/continue": ". maybe",
        "/regen": 'healed "Fra" → "France"',
        "/branch 1": "assistant: So " + REPLY,
        "/edit\nedited": REPLY,
        f"/read {tmp_path}/notes.txt\nWhat?": "notes.txt is in the draft",
        "/format llama3": 'format is "llama3"',
        "/rename Mine": "Renamed to Mine",
        f"/export {tmp_path}/chat.md": "Exported to",
        "/clear": "New chat",
        "/chats noted": "  Mine",
        "/model": "no models yet",
        f"/model {other_model}": "Chatting with other",
        "/raw In Sp\n": "In Spain too",
        "/delete\ny": "Deleted",
        "/new": "",
        "/theme": "/theme belongs",
        "/workbench": "/workbench belongs",
        "/help": "/exit",
        "/bye\n/exit": "",
    }
    assert {f"/{name}" for name in COMMANDS} <= set(" ".join(script).split())
    result = repl(model, *script)
    assert result.returncode == 0, result.stderr
    for shown in script.values():
        assert shown in result.stdout + result.stderr
    assert last_chat() == ["edited", REPLY, "notes.txt:\n```txt\nnoted\n```\n\nWhat?", REPLY]


def test_lines_from_a_pipe(model):
    result = repl(model, "\ufeffone\r", "", '"""two', "", '/three"""', '"""doc""" explain', "//help")
    assert result.stdout == f"{REPLY}\n" * 4
    assert last_chat()[::2] == ["one", "two\n\n/three", '"""doc""" explain', "/help"]


def test_a_failed_line_is_told_and_the_rest_go_on(model, tmp_path):
    lines = ["/nope", "a" * 9000, "/model a\0b", "one", "/format chatml", "two"]
    result = repl(model, *lines, options=["--template", tmp_path / "absent"])
    assert (result.returncode, last_chat()) == (1, ["two", REPLY])
    assert "no command /nope" in result.stderr and "No model is named" in result.stderr
    assert result.stderr.count("absent: No such file") == 2


def test_a_pipe_that_is_not_utf8(model):
    result = chatapp("repl", "-m", model, stdin=b"/help\ncaf\xe9\n")
    assert result.returncode == 1 and "Line 2 of standard input is not UTF-8" in result.stderr


def test_a_pipe_neither_sends_nor_loses_a_saved_draft(model):
    chat = Chat(title="Old", draft=Draft("private", "Well"))
    chat.add(Message.of("user", "one"))
    chat.add(Message.of("assistant", "<think>hm</think> Yes.", chat.leaf))
    store_chat(chat)
    assert repl(model, "two", options=["--continue"]).stdout == f"you: one\nassistant: Yes.\n{REPLY}\n"
    assert (last_chat()[2], saved_chat(chat.id).draft.text) == ("two", "private")


@contextmanager
def in_tmux(socket, *arguments):
    def tmux(*words):
        return subprocess.check_output(["tmux", "-S", socket, "-f", "/dev/null", "-u", *map(str, words)], text=True)

    tmux(
        "new-session",
        "-d",
        "-x",
        100,
        "-y",
        40,
        "sh",
        "-c",
        'trap : INT; "$@"; echo "status $?"; read _',
        "-",
        *arguments,
    )
    try:
        yield tmux
    finally:
        tmux("kill-server")


def test_on_a_terminal(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tmux")
    path = scripted_model(folder / "m.gguf", ["la\x1b", "[2J "], loop=True)
    with in_tmux(folder / "s", *CHATAPP, "repl", "-m", path, "--threads", 1, "--context", ENDLESS_CONTEXT) as tmux:

        def press(*keys, then):
            tmux("send-keys", *keys)
            until(lambda: then in tmux("capture-pane", "-p").rstrip() + "$")

        press("", then=">>>$")
        press("Go", "Enter", then="la␛[2J la␛[2J")
        press("C-c", then="stopped)\n>>>$")
        press("/se", "Tab", then=">>> /set$")
        press(" max", "Tab", then=">>> /set max_tokens$")
        press(" 1", "Enter", then="(this chat).\n>>>$")
        press("/new", "Enter", then="New chat.\n>>>$")
        press("Up", "Up", then=">>> /set max_tokens 1$")
        press("Enter", then="(this chat).\n>>>$")
        press('"""dropped', "Enter", then="...$")
        press("C-c", then=">>>$")
        tmux("set-buffer", "one\ntwo\nthree")
        tmux("paste-buffer", "-p")
        press("C-j", "four", then=">>> one\ntwo\nthree\nfour$")
        press("Enter", then="max_tokens)\n>>>$")
        press("C-d", then="status 0$")
    assert last_chat() == ["one\ntwo\nthree\nfour", "la\x1b"]
    until(lambda: not our_processes())


def test_two_models_that_do_not_load_leave_the_working_one_in_use(model):
    switch = f"/model {vocabulary_file('llama-spm')}"
    assert repl(model, switch, switch, "again").stdout == f"{REPLY}\n"
