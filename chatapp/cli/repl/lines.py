"""The REPL's input, and its plain form from a pipe."""

import io
import sys
from collections.abc import Callable
from typing import Protocol

from chatapp import limits
from chatapp.inputs import read_stream
from chatapp.session.manager import Session

_QUOTES = '"""'


class Lines(Protocol):
    def read(self) -> str | None:
        """The next message or command, or None at the end of input."""

    def answer(self, question: str, suggestion: str = "") -> str | None:
        """A line that a command asks for."""

    def refused(self) -> None:
        """The last message went back to the draft."""


def whole_message(first: str, read_more: Callable[[], str | None]) -> str:
    """Joins lines between triple quotes, as ollama does."""
    if not first.startswith(_QUOTES) or _QUOTES in first[len(_QUOTES) :].removesuffix(_QUOTES):
        return first
    lines = [first.removeprefix(_QUOTES)]
    while not lines[-1].endswith(_QUOTES) and (line := read_more()) is not None:
        lines.append(line)
    return "\n".join(lines).removesuffix(_QUOTES).strip("\n")


class PipedLines:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._count = 0

    def read(self) -> str | None:
        first = self.answer("")
        return None if first is None else whole_message(first, lambda: self.answer(""))

    def answer(self, question: str, suggestion: str = "") -> str | None:
        data = sys.stdin.buffer.readline(limits.TEXT_FILE_BYTES + 1)
        self._count += 1
        name = f"Line {self._count} of standard input"
        return read_stream(io.BytesIO(data), name).rstrip("\r\n") if data else None

    def refused(self) -> None:
        """Nobody can shorten it here, and it would be put before every later line."""
        self._session.draft = self._session.reply_start = ""
