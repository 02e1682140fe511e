"""Corrects how Textual reads the terminal."""

import codecs
from collections.abc import Iterable
from functools import partial

from textual import events
from textual._xterm_parser import BRACKETED_PASTE_END, BRACKETED_PASTE_START, XTermParser
from textual.message import Message as Posted


class PasteParser(XTermParser):
    """Keeps a paste whole. Textual's parser turns what follows an ESC in it into keys, even into Enter."""

    _pasted: list[str] | None = None
    _tail = ""  # the end of the last read, in which a marker may have begun

    def feed(self, data: str) -> Iterable[Posted]:
        if not data:
            yield from super().feed(data)
        while data:
            marker = BRACKETED_PASTE_START if self._pasted is None else BRACKETED_PASTE_END
            before, found, data = (self._tail + data).partition(marker)
            new = (before + found)[len(self._tail) :]
            self._tail = "" if found else before[-len(marker) :]
            if self._pasted is None:
                yield from super().feed(new)
                self._pasted = [] if found else None
            elif found:
                list(super().feed(marker))  # Textual's parser saw the paste begin, and gives an empty one here.
                yield events.Paste("".join([*self._pasted, new]).removesuffix(marker).replace("\0", ""))
                self._pasted = None
            else:
                self._pasted.append(new)


def correct_input(driver_module: object) -> None:
    """Make Textual's driver use `PasteParser`, and replace bytes that are not UTF-8, which would end the app."""
    lenient = partial(codecs.getincrementaldecoder("utf-8"), "replace")
    vars(driver_module).update(XTermParser=PasteParser, getincrementaldecoder=lambda _: lenient)
