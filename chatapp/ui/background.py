"""Runs slow work off the screen's thread."""

import queue
import threading
from collections.abc import Callable
from typing import Any

from textual.message_pump import MessagePump

from chatapp.errors import explain


class LatestJob:
    """Runs jobs on a thread, and skips a job if a newer one is waiting. Results come back on the owner's thread."""

    def __init__(self, owner: MessagePump, on_error: Callable[[str], None]) -> None:
        self._owner = owner
        self._on_error = on_error
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Callable[[Any], None]] | None] = queue.SimpleQueue()
        threading.Thread(target=self._work, daemon=True).start()

    def submit[Result](self, work: Callable[[], Result], done: Callable[[Result], None]) -> None:
        self._jobs.put((work, done))

    def close(self) -> None:
        self._jobs.put(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            if not self._jobs.empty():
                continue
            work, done = job
            try:
                self._owner.call_later(done, work())
            except Exception as error:
                self._owner.call_later(self._on_error, explain(error))
