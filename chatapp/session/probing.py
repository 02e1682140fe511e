"""Questions about a text that are no part of a chat: its probabilities, and how each strategy heals it."""

from collections.abc import Iterator

from chatapp import limits
from chatapp.chat.tree import RAW, Chat, Message
from chatapp.engine.events import Event, Failed, Finished
from chatapp.errors import ChatappError
from chatapp.session.manager import POLL_SECONDS, Session
from chatapp.session.turn import Turn


def load(session: Session) -> Iterator[Event]:
    """Block until the model is ready, giving each event."""
    session.load_model()
    while not session.model.loaded:
        yield from _checked(session.poll(POLL_SECONDS))


def score(session: Session, text: str, bos: bool | None, eos: bool) -> Iterator[Event]:
    """Gives a `Scored` for each token. The model must be loaded."""
    limits.check_message(text)
    session.score(Turn(None, start=text, role=RAW, bos=bos, eos=eos))
    while True:
        for event in _checked(session.poll(POLL_SECONDS)):
            yield event
            if isinstance(event, Finished):
                return


def completion(session: Session, text: str, strategy: str) -> Message:
    """Complete `text` under one healing strategy, in a raw chat of its own."""
    session.open(Chat(raw=True))
    session.change("heal", strategy)
    session.send(text)
    _checked(list(session.events()))
    return session.last()


def _checked(events: list[Event]) -> list[Event]:
    """Raise the first failure among the events, or else give them back."""
    for event in events:
        if isinstance(event, Failed):
            raise ChatappError(event.reason)
        if isinstance(event, Finished) and event.error:
            raise ChatappError(event.error)
    return events
