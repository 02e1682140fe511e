"""Shows that a long step is moving: one line that is redrawn on a terminal, and a line for each tenth elsewhere."""

import os
import re
import shutil
import time
from typing import TextIO

_NINJA = re.compile(r"\s*\[(\d+)/([1-9]\d*)\] ")
_MAKE = re.compile(r"\s*\[ *(\d+)%\] ")


def percent_in(line: str) -> int | None:
    """Ninja's "[16/64] c++ …" and Make's "[ 25%] Building …" both give 25."""
    if match := _NINJA.match(line):
        return 100 * int(match[1]) // int(match[2])
    if match := _MAKE.match(line):
        return int(match[1])
    return None


class Progress:
    def __init__(self, title: str, output: TextIO) -> None:
        self._title = title
        self._output = output
        self._redraws = output.isatty() and os.environ.get("TERM") != "dumb"
        self._started = time.monotonic()
        self._percent = 0
        self._show()

    def read(self, line: str) -> None:
        """Takes a line of the step's output. Parallel jobs report out of order, so the figure only rises."""
        before = self._percent
        self._percent = max(before, percent_in(line) or 0)
        if self._percent // 10 > before // 10:
            self._show()

    def tick(self) -> None:
        if self._redraws:
            self._show()

    def close(self) -> None:
        if self._redraws:
            self._show()
            print(file=self._output, flush=True)

    def _show(self) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        figures = (f" {self._percent}%" if self._percent else "") + f" ({minutes}:{seconds:02})"
        if self._redraws:
            # A line that wraps could not be redrawn.
            room = max(0, shutil.get_terminal_size().columns - len(figures) - 1)
            print(f"\r{self._title[:room]}{figures}\x1b[K", end="", file=self._output, flush=True)
        else:
            print(self._title + (figures if self._percent else ""), file=self._output, flush=True)
