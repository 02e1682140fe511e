"""The worker process: owns the weights, reads pickled commands on standard input and writes pickled events."""

import os
import pickle
import queue
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from chatapp.engine.events import Event, Failed
from chatapp.engine.requests import Command, EngineSpec, Forget, ReadAhead, Request, Score, Stop
from chatapp.errors import explain
from chatapp.llamacpp.stop import StopFlag
from chatapp.prompts.sandbox import start_renderer, stop_renderer
lazy from chatapp.engine.local.backend import LocalBackend
lazy from chatapp.engine.pipeline.backend import Backend
lazy from chatapp.engine.pipeline.preparing import prepare
lazy from chatapp.engine.pipeline.replying import reply
lazy from chatapp.engine.pipeline.scoring import score
lazy from chatapp.engine.remote.llama_server import ServerBackend
lazy from chatapp.llamacpp.stop import StoppedError

# How long the last snapshot may take once the parent has gone.
EXIT_SECONDS = 10


class Inbox:
    """Reads commands on a thread of its own, so that Stop and the parent's exit are seen during an evaluation.

    A Stop is for the requests sent before it. It interrupts what delays them too, but not the model's loading.
    """

    def __init__(self, source: IO[bytes]) -> None:
        self.commands: queue.SimpleQueue[Command | None] = queue.SimpleQueue()
        self.stop = StopFlag()
        self._asked = self._stopped = self._answered = 0  # counts of requests
        self._is_loaded = self._is_closed = False
        self._lock = threading.Lock()
        threading.Thread(target=self._listen, args=(source,), daemon=True).start()

    def loaded(self) -> None:
        self._is_loaded = True
        self._update_flag()

    def answered(self) -> None:
        self._answered += 1
        self._update_flag()

    def _update_flag(self) -> None:
        with self._lock:
            if self._is_closed or (self._is_loaded and self._answered < self._stopped):
                self.stop.set()
            else:
                self.stop.clear()

    def _listen(self, source: IO[bytes]) -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                command = pickle.load(source)
                self._asked += isinstance(command, (Request, Score))
                if isinstance(command, Stop):
                    self._stopped = self._asked
                    self._update_flag()
                else:
                    self.commands.put(command)
        self._is_closed = True
        self._update_flag()
        self.commands.put(None)
        time.sleep(EXIT_SECONDS)
        os._exit(0)


def open_backend(spec: EngineSpec, stop: StopFlag) -> Backend:
    if spec.model:
        return LocalBackend(spec.model, spec, stop)
    return ServerBackend(spec, stop)


def serve(backend: Backend, inbox: Inbox) -> Iterator[Event]:
    local = backend if isinstance(backend, LocalBackend) else None
    while (command := inbox.commands.get()) is not None:
        if isinstance(command, (Request, Score)):
            yield from reply(backend, command) if isinstance(command, Request) else score(backend, command.request)
            inbox.answered()
        elif isinstance(command, Forget) and local:
            local.forget(command.chat)
        elif isinstance(command, ReadAhead) and inbox.commands.empty():
            if local and local.chat != command.request.chat:
                local.save_snapshot(leaving=True)
            with suppress(StoppedError):
                for prepared in prepare(backend, command):
                    if prepared:
                        yield prepared
                    if not inbox.commands.empty():
                        break
        if local and inbox.commands.empty():
            local.save_snapshot(leaving=False)
    if local:
        local.save_snapshot(leaving=True)


def main() -> None:
    # Whatever a library prints must not get among the events.
    events = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    spec = pickle.load(sys.stdin.buffer)
    inbox = Inbox(sys.stdin.buffer)

    def send(event: Event) -> None:
        # With the parent gone, go on to the last snapshot.
        with suppress(OSError):
            pickle.dump(event, events)
            events.flush()

    try:
        start_renderer()
        backend = open_backend(spec, inbox.stop)
        inbox.loaded()
        send(backend.loaded)
        for event in serve(backend, inbox):
            send(event)
    except Exception as error:
        send(Failed(explain(error)))
    stop_renderer()
    # Unloading gigabytes in order would only keep the parent waiting.
    os._exit(0)


if __name__ == "__main__":
    main()
