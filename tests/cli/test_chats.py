import json
import os
import subprocess
from contextlib import closing

import click
import pytest

from chatapp import folders
from chatapp.chat.tree import Chat, Draft
from chatapp.cli.commands.chats import chats_command
from chatapp.engine.local import snapshots
from chatapp.store.chats import Store
from tests.store.samples import every_field, on_disk, talk
from tests.support.command import CHATAPP, chatapp, chatapp_json, refusal


@pytest.fixture
def store():
    with closing(Store()) as opened:
        opened.add([every_field()])
        yield opened


def test_an_empty_store_lists_nothing():
    assert chatapp_json("chats", "list") == []
    result = chatapp("chats")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "There are no saved chats yet.\n")


def test_list_shows_every_chat_on_one_line_newest_first(store):
    store.add([*(talk("hello") for _ in range(200)), talk("a", title="see [/\n\x1b[2J"), Chat(draft=Draft("unsent"))])
    lines = chatapp("chats", "list").stdout.splitlines()
    assert len(lines) == 203
    assert lines[0].endswith("  (draft) unsent") and lines[1].endswith("  see [/ ␛[2J")
    assert lines[-1].startswith("0123456789ab  ")
    assert len(chatapp_json("chats", "search", "HELL", "--limit", 7)) == 7


def test_search_shows_the_match(store):
    assert [(each["id"], each["title"]) for each in chatapp_json("chats", "search", "北京")] == [
        ("0123456789ab", "Capitals 首都")
    ]
    assert chatapp("chats", "search", "CUT").stdout.splitlines()[1] == "    cut of"
    assert chatapp_json("chats", "search", "it's a:b") == []


def test_show_gives_the_current_branch_after_the_system_text(store):
    branch = [{"role": each.role, "content": each.content} for each in every_field().branch()]
    assert chatapp_json("chats", "show", "0123") == {
        "id": "0123456789ab",
        "title": "Capitals 首都",
        "messages": [{"role": "system", "content": "Be brief."}, *branch],
    }
    assert chatapp("chats", "show", "0123").stdout.startswith("Capitals 首都\n\nsystem:\nBe brief.\n\nuser:\nCapital?")


def test_export_delete_import_export_gives_the_same(store, tmp_path):
    first = chatapp("chats", "export", "0123", "--as", "JSON").stdout
    (tmp_path / "chat.json").write_bytes(first.encode())
    assert chatapp("chats", "delete", "0123").returncode == 0
    assert chatapp_json("chats", "import", tmp_path / "chat.json") == [{"id": "0123456789ab", "title": "Capitals 首都"}]
    assert chatapp("chats", "export", "0123", "--json").stdout == first


def test_export_is_markdown_unless_asked(store):
    assert chatapp("chats", "export", "0123").stdout.startswith("# Capitals")
    assert chatapp("chats", "export", "0123", "--as", "html").stdout.startswith("<!doctype html>")


def test_rename(store):
    assert chatapp_json("chats", "rename", "0123", "New") == {"id": "0123456789ab", "title": "New"}


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(("typed", "flags", "left"), [(b"\n", [], 1), (b"y\n", [], 0), (b"n\n", ["--yes"], 0)])
def test_delete_asks_on_a_terminal(store, typed, flags, left):
    keyboard, terminal = os.openpty()
    os.write(keyboard, typed)
    result = subprocess.run([*CHATAPP, "chats", "delete", "0123", *flags], stdin=terminal, capture_output=True)
    os.close(keyboard)
    os.close(terminal)
    assert (result.returncode, len(store.recent())) == (left, left)
    assert (b"for good?" in result.stderr) == (not flags)


def test_bad_input_is_one_sentence_and_changes_nothing(store, tmp_path):
    (tmp_path / "bad.json").write_text(json.dumps([[{"role": "user", "content": "fine"}], [{"role": "?"}]]))
    assert "chat 2, message 1" in refusal("chats", "import", tmp_path / "bad.json")
    assert "No such file" in refusal("chats", "import", tmp_path / "absent.json")
    assert "no chat 'ffff'" in refusal("chats", "delete", "ffff")
    assert "pdf" in refusal("chats", "export", "0123", "--as", "pdf", status=2)
    assert len(store.recent()) == 1


def test_a_damaged_store_is_one_sentence():
    (folders.make_private(folders.data_folder()) / "chats.sqlite").write_bytes(b"not a database" * 100)
    assert "is damaged" in refusal("chats", "list")


@pytest.mark.parametrize("name", chats_command.commands)
def test_help_has_an_example(name):
    command = chats_command.commands[name]
    assert f"chatapp chats {name}" in command.get_help(click.Context(command))


def test_a_blank_title_is_refused(store):
    assert "cannot be empty" in refusal("chats", "rename", "0123", " ")
    assert store.summary("0123").title == "Capitals 首都"


def test_show_gives_what_is_unsent(store):
    assert chatapp("chats", "show", "0123").stdout.endswith("draft:\nunsent\ndraft\n\nunsent reply start:\nIt is\n")


def test_delete_removes_every_trace_and_snapshot_and_an_import_allows_snapshots_again(store, tmp_path):
    (tmp_path / "chat.json").write_bytes(chatapp("chats", "export", "0123", "--json").stdout.encode())
    folder = snapshots._folder("0123456789ab")
    folder.mkdir(parents=True)
    (folder / "state").write_bytes(b"kv")
    assert chatapp("chats", "delete", "0123456789A").returncode == 0
    assert not folder.exists() and b"capital" not in on_disk(store)
    assert list(folders.cache_folder().glob("kv/*.deleted"))
    chatapp("chats", "import", tmp_path / "chat.json")
    assert not list(folders.cache_folder().glob("kv/*.deleted"))
