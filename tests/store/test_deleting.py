import os
import random
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from chatapp.chat.parts import OtherKey
from chatapp.chat.reply import GivenPrompt, Reply
from chatapp.chat.tree import Chat, Draft, Message
from chatapp.store import database, scrubbing
from chatapp.store.chats import Store, StoreError
from tests.store.processes import no_room, start
from tests.store.samples import grow, on_disk, saved, tokens


def test_deleting_leaves_no_trace_however_chats_interleave(store, other):
    """Without VACUUM, a few of these chats stay readable in pages that SQLite rebalanced."""
    chance, live = random.Random(1), {}
    for step in range(1000):
        roll = chance.random()
        secret = chance.choice(list(live)) if live and roll > 0.1 else f"<{step}s>"
        chat = live.setdefault(secret, Chat(secret * chance.randint(1, 6), secret, {"system": secret}))
        reply = Reply(prompt=GivenPrompt(secret * chance.randint(1, 100)), error=secret)
        message = chat.add(Message.of("assistant", secret * chance.randint(1, 30), chat.leaf, reply))
        store.save(chat, [message], Draft(secret * chance.randint(0, 30)))
        grow(message, secret * chance.randint(0, 40))
        message.parts, reply.finish = (*message.parts, OtherKey("name", secret)), "end"
        store.save(chat, [message])
        if roll > 0.96:
            assert secret.encode() in on_disk(store)
            other.delete(live.pop(secret).id)
            other.scrub()
            assert secret.encode() not in on_disk(store)
    assert all(store.search(secret) for secret in live)


def test_the_index_and_the_tokens_keep_no_trace(store):
    chat = saved(store, "鲸")
    store.save(chat, [chat.append(Message.of("assistant", "ж", None, Reply(tokens=tokens(b"x"), finish="end")))])
    ((_, frame),) = store.load(chat.id).branch()[1].reply.tokens.frames
    for number in range(40):
        saved(store, f"kept {number}")
    traces = ["鲸".encode(), frame.lower()]
    assert all(trace in on_disk(store) for trace in traces)
    store.delete(chat.id)
    store.scrub()
    assert not any(trace in on_disk(store) for trace in traces)
    assert len(store.search("kept")) == 40


def test_a_scrub_that_a_killed_process_owed_is_done_later_and_only_once(store, monkeypatch):
    with start("Store().delete(sys.argv[1]); print(); input()", saved(store, "secret").id) as process:
        process.stdout.readline()
        process.kill()
    assert b"secret" in on_disk(store)
    store.scrub()
    assert b"secret" not in on_disk(store)
    monkeypatch.setattr(scrubbing, "_vacuum", None)
    store.scrub()


@pytest.fixture
def endless_vacuum(store, tmp_path, monkeypatch):
    """A scrub in another thread, once its process holds the write lock. It would hold it for ever."""
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    source = scrubbing._PROGRAM.read_text().replace("; VACUUM", f"; BEGIN IMMEDIATE; {endless}")
    source = source.replace("INSERT INTO search (search) VALUES ('optimize');", "")
    (tmp_path / "vacuum.py").write_text(source)
    store.delete(saved(store, "secret").id)
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(store.path, timeout=0)) as probe:
        with monkeypatch.context() as patch:
            patch.setattr(scrubbing, "_PROGRAM", tmp_path / "vacuum.py")
            scrub = pool.submit(store.scrub)
            with pytest.raises(sqlite3.OperationalError, match="locked"):
                while not scrub.done():
                    probe.executescript("BEGIN IMMEDIATE; ROLLBACK")
                    time.sleep(0.005)
        yield scrub
        store.close()


def test_a_scrub_gives_way_to_a_save_and_then_completes(store, other, endless_vacuum):
    saved(other, "meanwhile")
    endless_vacuum.result(timeout=60)
    assert store.sent_texts() == ["meanwhile"] and b"secret" not in on_disk(store)


def test_closing_the_store_stops_its_scrub_and_the_next_does_the_work(store, other, endless_vacuum):
    store.close()
    endless_vacuum.result(timeout=60)
    assert b"secret" in on_disk(other)
    other.scrub()
    assert b"secret" not in on_disk(other)


@pytest.mark.parametrize(("statement", "cause"), [("BEGIN", "is deleted, but"), ("BEGIN IMMEDIATE", "is in use")])
def test_a_scrub_says_so_when_another_program_keeps_the_text_alive(monkeypatch, statement, cause):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.01)
    with closing(Store()) as store, closing(sqlite3.connect(store.path)) as rival:
        store.delete(saved(store, "secret").id)
        rival.execute(statement).execute("SELECT * FROM chats").fetchall()
        with pytest.raises(StoreError, match=cause):
            store.scrub(patience=0)


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX limit")
def test_a_scrub_that_fills_the_disk_loses_nothing_and_is_still_owed(store):
    saved(store, "kept " * 200_000)
    store.delete(saved(store, "secret").id)
    store.close()
    with closing(Store()) as later:
        with no_room(500_000), pytest.raises(StoreError, match="disk is full"):
            later.scrub()
        later.scrub()
        assert later.sent_texts() == ["kept " * 200_000] and b"secret" not in on_disk(later)
