import math
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatapp import folders
from chatapp.chat.reply import GivenPrompt, Healing, Reply, Token
from chatapp.chat.tree import Chat, Message
from chatapp.folders import cache_folder
from chatapp.store.chats import ChatDeletedError, Store, StoreError
from chatapp.store.packing import PackedTokens, frames
from tests.store.samples import contents, every_field, saved, talk, tokens


def test_every_field_survives_and_saving_again_changes_nothing(store, other):
    chat = every_field()
    chat.model, chat.raw = "/mes modèles/tiny.gguf", True
    for _ in range(2):
        store.save(chat, chat.messages.values())
        assert contents(other.load(chat.id)) == contents(chat)


def test_a_store_made_by_the_first_version_opens(tmp_path):
    copy = shutil.copy(Path(__file__).with_name("version-1.sqlite"), tmp_path)
    expected = every_field()
    expected.model = "tiny.gguf"
    with closing(Store(Path(copy))) as store:
        assert contents(store.load(expected.id)) == contents(expected)
        assert [each.title for each in store.recent()] == ["Raw", "Capitals 首都"]
        assert store.load(store.recent()[0].id).raw
        for query, message_id in {"STRASSE str": 2**53 - 1, "北京": 7, "cut of": 3, "🦊": 0, "首都": None}.items():
            assert [(each.id, each.message_id) for each in store.search(query)] == [(expected.id, message_id)]
        saved(store, "new")
        store.delete(expected.id)
        assert [each.title for each in store.recent()] == ["A talk", "Raw"]


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions")
def test_the_files_are_private(store):
    saved(store, "hello")
    assert folders.data_folder().stat().st_mode & 0o777 == 0o700
    assert [path.stat().st_mode & 0o777 for path in folders.data_folder().iterdir()] == [0o600] * 3


def test_a_streaming_reply_can_be_loaded_at_every_save(store, other):
    chat, growing = saved(store, "question"), []
    message = chat.add(Message("assistant", "", chat.leaf, Reply(tokens=growing)))
    for step, count in enumerate((0, 0, 0, 1, 62, 1, 1, 200, 0, 900)):
        if step == 1:
            message.reply.prompt, message.reply.typed = GivenPrompt("the prompt"), tokens(b"typed")
        if step == 2:
            message.reply.healing = Healing("off", reason="It is off.")
        growing += tokens(*[f" wörd{step}".encode()] * count)
        message.content += f" wörd{step}" * count
        store.save(chat, [message])
        assert contents(other.load(chat.id)) == contents(chat)
    message.reply.finish = "end"
    store.save(chat, [message])
    assert contents(other.load(chat.id)) == contents(chat)


def test_a_save_writes_no_more_for_a_long_reply_than_for_a_short_one(store):
    def log_growth(length):
        chat, growing = Chat(), tokens(*[b" word"] * length)
        reply = Reply(tokens=growing, prompt=GivenPrompt("prompt" * length))
        message = chat.add(Message("assistant", " word" * length, None, reply))
        store.save(chat)
        store.delete(saved(store, "deleting empties the log").id)
        growing += tokens(b" more")
        message.content += " more"
        store.save(chat, [message])
        return Path(f"{store.path}-wal").stat().st_size

    assert log_growth(64_000) < 2 * log_growth(640)


alternatives = st.builds(
    Token, st.integers(-1, 2**31 - 1), st.binary(max_size=90), st.none() | st.floats(max_value=0, width=32), st.just(())
)
chosen = st.builds(lambda token, top: token._replace(top=tuple(top)), alternatives, st.lists(alternatives, max_size=3))


@given(st.lists(chosen, max_size=5), st.integers(1, 40))
def test_packed_tokens_read_back(some, times):
    packed = PackedTokens(frames(some * times), len(some) * times)
    assert list(packed) == some * times
    assert packed[1:3] == (some * times)[1:3]


