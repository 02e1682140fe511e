"""Prints a reply as it grows."""

import sys

from chatapp.chat.tree import RAW
from chatapp.cli.output import notice, write
from chatapp.engine.events import Event, Finished, Generated, Started
from chatapp.prompts import split_thinking
from chatapp.session.turn import Turn
from chatapp.views.wording import left_out


class ReplyPrinter:
    """Prints the answer without the thinking, unless the text is raw or the user's reply start opens the thinking."""

    def __init__(self, turn: Turn) -> None:
        self._verbatim = turn.role == RAW or split_thinking(turn.start).thought is not None
        self._text = ""
        self._is_answering = False
        self._is_thinking = False
        self._last = ""

    def __call__(self, event: Event) -> None:
        if isinstance(event, Started) and event.usage.dropped_turns:
            notice(f"{left_out(event.usage.dropped_turns)}.")
        if isinstance(event, (Started, Generated, Finished)):
            new = self._shown(event.text, final=isinstance(event, Finished))
            write(new)
            self._last = new or self._last

    def end_line(self) -> None:
        if self._last and not self._last.endswith("\n"):
            write("\n")
        if self._is_thinking:
            notice("The reply ended while the model was still thinking, so there is no answer.")

    def _shown(self, new: str, final: bool) -> str:
        if self._verbatim or self._is_answering:
            return new
        self._text += new
        thinking = split_thinking(self._text, final)
        if thinking.open and not self._is_thinking and sys.stderr.isatty():
            notice("Thinking…")
        self._is_thinking, self._is_answering = thinking.open, bool(thinking.answer)
        return thinking.answer
