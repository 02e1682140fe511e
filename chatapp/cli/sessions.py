"""Opens a session from the options, and follows its replies on a plain terminal."""

import signal
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import click

from chatapp.chat.tree import Chat
from chatapp.cli import options
from chatapp.cli.options import Options
from chatapp.cli.output import progress_bar
from chatapp.engine.events import Event, Loading
from chatapp.errors import UsageError
from chatapp.session import probing
from chatapp.session.connection import ModelChoice
from chatapp.session.manager import Launch, Session
lazy from chatapp.engine.remote.http import checked_url

_INTERRUPT_POLL_SECONDS = 0.05


def engine_options[Command: Callable[..., Any]](command: Command) -> Command:
    for option in (options.settings(*options.ENGINE), options.server, options.preset, options.tokenizer, options.model):
        command = option(command)
    return command


def saved_chat_options[Command: Callable[..., Any]](command: Command) -> Command:
    command = click.option("--chat", metavar="ID", help="Go on with this saved chat.")(command)
    return click.option("--continue", "last_chat", is_flag=True, help="Go on with the last chat.")(command)


def launch_from(given: Options, *, is_interactive: bool) -> Launch:
    if given.get("chat") is not None and given.get("last_chat"):
        raise UsageError("Give --chat or --continue, not both.")
    if given["tokenizer"] is not None and given["server"] is None:
        raise UsageError("A local model uses its own tokenizer, so -t goes with --server here.")
    if given["server"] is not None:
        checked_url(given["server"])
    settings = options.given_settings(given)
    if "template" in settings:
        settings["template"] = str(Path(settings["template"]).absolute())
    saves = is_interactive or bool(given.get("save") or given.get("chat") or given.get("last_chat"))
    choice = ModelChoice(given["model"], given["tokenizer"], given["server"])
    return Launch(choice, settings, given["preset"], saves, is_interactive)


def chosen_chat(session: Session, given: Options) -> Chat | None:
    """The saved chat that --chat or --continue names, if either is given."""
    if given.get("chat") is not None:
        return session.chats.load(given["chat"])
    return session.chats.last() if given.get("last_chat") else None


@contextmanager
def loaded_session(given: Options) -> Iterator[Session]:
    with closing(Session(launch_from(given, is_interactive=False))) as session:
        wait_for_model(session)
        yield session


def wait_for_model(session: Session) -> None:
    for _ in _with_progress(probing.load(session)):
        pass


def _with_progress(events: Iterator[Event]) -> Iterator[Event]:
    """Pass the events on, reporting any download or import."""
    for event in events:
        if isinstance(event, Loading) and event.what:
            with progress_bar() as report:
                while isinstance(event, Loading) and event.what:
                    report(event.what, event.done, event.total)
                    if (following := next(events, None)) is None:
                        return
                    event = following
        yield event


def follow(session: Session, on_event: Callable[[Event], None]) -> None:
    """Wait for the reply, passing each event on. Ctrl+C stops the reply and keeps its text so far."""
    interrupts: list[bool] = []

    def events() -> Iterator[Event]:
        while True:
            if interrupts:
                interrupts.clear()
                session.stop()
            yield from session.poll(_INTERRUPT_POLL_SECONDS if session.turn else 0)
            if not session.turn:
                return

    previous = signal.signal(signal.SIGINT, lambda *_: interrupts.append(True))
    try:
        for event in _with_progress(events()):
            on_event(event)
    finally:
        signal.signal(signal.SIGINT, previous)