def test_an_impossible_token_does_not_make_its_chat_unreadable(store):
    chat, never = Chat(), Token(1, b"a", -math.inf)
    chat.add(Message("assistant", "a", None, Reply(tokens=[never], healing=Healing("suffix", unhealed=never))))
    store.save(chat)
    assert math.exp(store.load(chat.id).branch()[0].reply.healing.unhealed.logprob) == 0


def test_a_lone_surrogate_or_nul_loses_nothing_else(store):
    odd, kept = "a\ud83d b\0 c", "a\ufffd b\0 c"
    chat = Chat(odd, odd, {"system": odd}, odd, odd)
    chat.add(Message("assistant", odd, None, Reply(start=odd, error=odd), {odd: odd}))
    store.save(chat)
    loaded = store.load(chat.id)
    message = loaded.branch()[0]
    assert {loaded.title, loaded.model, loaded.draft, loaded.reply_start, loaded.settings["system"]} == {kept}
    assert {message.content, message.reply.start, message.reply.error, message.extra[kept]} == {kept}
    assert [each.draft for each in store.search("\ud83d B\0 C")] == [kept]


def test_only_a_new_message_reorders_the_list(store):
    first, second = saved(store, "one"), saved(store, "two")
    first.draft = "x" * 100
    store.save(first)
    store.rename(first.id, "Renamed")
    assert [(each.id, each.draft) for each in store.recent()] == [(second.id, ""), (first.id, "x" * 80)]
    store.save(first, [first.add(Message("assistant", "reply", first.leaf))])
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
    theirs.draft = "their draft"
    other.save(theirs, [theirs.add(Message("assistant", "theirs", theirs.leaf))])
    other.rename(mine.id, "Their title")
    store.save(mine, [mine.add(Message("assistant", "mine", mine.leaf))])
    both = other.load(mine.id)
    assert [message.content for message in both.messages.values()] == ["question", "theirs", "mine"]
    assert (both.title, both.draft, both.leaf) == ("Their title", "their draft", mine.leaf)


def test_a_first_title_yields_to_a_rename(store, other):
    chat = Chat(draft="hello")
    store.save(chat)
    other.rename(chat.id, "Chosen")
    chat.title = "hello"
    store.save(chat, [chat.add(Message("user", "hello"))])
    assert store.load(chat.id).title == "Chosen"


def test_an_old_copy_of_a_streaming_reply_does_not_shorten_it(store, other):
    chat = Chat()
    message = chat.add(Message("assistant", "a", None, Reply(tokens=tokens(b"a"))))
    store.save(chat)
    old = other.load(chat.id)
    message.content, message.reply.tokens, message.reply.finish = "ab", tokens(b"a", b"b"), "end"
    store.save(chat, [message])
    other.save(old, old.messages.values())
    assert contents(other.load(chat.id)) == contents(chat)


def test_a_chat_deleted_elsewhere_is_not_brought_back(store, other):
    chat = saved(store, "question")
    other.delete(chat.id)
    with pytest.raises(ChatDeletedError):
        store.save(chat, [chat.add(Message("assistant", "late", chat.leaf))])
    assert store.recent() == []


def test_a_draft_can_be_discarded_and_typed_again_but_a_message_is_never_discarded(store, other):
    chat = Chat(draft="a")
    store.save(chat)
    store.discard_if_empty(chat.id)
    assert store.recent() == []
    store.save(chat)
    theirs = other.load(chat.id)
    other.save(theirs, [theirs.add(Message("user", theirs.draft))])
    store.discard_if_empty(chat.id)
    assert store.sent_texts() == ["a"]


def test_a_deleted_chat_that_is_imported_again_may_have_snapshots():
    store, chat = Store(), Chat(title="back")
    chat.add(Message("user", "text"))
    store.add([chat])
    store.delete(chat.id)
    assert list(cache_folder().glob("kv/*.deleted"))
    store.add([chat])
    assert not list(cache_folder().glob("kv/*.deleted"))
