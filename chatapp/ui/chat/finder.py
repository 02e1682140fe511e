"""Find in this chat."""

import re
from typing import ClassVar

from textual.binding import BindingType

from chatapp.chat.tree import Message
from chatapp.ui.canvas import key
from chatapp.ui.chat.transcript import Transcript
from chatapp.ui.field import Field


class Finder(Field):
    BINDINGS: ClassVar[list[BindingType]] = [key("enter,up", "step(-1)"), key("down,shift+enter", "step(1)")]

    def __init__(self, transcript: Transcript, draft: Field) -> None:
        super().__init__("find", one_line=True, on_edit=self._search)
        self.display = False
        self.border_title = "Find in this chat"
        self._transcript, self._draft = transcript, draft
        self._matches: list[tuple[Message | None, int]] = []  # a message and an offset; no message means the raw text
        self._position = 0

    def open(self, query: str | None = None, at: Message | None = None) -> None:
        self.display = True
        self.screen.set_focus(self)
        self.value = self.value if query is None else query
        self.select_all()
        self._search(at)

    def close(self) -> None:
        self.display = False
        self._transcript.pattern = None
        # A match left selected would be replaced by the next key.
        self._draft.move_cursor(self._draft.cursor_location)
        self._transcript.redraw()

    def action_step(self, step: int) -> None:
        self._position += step
        self._show()

    def _search(self, at: Message | None = None) -> None:
        transcript = self._transcript
        pattern = transcript.pattern = re.compile(re.escape(self.value), re.IGNORECASE) if self.value else None
        texts: list[tuple[Message | None, str]] = [(message, message.content) for message in transcript.messages]
        if not transcript.display:
            texts = [(None, self._draft.value)]
        self._matches = [(m, found.start()) for m, text in texts if pattern for found in pattern.finditer(text)]
        self._position = next((index for index, (message, _) in enumerate(self._matches) if at and message is at), -1)
        self._show()

    def _show(self) -> None:
        transcript = self._transcript
        self.border_subtitle = "no match" if self.value else ""
        if self._matches:
            self._position %= len(self._matches)
            message, offset = self._matches[self._position]
            self.border_subtitle = f"{self._position + 1:,} of {len(self._matches):,}"
            if message is None:
                self._draft.select_span(offset, offset + len(self.value))
            elif message in transcript.messages:
                transcript.shows_thinking |= offset < len(message.content) - len(message.answer)
                transcript.select(message)
                transcript.reveal(message, offset)
        transcript.redraw()
