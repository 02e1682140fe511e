"""The table of slash commands."""

import json
import os
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from chatapp.chat.settings import SPECS
from chatapp.errors import ChatappError
from chatapp.exchange.files import export_to
from chatapp.session.commands import COMMANDS, Show, as_message, completions, run_command, split_command
from tests.support.places import template_file
from tests.support.sessions import REPLY, finish, saved_chat, say, write_config

PUBLIC = (
    "system set preset think var prefill continue regen edit branch tokens heal prompt raw read model format theme new "
    "chats export help exit clear bye"
)


def test_what_counts_as_a_command(start):
    assert set(PUBLIC.split()) <= set(COMMANDS)
    assert [bool(split_command(text)[1]) for text in ("/help", "/set a\nb", "/usr/bin/env fails", "/", "a /b")] == [
        1,
        1,
        0,
        0,
        0,
    ]
    assert [as_message(text) for text in ("//help", "// comment")] == ["/help", "// comment"]
    session = start()
    session.draft.text = "kept"
    assert run_command(session, "/HELP") == Show("help")
    with pytest.raises(ChatappError, match="no command /nope"):
        run_command(session, "/nope")
    assert session.draft.text == "kept"


def test_completion(start):
    write_config("[presets.terse]")
    session = start()
    assert completions(session, "/pre") == ["/prefill", "/preset"]
    assert completions(session, "/preset T") == ["/preset terse"]
    assert completions(session, "/set top") == ["/set top_k", "/set top_p"]
    assert len(completions(session, "/")) == len(COMMANDS)
    assert completions(session, "/zz") == completions(session, "pre") == []


@pytest.mark.parametrize(
    ("lines", "name", "value"),
    [
        (["/set Top-K = 5"], "top_k", 5),
        (["/set max_tokens 12.0"], "max_tokens", 12),
        (["/set top_k 5", "/set top_k default"], "top_k", 40),
        (["/set threads 2"], "threads", 2),
        (['/set stop ["a", "\\n"]'], "stop", ["a", "\n"]),
        (["/set stop [end"], "stop", ["[end"]),
        (["/set logit_bias 1=2, 3=-4"], "logit_bias", {"1": 2, "3": -4}),
        (["/system Be\nbrief."], "system", "Be\nbrief."),
        (['/system ""'], "system", ""),
        (["/var a=1", "/var b=x y", "/var c=True", "/var a="], "var", {"b": "x y", "c": True}),
        (["/heal OFF"], "heal", "off"),
        ([f"/set template {template_file('Qwen-Qwen3-0.6B')}", "/set format chatml"], "template", None),
    ],
)
def test_settings(start, lines, name, value):
    session = start()
    for line in lines:
        run_command(session, line)
    assert getattr(session.settings, name) == value


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("/set temperature hot", "temperature must be a number"),
        ("/set temperature nan", "temperature must be a number"),
        ("/set heat 1", "no setting 'heat'"),
        ("/set template absent.jinja", "absent.jinja"),
        ("/var a", "KEY=VALUE"),
        ("/var a=" + "[" * 200 + "]" * 200, "100 levels"),
        ("/regen", "no message yet"),
        ("/continue", "no reply yet"),
        ("/edit #3 x", "no message 3"),
        ("/branch", "one branch"),
        ("/read ~nobody-at-all/x", "Cannot read"),
        ("/read a\0b", "No file can be named"),
    ],
    ids=lambda text: ascii(text[:24]),
)
def test_a_wrong_command_names_the_cause_and_changes_nothing(start, line, cause):
    session = start()
    with pytest.raises(ChatappError, match=cause):
        run_command(session, line)
    assert (session.chat.settings, session.draft.text, session.turn) == ({}, "", None)


def test_read_fences_a_file(start, tmp_path):
    session = start()
    (tmp_path / "see [ it.md").write_bytes("\ufeffa\r\n```\r\n".encode())
    run_command(session, f"/read '{tmp_path}/see [ it.md'")
    assert session.draft.text == "see [ it.md:\n````md\na\n```\n````\n\n"
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "large").write_text("a" * 4_000_001)
    for name, cause in (("pipe", "not a regular file"), ("large", "limit of 4 MB")):
        with pytest.raises(ChatappError, match=cause):
            run_command(session, f"/read {tmp_path / name}")


def test_export_never_overwrites(start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session = start()
    say(session, "see [/ ../x")
    with pytest.raises(ChatappError, match="must end in"):
        export_to(session.chat, "chat.pdf")
    export_to(session.chat, "json")
    assert [each["content"] for each in json.loads((tmp_path / "see-x.json").read_text())["messages"]][1] == REPLY
    with pytest.raises(ChatappError, match="exists already"):
        export_to(session.chat, "see-x.json")


# With no slash, a path stays in the test's folder and a model's name is never a repository.
WORDS = st.one_of(
    st.sampled_from([name for name in SPECS if name not in ("context", "threads")]),
    st.sampled_from(["0", "1", "2", "-1", "1e999", "9" * 5000, "#1", "#2", "=", "a=", "1=2", "default", "on", "off"]),
    st.sampled_from(['"', '"\\ud800"', "[", "[[1]]", '{"a":{}}', "[" * 5000, "~", "~x", "md", "\0", "\ud800", "\n"]),
    st.text(st.characters(exclude_characters="/\\"), max_size=8),
)


def test_any_command_works_or_says_why(start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    session = start()
    say(session, "one")
    chat = session.chat
    # Each /model would start a worker.
    names = st.sampled_from(sorted(set(COMMANDS) - {"model"})) | st.just("set")

    @settings(max_examples=1500, suppress_health_check=list(HealthCheck))
    @given(names, st.lists(WORDS, max_size=3))
    def check(name, words):
        chat.settings = {"max_tokens": 8}
        session.open(chat)
        line = " ".join([f"/{name}", *words])
        completions(session, line)
        with suppress(ChatappError):
            run_command(session, line)
        finish(session)
        assert session.chats.problem is None
        assert not hasattr(session.model.status, "reason")

    check()
    assert len(saved_chat(chat.id).messages) == len(chat.messages) > 2
