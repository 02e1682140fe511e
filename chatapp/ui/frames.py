"""Paces painting. An idle app draws no frames at all."""

import asyncio
import time
from collections.abc import Callable

from textual.message_pump import MessagePump

# Each frame takes a core from the model, whose threads all wait for the slowest.
FRAME_SECONDS = 1 / 15


class Frames:
    def __init__(self, owner: MessagePump, draw: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._owner, self._draw = owner, draw
        self._last = 0.0
        self._is_wanted = False
        self._timer: asyncio.TimerHandle | None = None

    def request(self, urgent: bool = False) -> None:
        """Ask for a frame, from any thread. An urgent one is drawn at once, and any other when it is due."""
        if (urgent or not self._is_wanted) and not self._loop.is_closed():
            self._is_wanted = True
            self._loop.call_soon_threadsafe(self.schedule, 0 if urgent else FRAME_SECONDS)

    def schedule(self, after_last: float) -> None:
        if self._timer:
            self._timer.cancel()
        delay = self._last + after_last - time.monotonic()
        self._timer = self._loop.call_later(delay, self._owner.call_later, self._frame)

    def _frame(self) -> None:
        self._is_wanted, self._last = False, time.monotonic()
        self._draw()
