"""Several windows and commands on one store."""

import pytest

from chatapp.chat.tree import Chat, Draft
from chatapp.errors import ChatappError
from tests.support.command import chatapp, chatapp_json
from tests.support.sessions import ENDLESS_CONTEXT, REPLY, finish, saved_chat, saved_chats, say, texts, until


def typed(session, text):
    session.draft.text = text
    session.save()
    return session


def test_sending_in_one_window_leaves_what_was_typed_in_the_other(start):
    first, second = start(), start()
    say(first, "one")
    typed(first, "from the first")
    second.open_saved(first.chat.id)
    assert second.draft.text == ""
    typed(second, "from the second").close()
    first.send_draft(first.draft.text)
    finish(first)
    first.close()
    later = start()
    later.open_saved(first.chat.id)
    assert (later.draft.text, texts(later)[2]) == ("from the second", "from the first")


def test_the_drafts_of_two_closed_windows_both_come_back(start):
    first, second, later = start(), start(), start()
    say(first, "one")
    second.open_saved(first.chat.id)
    typed(first, "A").close()
    typed(second, "B").close()
    later.open_saved(first.chat.id)
    assert later.draft.text == "A\n\nB"


def test_a_new_window_does_not_take_over_the_draft_of_a_running_one(start):
    first = typed(start(), "mine")
    assert start().chats.unsent_chat() is None
    first.close()
    assert start().chats.unsent_chat().draft == Draft("mine")


def test_a_send_goes_on_from_what_ask_added(start, model):
    session = start()
    say(session, "one")
    chatapp_json("ask", "two", "--continue", "-m", model, "--threads", 1)
    say(session, "three")
    assert texts(session) == ["one", REPLY, "two", REPLY, "three", REPLY]
    assert len(saved_chat().messages) == 6


def test_a_window_stays_on_its_branch_when_another_makes_a_new_one(start):
    first, second = start(), start()
    own = say(first, "one")
    second.open_saved(first.chat.id)
    say(second, "/regen")
    assert first.refresh() and first.last() is own and len(first.chat.children(own.parent)) == 2
    assert not first.refresh()


def test_a_raw_text_follows_another_window_unless_it_was_typed_in(start):
    first, second = start(max_tokens=2), start(max_tokens=2)
    first.open(Chat(raw=True))
    say(first, "Once:")
    second.open_saved(first.chat.id)
    assert second.draft.text == first.draft.text == "Once:France"
    first.draft.text += "!"
    say(second, second.draft.text)
    first.refresh()
    assert first.draft.text == "Once:France!"


def test_a_draft_deleted_from_the_command_line_stays_deleted(start):
    for notices_first in (True, False):
        session = typed(start(), "secret")
        assert chatapp("chats", "delete", session.chat.id, "--yes").returncode == 0
        if notices_first:
            assert session.refresh() and session.draft.text == ""
        session.close()
        assert (saved_chats(), session.chats.problem) == ([], None)


def test_a_draft_that_is_still_being_typed_outlives_its_deleted_chat(start):
    session = typed(start(), "half")
    deleted = session.chat.id
    chatapp("chats", "delete", deleted, "--yes")
    typed(session, "half a thought").close()
    assert [(each.id != deleted, each.draft) for each in saved_chats()] == [(True, "half a thought")]


def test_the_history_forgets_a_chat_that_another_process_deleted(start):
    session = start()
    typed(session, "secret").send_draft("secret")
    finish(session)
    deleted = session.chat.id
    session.open(Chat())
    assert session.chats.history() == ["secret"]
    chatapp("chats", "delete", deleted, "--yes")
    assert session.chats.history() == []


def test_a_message_does_not_answer_a_reply_that_another_window_is_still_writing(start, endless):
    first, second = start(endless, context=ENDLESS_CONTEXT), start()
    first.send("go")
    until(lambda: texts(first)[-1], first)
    second.open_saved(first.chat.id)
    until(lambda: second.refresh(), first)
    with pytest.raises(ChatappError, match="Another window is still writing"):
        typed(second, "mine").send_draft("mine")
    first.stop()
    whole = finish(first).content
    second.send_draft(second.draft.text)
    finish(second)
    assert texts(second) == ["go", whole, "mine", REPLY]
