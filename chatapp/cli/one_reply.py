"""Writes the reply of `ask` or `complete` to standard output, as text or JSON, alone or in a batch."""

import sys
from collections.abc import Callable
from contextlib import closing
from typing import Any

import click

from chatapp.chat.tree import RAW
from chatapp.cli.batch import run_batch
from chatapp.cli.options import Options
from chatapp.cli.output import notice, print_json
from chatapp.cli.results import reply_json
from chatapp.cli.sessions import follow, launch_from
from chatapp.cli.streaming import ReplyPrinter
from chatapp.errors import ChatappError
from chatapp.session.manager import Session
from chatapp.session.turn import State, Turn

type Begin = Callable[[Session, Options], Turn]


_CUT_SHORT = {
    "length": "The reply was cut short at max_tokens: raise it for the rest.",
    "context": "The reply was cut short because the context is full: raise --context for the rest.",
}


def run_replies(given: Options, begin: Begin) -> None:
    with closing(Session(launch_from(given, is_interactive=False))) as session:
        if given["batch"]:
            run_batch(given, lambda line: _answer(session, line, begin, prints=False))
            return
        result = _answer(session, given, begin, prints=not given["as_json"])
        if given["as_json"]:
            print_json(result)
        elif result["chat"] and given["save"] and not (given["chat"] or given["last_chat"]):
            notice(f"Saved as chat {result['chat']}.")
        if error := result.get("error"):
            raise ChatappError(error)
        if result["finish"] == "cancelled":
            raise click.Abort
        if result["finish"] in _CUT_SHORT and not given["as_json"]:
            notice(_CUT_SHORT[result["finish"]])


def _answer(session: Session, given: Options, begin: Begin, prints: bool) -> dict[str, Any]:
    if given["batch"]:
        session.relaunch(launch_from(given, is_interactive=False))
    turn = begin(session, given)
    session.run(turn)
    printer = ReplyPrinter(turn)
    follow(session, printer if prints else lambda _: None)
    if sys.stdout.isatty() or turn.role != RAW:
        printer.end_line()
    if turn.state is State.REFUSED:
        raise ChatappError(turn.reply.error)
    if given["batch"] and turn.reply.finish == "cancelled":
        raise click.Abort
    problem = session.chats.problem if session.chats.saves else None
    result = reply_json(
        turn.answer.content, turn.reply, session.chat.id if session.chats.saves and not problem else None
    )
    return {"error": problem} | result if problem else result
