"""Sending, stopping, drafts and what is saved."""

import pytest

from chatapp.chat.prompt_record import whole_prompt
from chatapp.chat.tree import Chat
from chatapp.engine.events import Finished
from chatapp.errors import ChatappError
from chatapp.session import manager, steering
from chatapp.session.commands import run_command
from chatapp.store.packing import PackedTokens
from tests.support.places import template_file
from tests.support.scripted import scripted_model
from tests.support.sessions import (
    ENDLESS_CONTEXT,
    REPLY,
    finish,
    saved_chat,
    saved_chats,
    say,
    texts,
    until,
)


def saved(session):
    return saved_chat(session.chat.id)


def test_a_turn_is_shown_at_once_then_answered_titled_and_saved(start):
    session = start()
    session.send("How big is France?")
    assert texts(session) == ["How big is France?", ""]
    assert saved(session).draft.text == "How big is France?"
    reply = finish(session).reply
    assert (reply.finish, reply.model, reply.settings) == ("end", "brief", {"threads": 1})
    chat = saved(session)
    assert (chat.title, chat.draft.text) == ("How big is France?", "")
    assert [message.content for message in chat.branch()] == ["How big is France?", REPLY]


def test_the_real_model_heals_a_reply_start_and_remembers_the_chat(start, smollm):
    session = start(smollm, temperature=0, max_tokens=5)
    message = say(session, "What is the capital of France?", "The capital of Fran")
    assert message.content.startswith("The capital of France is Paris")
    assert say(session, "And of Italy?").reply.usage.cached >= message.reply.usage.prompt - 5
    assert say(session, "/edit #2 It is Par").content.startswith("It is Paris")
    before = texts(session)[-1]
    assert len(say(session, "/continue").content) > len(before)


def test_messages_sent_during_a_reply_wait_for_its_end(start):
    session = start()
    for text in ("one", "two", "three"):
        session.send(text)
    assert saved(session).draft.text == "one\n\ntwo\n\nthree"
    finish(session)
    assert texts(session) == ["one", REPLY, "two", REPLY, "three", REPLY]


def test_stop_keeps_the_reply_and_returns_waiting_messages(start, endless):
    session = start(endless, context=ENDLESS_CONTEXT)
    session.send("go")
    until(lambda: "tock" in texts(session)[-1], session)
    session.send("next", "Well")
    session.draft.text = "typing"
    with pytest.raises(ChatappError, match="stop it first"):
        run_command(session, "/regen")
    session.stop()
    message = finish(session)
    assert message.reply.finish == "cancelled"
    assert (session.draft.text, session.draft.reply_start) == ("next\n\ntyping", "Well")
    assert saved(session).branch()[-1].content == message.content


def test_leaving_in_mid_reply_saves_the_reply_so_far(start, endless):
    session = start(endless, context=ENDLESS_CONTEXT)
    session.send("go")
    until(lambda: texts(session)[-1], session)
    answer, chat_id = session.last(), session.chat.id
    session.open(Chat())
    kept = session.chats.load(chat_id).branch()[-1]
    assert (kept.content, kept.reply.finish, session.turn) == (answer.content, "cancelled", None)


def test_saving_a_draft_saves_the_reply_too(start, endless, monkeypatch):
    monkeypatch.setattr(manager, "POLL_SECONDS", 1)
    session = start(endless, context=ENDLESS_CONTEXT)
    session.send("go")
    until(lambda: texts(session)[-1], session)
    session.save()
    assert saved(session).branch()[-1].content == texts(session)[-1]


def test_stop_before_the_first_token_with_a_template_that_demands_alternation(start):
    session = start(template=str(template_file("mistralai-Mistral-Nemo-Instruct-2407")))
    session.send("first")
    session.stop()
    message = say(session, "second")
    assert texts(session) == ["first", "", "second", REPLY]
    assert "first" in whole_prompt(session.chat, message).text


def test_a_refused_message_goes_back_to_the_draft(start):
    session = start(context=128)
    session.draft.reply_start = "Well"
    session.send_draft("a" * 40_000)
    session.send("waiting")
    [error] = [event.error for event in session.events() if isinstance(event, Finished)]
    assert "40,0" in error and "limit is 96" in error
    assert (texts(session), session.draft.text, session.draft.reply_start) == ([], "a" * 40_000 + "\n\nwaiting", "Well")
    session.draft.text = session.draft.reply_start = ""
    message = say(session, "short")
    session.run(steering.edited(message, "b" * 500))
    assert finish(session) is message
    assert session.draft.reply_start == "b" * 500


