"""The message being typed, with its history and command completion."""

from collections.abc import Callable
from contextlib import suppress
from typing import ClassVar

from textual.binding import BindingType

from chatapp.errors import ChatappError
from chatapp.prefixes import common_length
from chatapp.session.commands import completions
from chatapp.session.manager import Session
from chatapp.ui.canvas import key
from chatapp.ui.field import Field


class Draft(Field):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "submit", "Send; during a reply, send when it ends"),
        key("ctrl+j,shift+enter,alt+enter", "new_line", "New line", "^j, shift+enter"),
        key("up", "recall(1)", "Earlier and later messages of yours", "↑ ↓"),
        key("down", "recall(-1)"),
        key("tab", "complete", "Complete a /command, or move on"),
    ]

    def __init__(self, session: Session, on_edit: Callable[[], None], on_submit: Callable[[], None]) -> None:
        super().__init__("draft", on_edit=on_edit, on_submit=on_submit)
        self._session = session
        self._entered: list[str] = []
        self._recalled: list[str] = []  # the draft itself, then the history, newest first
        self._position = 0

    def remember(self, text: str) -> None:
        """Commands are not in the store, so this session's lines are kept here too."""
        if self._position and self._recalled[0].strip():
            self._entered.insert(0, self._recalled[0])  # the draft that Up had put aside
        self._entered.insert(0, text)
        self._position = 0

    def action_recall(self, step: int) -> None:
        cursor, navigator = self.cursor_location, self.navigator
        is_untouched = bool(self._position) and self.value == self._recalled[self._position]
        is_at_edge = navigator.is_first_wrapped_line(cursor) if step > 0 else navigator.is_last_wrapped_line(cursor)
        if self._session.chat.raw or not (is_at_edge or (is_untouched and self.cursor_at_end_of_text)):
            (self.action_cursor_up if step > 0 else self.action_cursor_down)()
            return
        if not self._position:
            self._recalled = [self.value, *self._history()]
        self._recalled[self._position] = self.value
        self._position = max(0, min(self._position + step, len(self._recalled) - 1))
        self.value = self._recalled[self._position]

    def action_complete(self) -> None:
        found = completions(self._session, self.value)
        if not found:
            self.screen.focus_next()
            return
        common = min(found)[: common_length(min(found), max(found))]
        self.value = found[0] + " " if len(found) == 1 else common if len(common) > len(self.value) else found[0]

    def _history(self) -> list[str]:
        saved: list[str] = []
        with suppress(ChatappError):
            saved = self._session.saver.store.sent_texts()
        return list(dict.fromkeys([*self._entered, *saved]))
