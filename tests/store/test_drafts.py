from contextlib import closing

import pytest

from chatapp.chat.tree import Chat, Draft, Message
from chatapp.store.chats import ChatDeletedError, Store
from tests.store.processes import start
from tests.store.samples import saved


def test_two_windows_keep_their_own_drafts(store, other):
    mine = saved(store, "question")
    theirs = other.load(mine.id)
    store.save(mine, draft=Draft("mine"))
    assert not other.claim_draft(theirs)
    other.save(theirs, draft=Draft("theirs", "start", {mine.leaf: "edit"}))
    assert store.load(mine.id).draft == Draft("mine\n\ntheirs", "start", {mine.leaf: "edit"})
    store.save(mine, [mine.append(Message.of("user", "mine"))], Draft())
    other.save(theirs)
    assert store.load(mine.id).draft == Draft("theirs", "start", {mine.branch()[0].id: "edit"})


@pytest.mark.parametrize("leave", [Store.release_draft, lambda store, chat: store.close()])
def test_a_draft_that_was_left_is_claimed_once_and_joined_to_the_claimers(store, other, leave):
    chat = saved(store, "question")
    store.save(chat, draft=Draft("left"))
    other.save(theirs := other.load(chat.id), draft=Draft("own"))
    leave(store, chat)
    assert other.claim_draft(theirs) == other.claim_draft(theirs) == Draft("left\n\nown")
    with closing(Store()) as third:
        assert not third.claim_draft(chat)
    other.save(theirs, draft=Draft())
    assert not other.load(chat.id).draft


def test_a_killed_window_holds_nothing_and_its_lock_file_goes(store):
    with start("store = Store(); store.save(Chat(), draft=Draft('typed')); print(); input()") as window:
        window.stdout.readline()
        assert store.unsent_chat() is None
        window.kill()
    assert store.claim_draft(store.unsent_chat()) == Draft("typed")
    store.close()
    assert list(store.path.parent.iterdir()) == [store.path]


def test_only_the_newest_chat_counts_as_unsent(store):
    store.add([Chat(draft=Draft("old"))])
    assert store.unsent_chat().draft == Draft("old")
    store.save(saved(store, "sent"), draft=Draft("more"))
    assert store.unsent_chat() is None


def test_a_chat_with_no_message_and_no_draft_is_not_kept(store, other):
    chat = Chat()
    for text in ("", "a", "", "b"):
        store.save(chat, draft=Draft(text))
        assert store.exists(chat.id) == bool(text)
    theirs = other.load(chat.id)
    other.save(theirs, [theirs.append(Message.of("user", "sent"))])
    store.save(chat, draft=Draft())
    assert store.sent_texts() == ["sent"]


def test_a_deleted_draft_does_not_come_back(store, other):
    store.save(chat := Chat(), draft=Draft("secret"))
    other.delete(chat.id)
    with pytest.raises(ChatDeletedError):
        store.save(chat, draft=Draft("secret"))
    with pytest.raises(ChatDeletedError):
        store.refresh(chat)
    assert store.recent() == []
