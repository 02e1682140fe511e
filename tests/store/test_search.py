import random

import pytest

from chatapp.chat.reply import Reply
from chatapp.chat.tree import Chat, Message
from tests.store.samples import grow, saved

TEXT = 'It\'s C++ at a:b, 100% "so"_ in 北京; Größe, ΟΔΟΣ, Привет\nsee [/'


@pytest.mark.parametrize(
    "query",
    [
        "it's",
        "c++",
        "A:B",
        "%",
        '"so"',
        "_",
        "北京",
        "京",
        "GRÖSSE",
        "röß",
        "οδος",
        "ПРИВ",
        "t",
        "see [/",
        " 北京  c++ ÖSS",
        TEXT,
    ],
)
def test_a_query_is_literal_in_any_case(store, query):
    saved(store, "0", title="0")
    chat = saved(store, "0", TEXT, title="0")
    assert [(each.id, each.message_id) for each in store.search(query)] == [(chat.id, chat.leaf)]


@pytest.mark.parametrize(
    "query",
    [
        "c__",
        "a%b",
        "it*",
        "a OR zz",
        "NEAR(a)",
        "unindexed",
        "'; DROP TABLE chats; --",
        "\0",
        TEXT + "!",
        "北京 absent",
    ],
)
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
    for _ in range(150):
        if len(live) < 4:
            live.append(Chat())
        chat = chance.choice(live)
        if chance.random() < 0.2 or not chat.messages:
            chat.add(Message.of("assistant", "", chat.leaf, chance.choice([None, Reply()])))
        message = chat.messages[chat.leaf]
        size = chance.choice([1, 1, 3, 40, 40, 700, 700, 3000, 9000])
        grow(message, "".join(chance.choices('abcDEF 1ßİΣς"\0京🦊', k=size)))
        if message.reply and chance.random() < 0.3:
            message.reply.finish = "end"
        store.save(chat, [message])
        for seam in (len(message.content) - size, chance.randrange(len(message.content))):
            query = message.content[max(0, seam - chance.randrange(30)) : seam + chance.randint(1, 30)].strip() or "a"
            words = query.casefold().split()
            texts = [(each.id, message.content.casefold()) for each in live for message in each.messages.values()]
            holders = {chat_id for chat_id, text in texts if all(word in text for word in words)}
            assert {each.id for each in store.search(query)} == holders
        if chance.random() < 0.05:
            live.remove(chat)
            store.delete(chat.id)


def test_all_words_must_be_in_one_message(store):
    saved(store, "red fox", "blue whale")
    assert (len(store.search("FOX re")), store.search("red whale")) == (1, [])
