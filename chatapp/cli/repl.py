"""`chatapp repl`: the same session as the screen, line by line."""

import sys
from contextlib import closing
from typing import Any

import click

from chatapp.cli import options
from chatapp.cli.output import notice
from chatapp.cli.repl_input import Lines, PipedLines
from chatapp.cli.repl_views import print_messages, show
from chatapp.cli.sessions import chosen_chat, engine_options, follow, launch_from, saved_chat_options, wait_for_model
from chatapp.cli.streaming import ReplyPrinter
from chatapp.engine.events import Loading
from chatapp.errors import ChatappError
from chatapp.session.commands import Show, as_message, is_command, run_command
from chatapp.session.manager import Session
from chatapp.views.figures import summary


@click.command("repl")
@options.prefill
@options.settings(*options.PROMPT, *options.SAMPLING)
@engine_options
@saved_chat_options
def repl_command(**given: Any) -> None:
    """Chat line by line, for screen readers and plain terminals.

    Ctrl+J, or text between two sets of three double quotes, makes a message of several lines. Ctrl+C stops a reply,
    and Ctrl+D quits. /help lists the commands.

    \b
    Examples:
      chatapp repl --continue
      echo "Name a tree." | chatapp repl
    """
    with closing(Session(launch_from(given, is_interactive=True))) as session:
        if chat := chosen_chat(session, given):
            session.open(chat)
            print_messages(chat.branch())
        session.reply_start = given["prefill"] or session.reply_start
        _load(session)
        lines = _lines(session)
        reported = None
        while (text := lines.read()) is not None:
            try:
                if not _handle(session, text, lines):
                    return
            except ChatappError as error:
                notice(str(error))
            if session.saver.problem not in (None, reported):
                notice(str(reported := session.saver.problem))


def _lines(session: Session) -> Lines:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return PipedLines(session)
    from chatapp.cli.repl_terminal import TerminalLines

    return TerminalLines(session)


def _load(session: Session) -> None:
    wait_for_model(session)
    notice(f"Chatting with {session.connection.name}. /help lists the commands.")


def _handle(session: Session, text: str, lines: Lines) -> bool:
    """False once the user asks to quit."""
    chat, leaf = session.chat, session.chat.leaf
    if is_command(text):
        outcome = run_command(session, text)
        if isinstance(outcome, Show) and outcome.view == "exit":
            return False
        if isinstance(outcome, Show):
            show(session, outcome, lines)
        elif outcome:
            notice(outcome)
    elif text.strip():
        session.send_draft(session.draft + as_message(text))
    if turn := session.turn:
        printer = ReplyPrinter(turn.start, verbatim=session.chat.raw)
        follow(session, printer)
        printer.end_line()
        notice(turn.reply.error or f"({summary(turn.reply)})")
        if turn.is_refused:
            lines.refused()
    elif isinstance(session.connection.status, Loading):
        _load(session)
    elif session.chat is not chat or session.chat.leaf != leaf:
        seen = set(chat.path_to(leaf))
        print_messages([message for message in session.chat.branch() if message not in seen])
    return True
