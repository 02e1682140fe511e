"""Questions about a text that are no part of a chat: its probabilities, and how each strategy heals it."""

from collections.abc import Iterator
from dataclasses import replace

from chatapp import limits
from chatapp.chat.tree import Chat, Message
from chatapp.engine.events import Event, Failed, Finished
from chatapp.engine.requests import Request, Score
from chatapp.errors import ChatappError
from chatapp.safetext import well_formed
from chatapp.session.manager import POLL_SECONDS, Session


def load(session: Session) -> Iterator[Event]:
    """Block until the model is ready, giving each event."""
    session.connection.ensure_current()
    while not session.connection.loaded:
        yield from _checked(session.poll(POLL_SECONDS))


def score(session: Session, text: str) -> Iterator[Event]:
    """Gives a `Scored` for each token. The model must be loaded."""
    limits.check_message(text)
    request = Request(session.settings, start=well_formed(text))
    session.connection.send(Score(replace(request, **session.request_extras)))
    while True:
        for event in _checked(session.poll(POLL_SECONDS)):
            yield event
            if isinstance(event, Finished):
                return


def completion(session: Session, text: str, strategy: str) -> Message:
    """`text` completed under one healing strategy, in a raw chat of its own."""
    session.open(Chat(raw=True))
    session.change("heal", strategy)
    session.send(text)
    _checked(list(session.events()))
    return session.last()


def _checked(events: list[Event]) -> list[Event]:
    for event in events:
        if isinstance(event, Failed):
            raise ChatappError(event.reason)
        if isinstance(event, Finished) and event.error:
            raise ChatappError(event.error)
    return events
