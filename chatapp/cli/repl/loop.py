"""Reads a line, runs it as a command or sends it, and prints what comes of it."""

from chatapp.cli.output import notice
from chatapp.cli.repl.lines import Lines, PipedLines
from chatapp.cli.repl.views import print_messages, show
from chatapp.cli.sessions import follow, wait_for_model
from chatapp.cli.streaming import ReplyPrinter
from chatapp.engine.events import Loading
from chatapp.errors import ChatappError, explain
from chatapp.session.commands import Show, run_command
from chatapp.session.manager import Session
from chatapp.session.turn import State, Turn
from chatapp.views.figures import summary
lazy from chatapp.cli.repl.terminal import TerminalLines


def converse(session: Session, on_terminal: bool) -> bool:
    """Go on until the input ends or the user quits. Says whether every line worked."""
    _load(session)
    lines = TerminalLines(session) if on_terminal else PipedLines(session)
    succeeded, reported = True, None
    while (entry := lines.read()) is not None:
        try:
            if not _handle(session, *entry, lines):
                break
        except BrokenPipeError:
            raise
        except Exception as error:
            notice(explain(error))
            succeeded = False
        if session.chats.problem and session.chats.problem != reported:
            notice(session.chats.problem)
        reported = session.chats.problem
    return succeeded and not reported


def _load(session: Session) -> None:
    wait_for_model(session)
    notice(f"Chatting with {session.model.name}. /help lists the commands.")


def _handle(session: Session, message: str, command: str, lines: Lines) -> bool:
    """False once the user asks to quit."""
    session.poll()
    seen = set(session.chat.branch())
    session.refresh()
    if command:
        try:
            outcome = run_command(session, command)
        finally:
            session.chats.remember(session.chat, command)
        if isinstance(outcome, Show) and outcome.view == "exit":
            return False
        if isinstance(outcome, Show):
            show(session, outcome, lines)
        elif outcome:
            notice(outcome)
    elif message.strip():
        print_messages([each for each in session.chat.branch() if each not in seen])
        session.send_draft(message)
    if session.turn:
        _print_reply(session, session.turn, lines)
        return True
    print_messages([each for each in session.chat.branch() if each not in seen])
    if isinstance(session.model.status, Loading):
        _load(session)
    return True


def _print_reply(session: Session, turn: Turn, lines: Lines) -> None:
    printer = ReplyPrinter(turn)
    follow(session, printer)
    printer.end_line()
    if turn.state is State.REFUSED:
        lines.refused()
    if turn.reply.error:
        raise ChatappError(turn.reply.error)
    notice(f"({summary(turn.reply)})")