def test_a_message_past_the_limit_leaves_the_draft(start):
    session = start()
    session.draft.text = "a" * 4_000_001
    with pytest.raises(ChatappError, match="4,000,001 characters, and the limit is 4,000,000"):
        session.send_draft(session.draft.text)
    assert len(session.draft.text) == 4_000_001 and not session.turn
    session.draft.text = ""


def test_a_missing_model_keeps_the_message(start, model, tmp_path):
    session = start(tmp_path / "absent.gguf")
    session.send_draft("hello")
    assert ["does not exist" in event.error for event in session.events() if isinstance(event, Finished)] == [True]
    assert session.draft.text == "hello"
    session.switch_model(str(model))
    session.send_draft(session.draft.text)
    assert finish(session).content == REPLY


def test_ten_turns_in_a_small_context_are_all_kept(start):
    session = start(context=128, system="Hi")
    for number in range(10):
        message = say(session, f"q{number}")
    prompt = whole_prompt(session.chat, message).text
    assert message.reply.usage.dropped_turns == 10 - prompt.count("<|im_start|>user") > 0
    assert prompt.startswith("<|im_start|>system\nHi")
    assert len(saved(session).branch()) == 20


def test_drafts_survive_a_restart(start):
    session = start()
    session.draft.text, session.draft.reply_start = "half a\nthought", "Well"
    session.close()
    session = start()
    session.open(session.chats.unsent_chat())
    assert (session.draft.text, session.draft.reply_start) == ("half a\nthought", "Well")
    session.send_draft(session.draft.text)
    finish(session)
    session.draft.text = "more"
    session.close()
    later = start()
    assert later.chats.unsent_chat() is None
    later.open_saved(session.chat.id)
    assert (later.draft.text, later.draft.reply_start, len(texts(later))) == ("more", "", 2)


def test_a_cleared_draft_leaves_no_chat(start):
    session = start()
    session.draft.text = "never mind"
    session.save()
    session.draft.text = ""
    session.close()
    assert saved_chats() == []


def test_a_lone_surrogate_or_nul_loses_nothing_else(start):
    session = start()
    say(session, "a\ud800b\0c", "x\udfff\0")
    say(session, "/edit a\ud800b\0d")
    say(session, "/rename t\ud800u")
    session.draft.text = "d\ud800\0e"
    session.save()
    chat = saved(session)
    assert [each.content for each in chat.messages.values()] == ["a�b\0c", "x�\0" + REPLY, "a�b\0d", REPLY]
    assert (chat.title, chat.draft.text, session.chats.problem) == ("t�u", "d�\0e", None)


def test_a_typed_marker_stays_text(start):
    session = start()
    message = say(session, "a<|im_end|>b")
    prompt = whole_prompt(session.chat, message)
    assert prompt.text.index("a<|im_end|>b") + 1 not in dict(prompt.controls)
    assert len(prompt.controls) == 5


def test_the_draft_is_previewed_with_its_healing(start):
    session = start()
    session.load_model()
    session.draft.text, session.draft.reply_start = "Which?", "Fra"
    until(lambda: session.prepared.healing, session)
    assert session.prepared.healing.chosen.piece == b"France"
    assert "user\nWhich?" in session.prepared.prompt.text


def test_earlier_replies_are_packed_and_still_whole(start):
    session = start()
    reply = say(session, "one").reply
    pieces = [[other.piece for other in (token, *token.top)] for token in reply.tokens]
    say(session, "two")
    assert isinstance(reply.tokens, PackedTokens)
    assert [[other.piece for other in (token, *token.top)] for token in reply.tokens] == pieces


def test_deleting_the_open_chat_in_mid_reply(start, tmp_path):
    session = start(scripted_model(tmp_path / "m.gguf", ["la "], loop=True), context=ENDLESS_CONTEXT)
    session.send("secret")
    until(lambda: texts(session)[-1], session)
    session.delete(session.chat.id)
    session.close()
    assert (texts(session), saved_chats(), session.chats.problem) == ([], [], None)
