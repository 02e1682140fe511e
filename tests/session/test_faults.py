"""Killed processes and disks that fail."""

import os
import random
import signal
import subprocess
from contextlib import closing

import psutil
import pytest

from chatapp.chat.tree import Chat
from chatapp.exchange.files import export_to
from chatapp.folders import data_folder
from chatapp.session import manager
from chatapp.store.chats import Store
from tests.support.command import CHATAPP, chatapp_json
from tests.support.places import template_file
from tests.support.sessions import (
    ENDLESS_CONTEXT,
    REPLY,
    finish,
    our_processes,
    saved_chat,
    saved_chats,
    say,
    texts,
    until,
)


def test_the_worker_killed_at_random_moments(start, endless):
    moments = random.Random(1)
    session = start(endless, context=ENDLESS_CONTEXT)
    for number in range(5):
        session._connection.close()
        session.change("max_tokens", None)
        session.send_draft(f"question {number}")
        until(lambda: session._connection.process and (number < 2 or session.turn.answer.content), session)  # noqa: B023
        session.poll(moments.uniform(0, 0.1))
        turn, shown = session.turn, session.turn.answer.content
        os.kill(session._connection.process.pid, signal.SIGKILL)
        finish(session)
        assert "SIGKILL" in turn.reply.error and turn.answer.content.startswith(shown)
        assert f"question {number}" in (session.draft.text, *texts(session))
        session.change("max_tokens", 2)
        assert say(session, "again").content == "tick tock "
    assert [each.content for each in saved_chat(session.chat.id).branch()] == texts(session)
    session.close()
    until(lambda: not our_processes())


def test_a_worker_that_died_unnoticed_does_not_cost_the_next_send(start):
    session = start()
    say(session, "one")
    os.kill(session._connection.process.pid, signal.SIGKILL)
    assert (say(session, "two").content, len(texts(session))) == (REPLY, 4)


def test_a_stuck_worker_does_not_hold_up_quitting(start, monkeypatch):
    monkeypatch.setattr(manager, "_STOP_SECONDS", 0.1)
    monkeypatch.setattr("chatapp.engine.worker.process.EXIT_SECONDS", 0.1)
    session = start()
    say(session, "one")
    worker = psutil.Process(session._connection.process.pid)
    worker.suspend()
    until(lambda: worker.status() == psutil.STATUS_STOPPED)
    session.send("two")
    session.close()
    assert [each.content for each in saved_chat(session.chat.id).branch()] == ["one", REPLY, "two", ""]
    assert not worker.is_running()
    until(lambda: not our_processes())  # The worker's renderer ends by itself, once it sees its input close.


def test_the_app_killed_at_each_stage(endless, model):
    # A template brings in the third process, which renders it.
    template = template_file("Qwen-Qwen2.5-7B-Instruct")
    command = [*CHATAPP, "ask", "why", "--save", "-m", endless, "--threads", "1", "--template", template]
    moments = (signal.SIGKILL, 2, 0), (signal.SIGHUP, 3, 0), (signal.SIGKILL, 3, 1), (signal.SIGTERM, 3, 500)
    for number, processes, characters in moments:
        with subprocess.Popen([*command, "--context", str(ENDLESS_CONTEXT)], stdout=subprocess.PIPE) as app:
            # The app, its worker and the renderer each start in turn, and then the reply comes.
            until(lambda: len(our_processes()) >= processes)  # noqa: B023
            app.stdout.read(characters)
            app.send_signal(number)
        until(lambda: not our_processes())
    assert chatapp_json("ask", "again", "--save", "-m", model, "--threads", 1)["text"] == REPLY


def test_after_kill_9_the_question_and_the_reply_so_far_are_there(start, endless):
    command = [*CHATAPP, "ask", "why", "--save", "-m", endless, "--threads", "1", "--context", str(ENDLESS_CONTEXT)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as app:
        shown = app.stdout.read(100).decode()
        until(lambda: app.stdout.read1() and saved_chat().branch()[-1].content.startswith(shown))
        app.kill()
    session = start(endless, max_tokens=2)
    session.open_saved(session.chats.search()[0].id)
    question, answer = session.messages()
    assert (question.content, answer.reply.finish) == ("why", None)
    assert answer.content.startswith(shown)
    assert answer.content == b"".join(token.piece for token in answer.reply.tokens).decode()
    session.change("context", ENDLESS_CONTEXT)
    assert say(session, "/continue").content.startswith(answer.content)


def fill_disk(session):
    with session.chats._store._database.writing() as db:
        db.execute("PRAGMA max_page_count = 1")
    return db


def test_a_full_disk_is_reported_and_nothing_is_lost_once_there_is_room(start, tmp_path):
    session = start()
    say(session, "one")
    db = fill_disk(session)
    say(session, "two " * 1500)
    say(session, "three " * 100)
    assert "disk is full" in session.chats.problem
    export_to(session.chat, f"{tmp_path}/kept.md")
    assert "three three" in (tmp_path / "kept.md").read_text()
    chat = session.chat
    session.open(Chat())
    assert "disk is full" in session.chats.problem
    session.open_saved(chat.id)
    assert len(texts(session)) == 6
    db.execute("PRAGMA max_page_count = 100000")
    session.save()
    assert session.chats.problem is None
    assert [each.content for each in saved_chat(chat.id).branch()] == texts(session)


@pytest.mark.parametrize(("fault", "cause"), [("damaged", "damaged"), ("unwritable", "Cannot save")])
def test_a_store_that_cannot_be_used_leaves_the_chat_working_and_exportable(start, tmp_path, fault, cause):
    # Permissions do not stop root, but a file in the folder's place does.
    path = data_folder() / "chats.sqlite" if fault == "damaged" else data_folder()
    path.parent.mkdir(parents=True)
    path.write_bytes(b"not a database" * 500)
    session = start()
    assert session.chats.unsent_chat() is None
    assert say(session, "one").content == REPLY
    assert cause in session.chats.problem
    export_to(session.chat, f"{tmp_path}/kept.md")
    assert REPLY in (tmp_path / "kept.md").read_text()
    session.close()
    assert path.read_bytes() == b"not a database" * 500


def test_a_chat_deleted_by_another_process_stays_on_screen(start):
    session = start()
    say(session, "one")
    with closing(Store()) as store:
        store.delete(session.chat.id)
    assert say(session, "two").content == REPLY
    assert "deleted" in session.chats.problem
    session.open(Chat())
    assert (session.chats.problem, saved_chats()) == (None, [])
