import math
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp import folders
from chatapp.chat.openai import other_keys
from chatapp.chat.parts import OtherKey, Text
from chatapp.chat.reply import GivenPrompt, Healing, Reply, Token
from chatapp.chat.tree import Chat, Draft, Message
from chatapp.store.chats import ChatDeletedError, StoreError
from chatapp.store.packing import PackedTokens
from tests.store.samples import contents, every_field, grow, new_in_version_2, saved, talk, tokens


@pytest.mark.parametrize("sample", [every_field, new_in_version_2])
def test_every_field_survives_and_saving_again_changes_nothing(store, other, sample):
    chat = sample()
    chat.model, chat.raw = "/mes modèles/tiny.gguf", True
    for _ in range(2):
        store.save(chat, chat.messages.values(), chat.draft)
        assert contents(other.load(chat.id)) == contents(chat)


def test_plain_sql_shows_the_chats_and_no_text_is_stored_twice(store):
    texts = ["A question", "<think>\nA thought.\n</think>\nAn answer."]
    saved(store, *texts)
    with closing(sqlite3.connect(store.path)) as db:
        assert [text for (text,) in db.execute("select content from messages")] == texts
        plain, outline = (parts for (parts,) in db.execute("select parts from messages"))
    assert plain is None and "thought" not in outline and "answer" not in outline


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions")
def test_the_files_are_private(store):
    saved(store, "hello")
    assert folders.data_folder().stat().st_mode & 0o777 == 0o700
    assert [path.stat().st_mode & 0o777 for path in folders.data_folder().iterdir()] == [0o600] * 3


@pytest.mark.parametrize("start", ["", "<think>\0"])
def test_a_streaming_reply_can_be_loaded_at_every_save(store, other, start):
    chat, growing = saved(store, "question"), []
    message = chat.add(Message.of("assistant", start, chat.leaf, Reply(tokens=growing)))
    for step, count in enumerate((0, 0, 0, 1, 62, 1, 1, 200, 0, 900, 1, 3, 900, 1)):
        if step == 1:
            message.reply.prompt, message.reply.typed = GivenPrompt("the prompt"), tokens(b"typed")
        if step == 4:
            message.reply.typed = [Token(None, b"other", -1.0)]
        if step == 2:
            message.reply.healing = Healing("off", reason="It is off.")
        growing += tokens(*[f" wörd{step}".encode()] * count)
        grow(message, f" wörd{step}" * count)
        store.save(chat, [message])
        assert contents(other.load(chat.id)) == contents(chat)
    message.reply.finish = "end"
    store.save(chat, [message])
    assert contents(other.load(chat.id)) == contents(chat)


