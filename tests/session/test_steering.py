"""Every way to take a reply over makes a branch, and overwrites nothing."""

import pytest

from chatapp.chat.prompt_record import whole_prompt
from chatapp.chat.tree import Message
from chatapp.errors import ChatappError
from chatapp.prompts import split_thinking
from chatapp.session import steering
from chatapp.session.commands import run_command
from tests.support.scripted import scripted_model
from tests.support.sessions import REPLY, THINKING_TEMPLATE, finish, say, texts, until


def test_edit_regenerate_pick_and_branch(start):
    session = start()
    first = say(session, "one", "Fra")
    assert (first.content, first.reply.healing.remainder) == (REPLY, b"Fra")
    assert say(session, "/regen").reply.start == "Fra"
    cut = say(session, "/edit #2 It i")
    assert (cut.content, cut.reply.healing.chosen.piece) == ("It is big.", b" is")
    picked = say(session, "/pick 2 2")
    assert picked.content == "It is maybe" + REPLY
    assert picked.reply.tokens[1].top == cut.reply.tokens[1].top
    assert run_command(session, "/branch next") == "Branch 1 of 4."
    assert session.last() is first
    assert run_command(session, "/branch 3") == "Branch 3 of 4."
    say(session, "/edit two")
    assert texts(session) == ["two", REPLY]
    run_command(session, "/branch previous")
    assert texts(session) == ["one", picked.content]
    session.rewrite(picked, "Typed.")
    assert (texts(session), session.last().reply, len(session.chat.messages)) == (["one", "Typed."], None, 8)
    assert say(session, "/continue").content.startswith("Typed.")


def test_continue_after_each_kind_of_ending(start):
    session = start(max_tokens=2)
    assert say(session, "one").content == "France is"
    assert say(session, "/continue").content == REPLY
    assert say(session, "/continue").reply.finish == "end"
    assert say(session, "/continue").content == REPLY + " maybeFrance is"
    say(session, "/set max_tokens default")
    say(session, "/set stop big")
    assert say(session, "two").content == "France is "
    assert say(session, "/continue").content == REPLY


def test_switching_model_or_format_in_mid_chat(start, other_model, tmp_path):
    session = start(max_tokens=2)
    old = say(session, "one")
    say(session, f"/model '{other_model}'")
    assert say(session, "two").content == "Spain too"
    with pytest.raises(ChatappError, match="another vocabulary: load brief"):
        steering.picked(old, 0, old.reply.tokens[0].top[1], session.vocabulary)
    session.run(steering.continued(old, session.vocabulary))
    assert finish(session).content == "France isSpain"
    say(session, "/format llama3")
    assert whole_prompt(session.chat, say(session, "three")).text.startswith("<|begin_of_text|><|start_header_id|>user")

    (tmp_path / "page.gguf").write_text("<!DOCTYPE html><html></html>")
    say(session, f"/model {tmp_path / 'page.gguf'}")
    until(lambda: hasattr(session.connection.status, "reason"), session)
    assert "web page" in session.connection.status.reason
    assert say(session, "four").reply.model == "other"


def test_raw_mode_is_one_text(start):
    session = start()
    say(session, "/raw So Fra")
    session.send_draft(session.draft)
    assert finish(session).content == session.draft == "So " + REPLY
    session.send_draft("It i")
    assert (finish(session).content, whole_prompt(session.chat, session.last()).text) == ("It is big.", "")
    run_command(session, "/branch")
    assert session.draft == "So " + REPLY
    say(session, "/raw")
    assert not session.chat.raw


def test_thinking_is_switched_where_the_template_can(start, tmp_path):
    session = start(scripted_model(tmp_path / "m.gguf", ["hm", "</think>", " Yes"], template=THINKING_TEMPLATE))
    thinking = split_thinking(say(session, "Well?").content)
    assert (thinking.thought, thinking.answer) == ("hm", "Yes")
    until(lambda: session.prepared.format, session)
    assert run_command(session, "/think") == "Thinking is off."
    message = say(session, "/regen")
    assert whole_prompt(session.chat, message).text.endswith("</think>\n\n") and message.reply.start == ""
    say(session, "/format chatml")
    until(lambda: session.prepared.format == "ChatML", session)
    with pytest.raises(ChatappError, match="no switch"):
        run_command(session, "/think on")


def test_regenerating_a_reply_that_opens_an_imported_chat(start):
    session = start(system="Greet.")
    session.chat.add(Message("assistant", "Hello."))
    assert say(session, "/regen").content == REPLY
