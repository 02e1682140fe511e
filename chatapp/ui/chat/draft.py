"""The field of the message being typed, with its history and command completion."""

from collections.abc import Callable
from typing import ClassVar

from textual.binding import BindingType

from chatapp.prefixes import common_length
from chatapp.session.commands import completions
from chatapp.session.manager import Session
from chatapp.ui.canvas import key
from chatapp.ui.field import Field


class DraftField(Field):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "submit", "Send; during a reply, send when it ends"),
        key("ctrl+j,shift+enter,alt+enter", "new_line", "New line", "^j, shift+enter"),
        key("up", "recall(1)", "Earlier and later messages of yours", "↑ ↓"),
        key("down", "recall(-1)"),
        key("tab", "complete", "Complete a /command, or move on"),
    ]

    def __init__(
        self,
        session: Session,
        on_edit: Callable[[], None],
        on_recall: Callable[[], None],
        on_submit: Callable[[], None],
    ) -> None:
        super().__init__("draft", on_edit=on_edit, on_submit=on_submit)
        self._session, self._on_recall = session, on_recall

    def action_recall(self, step: int) -> None:
        cursor, navigator, draft = self.cursor_location, self.navigator, self._session.draft
        is_untouched = bool(draft.recalled) and draft.text == draft.recalled and self.cursor_at_end_of_text
        is_at_edge = navigator.is_first_wrapped_line(cursor) if step > 0 else navigator.is_last_wrapped_line(cursor)
        if not self._session.mode.has_transcript or not (is_at_edge or is_untouched):
            (self.action_cursor_up if step > 0 else self.action_cursor_down)()
            return
        lines = ["", *self._session.chats.history()]
        position = lines.index(draft.recalled) + step if draft.recalled in lines else 0
        draft.recall(lines[max(0, min(position, len(lines) - 1))])
        self.value = draft.text
        self._on_recall()

    def action_complete(self) -> None:
        before, line = self.value[: (start := self.value.rfind("\n") + 1)], self.value[start:]
        found = completions(self._session, self.value)
        if not found:
            self.screen.focus_next()
            return
        common = min(found)[: common_length(min(found), max(found))]
        self.value = before + (found[0] + " " if len(found) == 1 else common if len(common) > len(line) else found[0])
