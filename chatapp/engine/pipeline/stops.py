"""Turns generated pieces into the reply's text, and ends it at a stop string."""

from collections.abc import Sequence

import pygtrie

from chatapp.tokens import TextStream


class ReplyText:
    """Everything that `push` and `flush` return, joined, is the text up to the first stop string."""

    def __init__(self, stops: Sequence[str]) -> None:
        self.stopped = False
        self._stream = TextStream()
        self._stops = pygtrie.CharTrie.fromkeys(stops, True)
        self._longest = max(map(len, stops), default=0)
        self._held = ""

    def replay(self, piece: bytes) -> str:
        """Decode a piece that the reply already had. Stop strings are not looked for in it."""
        return self._stream.push(piece)

    def push(self, piece: bytes) -> str:
        return self._release(self._stream.push(piece))

    def flush(self) -> str:
        if self.stopped:
            return ""
        return self._release(self._stream.flush(), final=True)

    def _release(self, new: str, final: bool = False) -> str:
        if not self._longest:
            return new
        text = self._held + new
        hold_from = len(text)
        for index in range(len(text)):
            rest = text[index : index + self._longest]
            if self._stops.shortest_prefix(rest):
                self.stopped = True
                return text[:index]
            if not final and self._stops.has_subtrie(rest):
                hold_from = min(hold_from, index)
        self._held = text[hold_from:]
        return text[:hold_from]
