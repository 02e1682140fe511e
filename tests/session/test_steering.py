"""Every way to take a reply over makes a branch, and overwrites nothing."""

import os
import signal
import threading

import pytest

from chatapp.chat.prompt_record import whole_prompt
from chatapp.chat.tree import Message
from chatapp.engine.events import Loading
from chatapp.errors import ChatappError
from chatapp.prompts import split_thinking
from chatapp.session import probing, steering
from chatapp.session.commands import run_command
from tests.support.places import vocabulary_file
from tests.support.scripted import scripted_model
from tests.support.sessions import REPLY, THINKING_TEMPLATE, finish, saved_chat, say, texts, until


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
    assert run_command(session, "/branch next").startswith("Branch 1 of 4, written by brief · seed ")
    assert session.last() is first
    assert run_command(session, "/branch 3").startswith("Branch 3 of 4, ")
    say(session, "/edit two")
    assert texts(session) == ["two", REPLY]
    run_command(session, "/branch previous")
    assert texts(session) == ["one", picked.content]
    session.add(steering.rewritten(picked, "Typed."))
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


def test_switching_model_or_format_in_mid_chat(start, other_model):
    session = start(max_tokens=2)
    old = say(session, "one")
    say(session, f"/model '{other_model}'")
    assert say(session, "two").content == "Spain too"
    with pytest.raises(ChatappError, match="another vocabulary: load brief"):
        steering.picked(old, 0, old.reply.tokens[0].top[1], session.model.vocabulary)
    session.run(steering.continued(old, session.model.vocabulary))
    assert finish(session).content == "France isSpain"
    say(session, "/format llama3")
    assert whole_prompt(session.chat, say(session, "three")).text.startswith("<|begin_of_text|><|start_header_id|>user")

    say(session, f"/model {vocabulary_file('llama-spm')}")
    with pytest.raises(ChatappError, match="no weights"):
        list(probing.load(session))
    assert say(session, "four").reply.model == "other"


def test_raw_mode_is_one_text(start):
    session = start()
    say(session, "/raw So Fra")
    session.send_draft(session.draft.text)
    assert finish(session).content == session.draft.text == "So " + REPLY
    session.send_draft("It i")
    assert (finish(session).content, whole_prompt(session.chat, session.last()).text) == ("It is big.", "")
    run_command(session, "/branch")
    assert session.draft.text == "So " + REPLY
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
    session.chat.add(Message.of("assistant", "Hello."))
    assert say(session, "/regen").content == REPLY


def figures(tokens):
    return [(token.piece, token.logprob, token.top) for token in tokens]


def test_cutting_a_reply_keeps_the_figures_of_the_tokens_that_stay(start):
    session = start()
    first = say(session, "one").reply
    cut = say(session, "/edit #2 France is b")
    assert (cut.content, figures(cut.reply.typed)) == (REPLY, figures(first.tokens[:2]))
    assert figures(say(session, "/regen").reply.typed) == figures(first.tokens[:2])
    picked = say(session, "/pick 2 2")
    assert (picked.content, picked.reply.start) == ("France maybe" + REPLY, "France")
    assert figures(picked.reply.typed) == figures(first.tokens[:1])


def test_text_typed_into_a_reply_has_no_figures_and_neither_has_what_follows_it(start):
    session = start()
    say(session, "one")
    typed = say(session, "/edit #2 France, is b").reply.typed
    assert [token.piece for token in typed if token.top] == [b"France"]


def test_keeping_a_cut_reply_as_it_is_keeps_the_figures_too(start):
    session = start()
    message = say(session, "one")
    session.add(steering.rewritten(message, "France is bad"))
    kept = session.last()
    assert (kept.reply.finish, figures(kept.reply.tokens)) == ("edited", figures(message.reply.tokens[:2]))
    assert say(session, "/continue").content.startswith("France is bad")
    assert steering.rewritten(message, "Spain").reply is None


def test_each_further_raw_completion_keeps_the_figures_of_the_earlier_ones(start, smollm):
    session = start(smollm, temperature=1.5, seed=3, max_tokens=8)
    say(session, "/raw Once upon a time")
    written = []
    for _ in range(3):
        session.send_draft(session.draft.text)
        reply = finish(session).reply
        # Healing backs over the end of the text, and chooses that token again.
        assert [token for token in reply.typed if token.top][: len(written[:-2])] == written[:-2]
        written = [token for token in (*reply.typed, *reply.tokens) if token.top]
    assert len(written) >= 20


def test_a_model_that_cannot_be_found_never_unloads_the_working_one(start):
    session = start()
    say(session, "one")
    worker = session._connection.process
    say(session, "/model nope")
    until(lambda: session.model.loaded, session)
    assert say(session, "two").reply.model == "brief" and session._connection.process is worker


def test_a_refused_edit_of_a_raw_text_stays_in_the_draft(start):
    session = start(context=128)
    say(session, "/raw abc")
    session.send_draft(session.draft.text)
    finish(session)
    say(session, "/edit " + "x" * 500)
    assert session.draft.text == saved_chat().draft.text == "x" * 500


def test_two_failed_switches_in_a_row_go_back_to_the_model_that_worked(start):
    session = start()
    say(session, "one")
    for name in (vocabulary_file("llama-spm"), "nope"):
        session.switch_model(str(name))
        with pytest.raises(ChatappError):
            list(probing.load(session))
    assert say(session, "two").reply.model == "brief"


def test_a_switch_goes_on_if_the_old_worker_dies_meanwhile(start, other_model, monkeypatch):
    session = start()
    say(session, "one")
    may_find = threading.Event()
    monkeypatch.setattr("chatapp.session.connection.locate_model", lambda *_: may_find.wait(60) and other_model)
    session.switch_model("other")
    os.kill(session._connection.process.pid, signal.SIGKILL)
    until(lambda: any(isinstance(event, Loading) for event in session.poll(0.02)))
    may_find.set()
    assert say(session, "two").reply.model == "other"
