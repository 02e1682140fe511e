"""Reads commands on a thread of its own, so that Stop and the parent's exit are seen during an evaluation."""

import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from chatapp.engine.requests import Command, Forget, ReadAhead, Request, Score, Stop
from chatapp.llamacpp.stop import StopFlag

# How long the last snapshot may take once the parent has gone.
EXIT_SECONDS = 10


@dataclass
class Job:
    command: Request | ReadAhead | Score | Forget
    is_stopped: bool = False

    @property
    def request_id(self) -> int:
        request = self.command.request if isinstance(self.command, (ReadAhead, Score)) else self.command
        return request.id if isinstance(request, Request) else -1


class Inbox:
    """Gives the jobs in order. `stop` is set while a stopped job runs, and for good once the parent has gone."""

    def __init__(self, commands: Iterator[Command]) -> None:
        self.stop = StopFlag()
        self._waiting: deque[Job] = deque()
        self._running: list[Job] = []
        self._is_closed = False
        self._changed = threading.Condition()
        threading.Thread(target=self._listen, args=(commands,), daemon=True).start()

    @property
    def is_empty(self) -> bool:
        return not (self._waiting or self._is_closed)

    def __iter__(self) -> Iterator[Job]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: not self.is_empty)
                if not self._waiting:
                    return
                self._running = [self._waiting.popleft()]
                self._update_flag()
            yield self._running[0]
            self._running = []

    def _update_flag(self) -> None:
        if self._is_closed or any(job.is_stopped for job in self._running):
            self.stop.set()
        else:
            self.stop.clear()

    def _stop(self, request_id: int) -> None:
        named = [job for job in (*self._running, *self._waiting) if job.request_id == request_id]
        # A read-ahead would only delay the answer to the Stop, and it is out of date already.
        delaying = [job for job in self._running if named and isinstance(job.command, ReadAhead)]
        for job in named + delaying:
            job.is_stopped = True

    def _listen(self, commands: Iterator[Command]) -> None:
        for command in commands:
            with self._changed:
                if isinstance(command, Stop):
                    self._stop(command.request)
                else:
                    self._waiting.append(Job(command))
                self._update_flag()
                self._changed.notify()
        with self._changed:
            self._is_closed = True
            self._update_flag()
            self._changed.notify()
        time.sleep(EXIT_SECONDS)
        os._exit(0)