def test_a_save_writes_no_more_for_a_long_reply_than_for_a_short_one(store):
    def log_growth(length):
        chat, growing = Chat(), tokens(*[b"word"] * length)
        reply = Reply(typed=list(growing), tokens=growing, prompt=GivenPrompt("prompt" * length))
        message = chat.add(Message.of("assistant", "<think>" + " word" * length, None, reply))
        store.save(chat)
        with closing(sqlite3.connect(store.path)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        growing += tokens(b" more")
        grow(message, " more")
        store.save(chat, [message])
        return Path(f"{store.path}-wal").stat().st_size

    assert log_growth(64_000) < 2 * log_growth(640)


alternatives = st.builds(
    Token,
    st.none() | st.integers(-1, 2**31 - 1),
    st.binary(max_size=90),
    st.none() | st.floats(max_value=0, width=32),
    st.just(()),
)
chosen = st.builds(lambda token, top: token._replace(top=tuple(top)), alternatives, st.lists(alternatives, max_size=3))


@given(st.lists(chosen, max_size=5), st.integers(1, 40))
def test_packed_tokens_read_back(some, times):
    packed = PackedTokens.of(some * times)
    assert PackedTokens.of(packed) is packed
    assert list(packed) == some * times
    assert packed[1:3] == (some * times)[1:3]


def test_an_impossible_token_does_not_make_its_chat_unreadable(store):
    chat, never = Chat(), Token(1, b"a", -math.inf)
    chat.add(Message.of("assistant", "a", None, Reply(tokens=[never], healing=Healing("suffix", unhealed=never))))
    store.save(chat)
    assert math.exp(store.load(chat.id).branch()[0].reply.healing.unhealed.logprob) == 0


def test_a_lone_surrogate_or_nul_loses_nothing_else(store):
    odd, kept = "a\ud83d b\0 c", "a\ufffd b\0 c"
    chat = Chat(odd, odd, {"system": odd})
    chat.add(Message("assistant", (Text(odd), OtherKey(odd, odd)), None, Reply(start=odd, error=odd)))
    store.save(chat, draft=Draft(odd, odd))
    loaded = store.load(chat.id)
    message = loaded.branch()[0]
    assert {loaded.title, loaded.model, loaded.draft.text, loaded.draft.reply_start, loaded.settings["system"]} == {
        kept
    }
    assert {message.content, message.reply.start, message.reply.error, other_keys(message)[kept]} == {kept}
    assert [each.draft for each in store.search("\ud83d B\0 C")] == [kept]


def test_only_a_new_message_reorders_the_list(store):
    first, second = saved(store, "one"), saved(store, "two")
    store.save(first, draft=Draft("x" * 100))
    store.rename(first.id, "Renamed")
    assert [(each.id, each.draft) for each in store.recent()] == [(second.id, ""), (first.id, "x" * 80)]
    store.save(first, [first.add(Message.of("assistant", "reply", first.leaf))])
    assert [each.id for each in store.recent(1)] == [first.id]


def test_sent_texts_are_the_users_newest_first(store):
    saved(store, "one", "reply", "two" * 5000)
    saved(store, "three")
    assert store.sent_texts(2) == ["three", "two" * 5000]


def test_an_id_may_be_a_unique_prefix_in_any_case(store):
    store.add([Chat(id="ab1000000000"), Chat(id="ab2000000000")])
    assert store.load(" AB2 ").id == "ab2000000000"
    with pytest.raises(StoreError, match="Several chats"):
        store.load("ab")
    for missing in ("", "%", "a_", "*", "b", "\0", "\udcff"):
        with pytest.raises(StoreError, match="There is no chat"):
            store.delete(missing)


def test_unsaved_ancestors_are_saved_too(store):
    chat = talk("one", "two", "three")
    store.save(chat, [chat.branch()[1]])
    assert contents(store.load(chat.id)) == contents(chat)


def test_two_processes_add_to_one_chat_and_keep_each_others_changes(store, other):
    mine = saved(store, "question")
    theirs = other.load(mine.id)
    other.save(theirs, [theirs.add(Message.of("assistant", "theirs", theirs.leaf))], Draft("their draft"))
    other.rename(mine.id, "Their title")
    store.save(mine, [mine.add(Message.of("assistant", "mine", mine.leaf))])
    both = other.load(mine.id)
    assert [message.content for message in both.messages.values()] == ["question", "theirs", "mine"]
    assert (both.title, both.draft.text, both.leaf) == ("Their title", "their draft", mine.leaf)


def test_a_first_title_yields_to_a_rename(store, other):
    chat = Chat()
    store.save(chat, draft=Draft("hello"))
    other.rename(chat.id, "Chosen")
    chat.title = "hello"
    store.save(chat, [chat.add(Message.of("user", "hello"))])
    assert store.load(chat.id).title == "Chosen"


@pytest.mark.parametrize("finish", ["end", None])
def test_an_old_copy_of_a_streaming_reply_does_not_shorten_it(store, other, finish):
    chat = Chat()
    message = chat.add(Message.of("assistant", "a", None, Reply(tokens=tokens(b"a"))))
    store.save(chat)
    old = other.load(chat.id)
    message.parts, message.reply.tokens, message.reply.finish = (Text("ab"),), tokens(b"a", b"b"), finish
    store.save(chat, [message])
    other.save(old, old.messages.values())
    assert contents(other.load(chat.id)) == contents(chat)


def test_a_chat_deleted_elsewhere_is_not_brought_back(store, other):
    chat = saved(store, "question")
    other.delete(chat.id)
    with pytest.raises(ChatDeletedError):
        store.save(chat, [chat.add(Message.of("assistant", "late", chat.leaf))])
    assert store.recent() == []


def test_refresh_takes_new_messages_a_title_and_settings_and_follows_the_branch(store, other):
    mine = saved(store, "question")
    assert not store.refresh(mine)
    theirs = other.load(mine.id)
    theirs.title, theirs.settings = "Theirs", {"top_k": 3}
    message = theirs.append(Message.of("assistant", "a", None, Reply(tokens=tokens(b"a"))))
    other.save(theirs)
    assert store.refresh(mine) and contents(mine) == contents(theirs)
    shown = mine.messages[message.id]
    saved(other, "another chat")
    assert not store.refresh(mine)
    message.parts, message.reply.tokens, message.reply.finish = (Text("ab"),), tokens(b"a", b"b"), "end"
    other.save(theirs, [message])
    assert store.refresh(mine) and contents(mine) == contents(theirs) and shown.content == "ab"


def test_refresh_keeps_this_windows_branch_unsaved_changes_and_streaming_reply(store, other):
    mine = saved(store, "question")
    theirs = other.load(mine.id)
    reply = mine.append(Message.of("assistant", "mi", None, Reply()))
    store.save(mine)
    grow(reply, "ne")
    mine.title, theirs.title = "Mine", "Theirs"
    other.save(theirs, [theirs.append(Message.of("assistant", "theirs"))])
    assert store.refresh(mine)
    assert [each.content for each in mine.messages.values()] == ["question", "mine", "theirs"]
    assert (mine.leaf, mine.title) == (reply.id, "Mine")


def test_refresh_does_not_undo_a_step_back_and_sees_this_stores_own_rename(store):
    chat = saved(store, "question", "answer")
    chat.leaf = first = chat.branch()[0].id
    assert not store.refresh(chat) and not store.refresh(Chat())
    store.rename(chat.id, "New")
    assert store.refresh(chat) and (chat.title, chat.leaf) == ("New", first)
