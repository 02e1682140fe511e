import random
import sqlite3
from contextlib import closing

import pytest

from chatapp.chat.reply import GivenPrompt, Reply
from chatapp.chat.tree import Chat, Message
from chatapp.engine.local import snapshots
from chatapp.store import database
from chatapp.store.chats import Store, StoreError
from tests.store.samples import saved, tokens

TEXT = 'It\'s C++ at a:b, 100% "so"_ in 北京; Größe, ΟΔΟΣ, Привет\nsee [/'


@pytest.mark.parametrize(
    "query",
    ["it's", "c++", "A:B", "%", '"so"', "_", "北京", "京", "GRÖSSE", "röß", "οδος", "ПРИВ", "t", "see [/", TEXT],
)
def test_a_query_is_literal_in_any_case(store, query):
    saved(store, "0", title="0")
    chat = saved(store, "0", TEXT, title="0")
    assert [(each.id, each.message_id) for each in store.search(query)] == [(chat.id, chat.leaf)]


@pytest.mark.parametrize("query", ["c__", "a%b", "it*", "a OR b", "'; DROP TABLE chats; --", "1 1", "\0", TEXT + "!"])
def test_a_query_that_is_not_there_finds_nothing(store, query):
    saved(store, TEXT)
    assert store.search(query) == []


def test_a_blank_query_lists_the_newest(store):
    chats = [saved(store, "same") for _ in range(3)]
    for query in ("", " ", "same"):
        assert [each.id for each in store.search(query, 2)] == [chats[2].id, chats[1].id]
    assert len(store.search("same", None)) == 3


def test_only_the_present_title_matches_and_a_matching_message_is_named_too(store):
    chat = saved(store, "about owls", title="Former")
    store.rename(chat.id, "Night owls")
    assert store.search("former") == []
    assert [(each.title, each.message_id) for each in store.search("NIGHT")] == [("Night owls", None)]
    assert [each.message_id for each in store.search("owls")] == [chat.leaf]


def test_the_snippet_is_one_safe_line_around_the_match(store):
    saved(store, "ß" * 100_000 + "\nthe Needle\x1b " + "x" * 500)
    assert store.search("needle")[0].snippet == f"…{'ß' * 19} the Needle␛ {'x' * 54}…"


def test_search_agrees_with_a_plain_scan_as_replies_interleave_and_chats_go(store):
    chance, live = random.Random(0), []
    for _ in range(250):
        if len(live) < 4:
            live.append(Chat())
        chat = chance.choice(live)
        if chance.random() < 0.2 or not chat.messages:
            chat.add(Message("assistant", "", chat.leaf))
        message = chat.messages[chat.leaf]
        size = chance.choice([1, 1, 3, 40, 40, 700, 700, 3000, 9000])
        message.content += "".join(chance.choices("abcDEF 1ßİ京🦊", k=size))
        store.save(chat, [message])
        for seam in (len(message.content) - size, chance.randrange(len(message.content))):
            query = message.content[max(0, seam - chance.randrange(30)) : seam + chance.randint(1, 30)].strip() or "a"
            holders = {c.id for c in live if any(query.casefold() in m.content.casefold() for m in c.messages.values())}
            assert {each.id for each in store.search(query)} == holders
        if chance.random() < 0.05:
            live.remove(chat)
            store.delete(chat.id)


def test_a_match_across_two_blocks_is_found(store):
    text = "".join(f"{number:05}" for number in range(1800))
    saved(store, text)
    assert all(store.search(text[start : start + 40]) for start in range(8100, 8200))


def on_disk(store):
    return b"".join(path.read_bytes() for path in store.path.parent.iterdir()).lower()


def test_deleting_leaves_no_trace_however_chats_interleave(store, other):
    """With plain rows and `secure_delete`, a few of these chats stay readable in pages that SQLite rebalanced."""
    chance, live = random.Random(1), {}
    for step in range(1500):
        roll = chance.random()
        secret = chance.choice(list(live)) if live and roll > 0.1 else f"<{step}s>"
        chat = live.setdefault(secret, Chat(secret * chance.randint(1, 6), secret, {"system": secret}))
        chat.draft = secret * chance.randint(0, 30)
        reply = Reply(prompt=GivenPrompt(secret * chance.randint(1, 100)), error=secret)
        message = chat.add(Message("assistant", secret * chance.randint(1, 30), chat.leaf, reply, {"name": secret}))
        store.save(chat, [message])
        message.content += secret * chance.randint(0, 40)
        store.save(chat, [message])
        if roll > 0.93:
            assert secret.encode() in on_disk(store)
            other.delete(live.pop(secret).id)
            assert secret.encode() not in on_disk(store)
    assert all(store.search(secret) for secret in live)


def test_deleting_the_last_chat_leaves_only_zeros_which_the_next_chat_reuses(store):
    def cells():
        with closing(sqlite3.connect(store.path)) as db:
            return b"".join(data for (data,) in db.execute("SELECT data FROM cells UNION ALL SELECT bits FROM blocks"))

    sizes = []
    for _ in range(2):
        chat = Chat("title")
        chat.add(Message("assistant", "secret", None, Reply(typed=tokens(b"sec"), tokens=tokens(b"ret"))))
        store.save(chat)
        store.delete(chat.id)
        assert set(cells()) == {0}
        sizes.append(len(cells()))
    assert sizes[0] == sizes[1]


def test_deleting_removes_the_chats_snapshots(store):
    chat = saved(store, "hello")
    folder = snapshots._folder(chat.id)
    folder.mkdir(parents=True)
    (folder / "state").write_bytes(b"kv")
    store.delete(chat.id[:6].upper())
    assert not folder.exists()


def test_deleting_says_so_when_a_reader_keeps_the_text_alive(monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.01)
    with closing(Store()) as store, closing(sqlite3.connect(store.path)) as reader:
        chat = saved(store, "secret")
        reader.execute("BEGIN").execute("SELECT * FROM chats").fetchall()
        with pytest.raises(StoreError, match="is deleted, but"):
            store.delete(chat.id)
        assert store.recent() == []
