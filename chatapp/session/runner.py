"""Runs one turn at a time on the engine, and has the engine prepare the next."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from chatapp.chat.tree import Chat
from chatapp.engine.events import Event, Failed, Finished, Loaded, Prepared, RequestEvent
from chatapp.engine.requests import ReadAhead, Request, Stop
from chatapp.errors import ChatappError
from chatapp.session.connection import Connection
from chatapp.session.turn import State, Turn

# A draft this long cannot fit, so reading it ahead would only keep the engine busy.
_HOPELESS_CHARACTERS_A_TOKEN = 16


class Runner:
    def __init__(self, connection: Connection, request_for: Callable[[Turn, Loaded], Request]) -> None:
        self.turn: Turn | None = None
        self.finished: Turn | None = None  # the turn that ended last
        self.prepared = Prepared()
        self._connection = connection
        self._request_for = request_for
        self._may_restart = False

    def run(self, turn: Turn) -> None:
        self.turn = turn
        self._connection.ensure_current()
        # The engine may have died a moment ago, unnoticed. That must not cost this turn.
        self._may_restart = self._connection.model.loaded is not None
        self._send_request()

    def stop(self) -> None:
        """The turn ends with a `Finished` event, like any other."""
        self._may_restart = False
        if self.turn and self.turn.state is State.WAITING:
            self._answer(self.turn, Finished("cancelled"))
        elif self.turn:
            self._connection.send(Stop(self.turn.id))

    def abandon(self) -> None:
        """End the turn and the engine, for an engine that ignores Stop."""
        self._connection.close()
        if self.turn:
            self._connection.answer(Finished("cancelled", request=self.turn.id))

    def read_ahead(self, turn: Turn, settled: bool) -> None:
        loaded = self._connection.model.loaded
        if self.turn or not loaded or len(turn.typed) > loaded.context * _HOPELESS_CHARACTERS_A_TOKEN:
            return
        try:
            self._connection.send(ReadAhead(self._request_for(turn, loaded), settled))
        except ChatappError as error:
            self.prepared = Prepared(error=str(error))

    def poll(self, chat: Chat, timeout: float) -> Iterator[Event]:
        """Give each event that has arrived, once it has been recorded in its turn."""
        for event in self._connection.poll(timeout):
            self._apply(chat, event)
            yield event
            if isinstance(event, Failed) and self.turn and self.turn.state is not State.WAITING:
                failure = Finished("error", error=event.reason, request=self.turn.id)
                self._apply(chat, failure)
                yield failure

    def _apply(self, chat: Chat, event: Event) -> None:
        turn = self.turn
        match event:
            case Prepared():
                self.prepared = event
            case Loaded():
                self._send_request()
            case Failed() if turn and turn.state is not State.IN_CHAT:
                turn.state = State.WAITING if self._may_restart else State.REQUESTED
                if self._may_restart:
                    self._may_restart = False
                    self._connection.connect()
            case RequestEvent() if turn and event.request == turn.id:
                turn.record(chat, event)
                if isinstance(event, Finished):
                    # The newest reply stays unpacked, to be printed, inspected or regenerated.
                    if self.finished:
                        self.finished.pack()
                    self.turn, self.finished = None, turn

    def _send_request(self) -> None:
        turn, model = self.turn, self._connection.model
        if not turn or turn.state is not State.WAITING or not model.loaded:
            return
        try:
            request = self._request_for(turn, model.loaded)
        except ChatappError as error:
            self._answer(turn, Finished("error", error=str(error)))
            return
        turn.state = State.REQUESTED
        self._connection.send(request)
        turn.reply.model, turn.reply.vocabulary = model.name, model.loaded.vocabulary
        turn.reply.settings = {name: value for name, value in request.settings.changed().items() if name != "system"}

    def _answer(self, turn: Turn, finished: Finished) -> None:
        turn.state = State.REQUESTED
        self._connection.answer(replace(finished, request=turn.id))
