"""The `Engine` for any model that takes token ids: a GGUF in this process, or one on a llama-server."""

from collections.abc import Iterator

from chatapp.engine.events import Prepared, RequestEvent
from chatapp.engine.pipeline.backend import Backend
from chatapp.engine.pipeline.preparing import prepare
from chatapp.engine.pipeline.replying import reply
from chatapp.engine.requests import ReadAhead, Request
lazy from chatapp.engine.pipeline.scoring import score


class PipelineEngine:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.loaded = backend.loaded

    def reply(self, request: Request) -> Iterator[RequestEvent]:
        return reply(self._backend, request)

    def score(self, request: Request) -> Iterator[RequestEvent]:
        return score(self._backend, request)

    def prepare(self, ahead: ReadAhead) -> Iterator[Prepared | None]:
        if self._backend.chat != ahead.request.chat:
            self._backend.save_snapshot(leaving=True)
        return prepare(self._backend, ahead)

    def forget(self, chat: str) -> None:
        self._backend.forget(chat)

    def idle(self) -> None:
        self._backend.save_snapshot(leaving=False)

    def close(self) -> None:
        self._backend.save_snapshot(leaving=True)
