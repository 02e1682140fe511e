import os
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from chatapp.store.chats import Store, StoreError
from tests.store.processes import no_room, start
from tests.store.samples import FIXTURES, contents, in_fixtures, new_in_version_2, on_disk, saved

COPIES = 400


@pytest.fixture
def path(tmp_path):
    (tmp_path / "chats.sqlite").write_bytes(FIXTURES[1])
    return tmp_path / "chats.sqlite"


@pytest.fixture
def large(path):
    """A format 1 store with many copies of the fixture's chat. Its upgrade is too large for SQLite's cache."""
    with closing(sqlite3.connect(path)) as db, db:
        (key,) = db.execute("SELECT key FROM chats WHERE id = '0123456789ab'").fetchone()
        for copy in range(100, 100 * COPIES + 1, 100):
            for statement in (
                "chats SELECT ?1, printf('f%011d', ?1), created, updated, leaf, raw FROM chats WHERE key = ?2",
                """messages SELECT key + ?1, ?1, id, parent, role, created, length, typed_count, token_count, stage
                FROM messages WHERE chat = ?2""",
                "parts SELECT ?1, iif(message, message + ?1, 0), name, number, size, cell FROM parts WHERE chat = ?2",
            ):
                db.execute(f"INSERT INTO {statement}", (copy, key))
    return path


def version(path):
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return db.execute("PRAGMA user_version").fetchone()[0]


def assert_whole(store):
    expected, found = in_fixtures(), store.search("paris", None)
    assert len(found) == COPIES + 1
    for summary in found[::20]:
        expected.id = summary.id
        assert contents(store.load(summary.id)) == contents(expected)


@pytest.mark.parametrize("number", FIXTURES)
def test_a_store_of_each_format_opens_whole(path, number):
    path.write_bytes(FIXTURES[number])
    expected = in_fixtures()
    with closing(Store(path)) as store:
        assert contents(store.load(expected.id)) == contents(expected)
        assert [each.title for each in store.recent(2)] == ["Raw", "Capitals 首都"]
        assert store.load(store.recent()[0].id).raw
        if number == 2:
            assert contents(store.load("2222")) == contents(new_in_version_2())
        for query, message_id in {"STRASSE str": 2**53 - 1, "北京": 7, "cut of": 3, "🦊": 0, "首都": None}.items():
            assert [(each.id, each.message_id) for each in store.search(query)] == [(expected.id, message_id)]
        saved(store, "new")
        store.delete(expected.id)
        store.scrub()
        assert [each.title for each in store.recent(2)] == ["A talk", "Raw"]
        assert not any(text.encode() in on_disk(store) for text in ("straße", "stra", "北京", "unsent", "capital"))


def test_a_killed_upgrade_changes_nothing_and_the_next_completes(large):
    script = """
from chatapp.store import version1
write, calls = version1.write_message, iter(range(2700, -1, -1))
version1.write_message = lambda *arguments: write(*arguments) if next(calls) else (print(), input())
Store(Path(sys.argv[1]))
"""
    with start(script, large) as process:
        process.stdout.readline()
        assert large.with_name("chats.sqlite-wal").stat().st_size > 100_000
        process.kill()
    assert version(large) == 1
    with closing(Store(large)) as store:
        assert_whole(store)
    assert version(large) == 2


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX limit")
def test_a_disk_that_fills_during_the_upgrade_leaves_the_store_readable_until_there_is_room(large):
    before = large.read_bytes()
    with no_room(1_000_000):
        store = Store(large)
        assert_whole(store)
        with pytest.raises(StoreError, match="disk is full"):
            saved(store, "new")
    assert large.read_bytes() == before
    with closing(store):
        assert store.exists(saved(store, "new").id)
        assert_whole(store)
    assert version(large) == 2


def test_an_upgrade_that_cannot_fit_is_not_begun(path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=1000))
    with closing(Store(path)) as store, pytest.raises(StoreError, match="rewriting it needs 1 MB"):
        store.delete(store.search("paris")[0].id)
    assert version(path) == 1


def test_processes_that_open_it_together_upgrade_it_once(large):
    script = """
from chatapp.store import database
database.LOCK_WAIT_SECONDS = 600
print(len(Store(Path(sys.argv[1])).recent(None)))
"""
    processes = [start(script, large) for _ in range(3)]
    assert [int(process.communicate()[0]) for process in processes] == [COPIES + 2] * 3
    assert version(large) == 2


def test_a_damaged_store_is_not_upgraded(path):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE cells SET data = x'ff'")
    before = path.read_bytes()
    with pytest.raises(StoreError, match="damaged"):
        Store(path)
    assert path.read_bytes() == before
