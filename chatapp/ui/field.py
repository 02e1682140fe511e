"""A text field that keeps its text exactly, and shows control characters as symbols."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.expand_tabs import expand_text_tabs_from_widths
from textual.geometry import Offset
from textual.strip import Strip
from textual.widgets import TextArea
from textual.widgets.text_area import Selection

from chatapp.safetext import visible, well_formed
from chatapp.ui.canvas import key, theme_of
from chatapp.ui.recovery import Recovers
from chatapp.ui.text.rows import row_of

# TextArea would turn each of these into a newline, so inside it they are swapped for private-use characters.
_LINE_BREAKS = "\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_STAND_INS = "".join(chr(0x10FFF0 + index) for index in range(len(_LINE_BREAKS)))
_INWARD, _OUTWARD = str.maketrans(_LINE_BREAKS, _STAND_INS), str.maketrans(_STAND_INS, _LINE_BREAKS)
_SHOWN = str.maketrans(_STAND_INS, "␍␋␌␜␝␞␤␤␤")
_CURSOR = Style(reverse=True)
_HAS_STAND_IN = re.compile(f"[{_STAND_INS}]")


class Field(Recovers, TextArea, inherit_bindings=False):
    """Calls `on_edit` during each edit. TextArea's own message comes later, when the value may be stale."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *(replace(binding, priority=True, description="") for binding in Binding.make_bindings(TextArea.BINDINGS)),
        key("enter", "submit"),
        key("ctrl+j,shift+enter,alt+enter", "new_line"),
    ]

    def __init__(
        self,
        id: str | None = None,
        *,
        placeholder: str = "",
        one_line: bool = False,
        on_edit: Callable[[], None] = lambda: None,
        on_submit: Callable[[], None] | None = None,
    ) -> None:
        self._on_edit: Callable[[], None] = lambda: None
        super().__init__(id=id, placeholder=placeholder, compact=True, highlight_cursor_line=False)
        self._one_line = one_line
        self._is_streamed = False
        self._on_edit, self._on_submit = on_edit, on_submit
        # A blinking cursor would keep an idle app painting.
        self.cursor_blink = self.match_cursor_bracket = False

    @property
    def value(self) -> str:
        return _outward(self.text)

    @value.setter
    def value(self, text: str) -> None:
        """Replace the text, as one step for Undo. Text that only grew is appended, which costs less.

        All that streams in while the field is read-only is one step for Undo.
        """
        old, new = self.text, text.translate(_INWARD)
        if new != old:
            grew = new.startswith(old)
            self.history.checkpoint()
            self.replace(new[len(old) :] if grew else new, self.document.end if grew else (0, 0), self.document.end)
            self.history.checkpoint()
            self.move_cursor(self.document.end)
            steps = self.history._undo_stack
            if self._is_streamed and len(steps) > 1:
                steps[-2].extend(steps.pop())
            self._is_streamed = self.read_only

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """TextArea would undo and redo even while it is read-only."""
        return not (self.read_only and action in ("undo", "redo"))

    def scroll_cursor_visible(self, center: bool = False, animate: bool = False) -> Offset:
        """Undo and Redo call this before they move the cursor, which may then be on a line that is gone."""
        if self.clamp_visitable(self.cursor_location) != self.cursor_location:
            return Offset(0, 0)
        return super().scroll_cursor_visible(center, animate)

    def watch_read_only(self) -> None:
        self._is_streamed = False

    @property
    def before_cursor(self) -> str:
        return self.value[: self.cursor_offset]

    @property
    def cursor_offset(self) -> int:
        row, column = self.cursor_location
        return sum(map(len, self.document.lines[:row])) + row + column

    def select_span(self, start: int, end: int) -> None:
        def location(offset: int) -> tuple[int, int]:
            return text.count("\n", 0, offset), offset - text.rfind("\n", 0, offset) - 1

        text = self.text
        self.selection = Selection(location(start), location(end))

    def take(self, text: str) -> None:
        """Insert what was typed or pasted. Terminals paste line ends as CR."""
        text = re.sub("\r\n?", "\n", well_formed(text))
        if not self.read_only:
            text = text.replace("\n", " ") if self._one_line else text
            edit = self.replace(text.translate(_INWARD), *self.selection, maintain_selection_offset=False)
            self.move_cursor(edit.end_location)

    def render_line(self, y: int) -> Strip:
        """Replaces TextArea's method, which lets ESC through and lays a paragraph out again for each of its rows."""
        if self.document.end == (0, 0):
            return super().render_line(y)
        style, y = theme_of(self).plain, y + self.scroll_offset.y
        if y >= len(self.wrapped_document._offset_to_line_info):
            return Strip.blank(self.size.width, style)
        index, section = self.wrapped_document._offset_to_line_info[y]
        line, breaks = self.document.get_line(index), self.wrapped_document.get_offsets(index)
        start, end = breaks[section - 1] if section else 0, breaks[section] if section < len(breaks) else len(line) + 1
        # The line's end counts as a character, which the cursor can be on.
        text = visible((line[start:end] + " ")[: end - start].translate(_SHOWN))
        first, last = sorted(self.selection)
        marks = [(first, last, theme_of(self).selection)]
        if self.has_focus:
            marks.append((self.cursor_location, (self.cursor_location[0], self.cursor_location[1] + 1), _CURSOR))
        row = Text(text, style)
        for (top, left), (bottom, right), mark in marks:
            if top <= index <= bottom:
                row.stylize(
                    mark,
                    max(0, left - start) if top == index else 0,
                    max(0, right - start) if bottom == index else None,
                )
        if "\t" in text:
            widths = self.wrapped_document.get_tab_widths(index)[line.count("\t", 0, start) :]
            row = expand_text_tabs_from_widths(row, widths)
        return Strip(row_of(row)).adjust_cell_length(self.size.width, style)

    def update_suggestion(self) -> None:
        """TextArea calls this hook after every edit, undo and redo."""
        self._on_edit()

    def action_new_line(self) -> None:
        self.take("" if self._one_line else "\n")

    def action_submit(self) -> None:
        if self._on_submit:
            self._on_submit()
        else:
            self.action_new_line()


def _outward(text: str) -> str:
    return text.translate(_OUTWARD) if not text.isascii() and _HAS_STAND_IN.search(text) else text
