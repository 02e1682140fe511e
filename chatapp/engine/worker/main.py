"""The worker process. It owns an engine, reads commands on standard input and writes events on standard output."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from copy import replace
from pathlib import Path
from typing import Any

from chatapp.engine.events import Failed, Finished, Prepared, RequestEvent
from chatapp.engine.protocol import Engine
from chatapp.engine.requests import Command, EngineSpec, Forget, ReadAhead, Request, Score
from chatapp.engine.worker import wire
from chatapp.engine.worker.inbox import Inbox
from chatapp.errors import ChatappError, explain
from chatapp.llamacpp.stop import StopFlag, StoppedError
from chatapp.prompts.sandbox import start_renderer, stop_renderer
lazy from chatapp.engine.local.backend import LocalBackend
lazy from chatapp.engine.pipeline.engine import PipelineEngine
lazy from chatapp.engine.remote.llama_server import ServerBackend


def open_engine(spec: EngineSpec, stop: StopFlag) -> Engine:
    return PipelineEngine(LocalBackend(Path(spec.model), spec, stop) if spec.model else ServerBackend(spec, stop))


def serve(engine: Engine, inbox: Inbox) -> Iterator[RequestEvent]:
    for job in inbox:
        if isinstance(command := job.command, Forget):
            engine.forget(command.chat)
        else:
            events = _read_ahead(engine, command, inbox) if isinstance(command, ReadAhead) else answer(engine, command)
            yield from (replace(event, request=job.request_id) for event in events)
        if inbox.is_empty:
            engine.idle()
    engine.close()


def answer(engine: Engine, command: Request | Score) -> Iterator[RequestEvent]:
    """The last event is always `Finished`, even if the engine refused the request or was stopped."""
    try:
        yield from engine.score(command.request) if isinstance(command, Score) else engine.reply(command)
    except StoppedError:
        yield Finished("cancelled")
    except ChatappError as error:
        yield Finished("error", error=str(error))


def _read_ahead(engine: Engine, ahead: ReadAhead, inbox: Inbox) -> Iterator[Prepared]:
    """Gives way as soon as another command is waiting."""
    if not inbox.is_empty:
        return
    with suppress(StoppedError):
        for prepared in engine.prepare(ahead):
            if prepared:
                yield prepared
            if not inbox.is_empty:
                return


def main() -> None:
    # Whatever a library prints must not get among the events.
    events = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def received(kind: Any) -> Iterator[Any]:
        try:
            yield from wire.read(sys.stdin.buffer, kind)
        except Exception as error:
            wire.write(events, Failed(explain(error)))

    try:
        if spec := next(received(EngineSpec), None):
            inbox = Inbox(received(Command))
            start_renderer()
            engine = open_engine(spec, inbox.stop)
            wire.write(events, engine.loaded)
            for event in serve(engine, inbox):
                wire.write(events, event)
    except StoppedError:
        pass  # The parent went away while the model was loading.
    except Exception as error:
        wire.write(events, Failed(explain(error)))
    stop_renderer()
    # Unloading gigabytes in order would only keep the parent waiting.
    os._exit(0)


if __name__ == "__main__":
    main()
