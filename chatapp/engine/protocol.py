"""What the worker needs of an engine. Nothing here assumes token ids."""

from collections.abc import Iterator
from typing import Protocol

from chatapp.engine.events import Loaded, Prepared, RequestEvent
from chatapp.engine.requests import ReadAhead, Request


class Engine(Protocol):
    """An engine is made with a `StopFlag`, and ends what it is doing once that is set. The worker fills in the
    `request` of each event. If `reply` or `score` raises `ChatappError` or `StoppedError`, only that request ends.
    """

    loaded: Loaded  # its `capabilities` say what this engine can do

    def reply(self, request: Request) -> Iterator[RequestEvent]:
        """Write a reply. The last event is `Finished`."""

    def score(self, request: Request) -> Iterator[RequestEvent]:
        """Give a `Scored` for each token of `request.start`, and then `Finished`."""

    def prepare(self, ahead: ReadAhead) -> Iterator[Prepared | None]:
        """Describe and prefill an unsent request. Yield None between steps, so that a newer command can take over."""

    def forget(self, chat: str) -> None:
        """Drop all that is kept of a deleted chat."""

    def idle(self) -> None:
        """No command is waiting, so this is a good time to save."""

    def close(self) -> None:
        """The worker is about to exit."""
