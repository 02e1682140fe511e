"""What the REPL needs of its input, and how it reads that from a pipe."""

import io
import sys
from collections.abc import Callable
from typing import Protocol

from chatapp import limits
from chatapp.inputs import read_stream
from chatapp.session.commands import as_message, split_command
from chatapp.session.manager import Session

_QUOTES = '"""'


class Lines(Protocol):
    def read(self) -> tuple[str, str] | None:
        """The next message to send and command to run, one of them empty. None at the end of input."""

    def answer(self, question: str, suggestion: str = "") -> str | None:
        """Read a line that a command asks for."""

    def refused(self) -> None:
        """Called when the last message was refused, and went back to the draft."""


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

    def read(self) -> tuple[str, str] | None:
        """A message follows whatever is in the draft, such as a file from `/read`."""
        if (first := self.answer("")) is None:
            return None
        line = whole_message(first, lambda: self.answer(""))
        if split_command(line)[1] == line != "":
            return "", line
        return self._session.draft.text + (as_message(line) if line.strip() else ""), ""

    def answer(self, question: str, suggestion: str = "") -> str | None:
        data = sys.stdin.buffer.readline(limits.TEXT_FILE_BYTES + 1)
        self._count += 1
        name = f"Line {self._count} of standard input"
        return read_stream(io.BytesIO(data), name).rstrip("\r\n") if data else None

    def refused(self) -> None:
        """Drop it: a pipe cannot shorten it, and it would be put before every later line."""
        self._session.draft.text = self._session.draft.reply_start = ""
