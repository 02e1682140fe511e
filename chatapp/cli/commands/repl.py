"""`chatapp repl`: the same session as the screen, line by line."""

import sys
from contextlib import closing
from typing import Any

import click

from chatapp.cli import options
from chatapp.cli.output import notice
from chatapp.cli.repl.lines import Lines, PipedLines
from chatapp.cli.repl.views import print_messages, show
from chatapp.cli.sessions import chosen_chat, engine_options, follow, launch_from, saved_chat_options, wait_for_model
from chatapp.cli.streaming import ReplyPrinter
from chatapp.engine.events import Loading
from chatapp.errors import ChatappError
from chatapp.session.commands import Show, as_message, is_command, run_command
from chatapp.session.manager import Session
from chatapp.views.figures import summary
lazy from chatapp.cli.repl.terminal import TerminalLines


@click.command("repl")
@options.prefill
@options.settings(*options.PROMPT, *options.SAMPLING)
@engine_options
@saved_chat_options
def repl_command(**given: Any) -> int:
    """Chat line by line, for screen readers and plain terminals.

    Ctrl+J, or text between two sets of three double quotes, makes a message of several lines. Ctrl+C stops a reply
    or clears the line, and Ctrl+D quits. /help lists the commands.

    \b
    Examples:
      chatapp repl --continue
      echo "Name a tree." | chatapp repl
    """
    on_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    with closing(Session(launch_from(given | {"save": True}, is_interactive=on_terminal))) as session:
        if chat := chosen_chat(session, given):
            session.open(chat)
            print_messages(chat.branch())
        session.reply_start = given["prefill"] or session.reply_start
        _load(session)
        succeeded = _converse(session, _terminal_lines(session) if on_terminal else PipedLines(session))
    return 0 if succeeded or on_terminal else 1


def _converse(session: Session, lines: Lines) -> bool:
    """Whether every line worked."""
    succeeded, reported = True, None
    while (text := lines.read()) is not None:
        try:
            if not _handle(session, text, lines):
                break
        except ChatappError as error:
            notice(str(error))
            succeeded = False
        if session.saver.problem and session.saver.problem != reported:
            notice(session.saver.problem)
        reported = session.saver.problem
    return succeeded and not reported


def _terminal_lines(session: Session) -> Lines:
    return TerminalLines(session)


def _load(session: Session) -> None:
    wait_for_model(session)
    notice(f"Chatting with {session.connection.name}. /help lists the commands.")


def _handle(session: Session, text: str, lines: Lines) -> bool:
    """False once the user asks to quit."""
    session.poll()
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
    elif session.draft.strip():
        session.send_draft(session.draft)
    if turn := session.turn:
        printer = ReplyPrinter(turn.start, verbatim=session.chat.raw)
        follow(session, printer)
        printer.end_line()
        if turn.is_refused:
            lines.refused()
        if turn.reply.error:
            raise ChatappError(turn.reply.error)
        notice(f"({summary(turn.reply)})")
        return True
    seen = set(chat.path_to(leaf))
    print_messages([message for message in session.chat.branch() if message not in seen])
    if isinstance(session.connection.status, Loading):
        _load(session)
    return True
