"""Widgets that draw rows themselves. Nothing is parsed as markup, and only the rows that changed are painted."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from chatapp.errors import explain
from chatapp.safetext import one_line
from chatapp.ui.host import host
from chatapp.ui.recovery import Recovers
from chatapp.ui.text.rows import Row, wrapped
from chatapp.ui.themes import Theme

WHEEL_ROWS = 3


def key(keys: str, action: str, description: str = "", display: str | None = None) -> Binding:
    """A priority binding. Those run in the order of the keys, while later typing can overtake an ordinary one."""
    return Binding(keys, action, description, key_display=display, priority=True)


def theme_of(widget: Widget) -> Theme:
    return host(widget).colours


class Canvas(Recovers, Widget):
    ALLOW_SELECT = False

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.rows: Sequence[Row] = []
        self._width = 0
        self._fault = ""

    @property
    def colours(self) -> Theme:
        return theme_of(self)

    def draw(self, width: int, height: int) -> Sequence[Row]:
        """Return the rows that are in view."""
        raise NotImplementedError

    def redraw(self) -> None:
        width, height = self.size
        if not width or not height:
            return
        before, self.rows = self.rows, self._drawn(width, height)[:height]
        self._width = width
        changed = [y for y, (old, new) in enumerate(zip_longest(before, self.rows)) if old != new]
        if changed:
            self.refresh(*(Region(0, y, width, 1) for y in changed))

    def _drawn(self, width: int, height: int) -> Sequence[Row]:
        """A fault takes the place of this panel alone. It is logged once, however many frames it lasts."""
        try:
            rows, self._fault = self.draw(width, height), ""
        except Exception as error:
            self._fault = self._fault or one_line(explain(error))
            return wrapped([Segment(self._fault, self.colours.palette.error)], width)
        return rows

    def render_line(self, y: int) -> Strip:
        row = self.rows[y] if y < len(self.rows) else ()
        base = self.colours.plain
        segments = [Segment(text, base + style) for text, style, _ in row]
        return Strip(Segment.adjust_line_length(segments, self._width, base), self._width)

    def on_resize(self) -> None:
        self.redraw()

    def on_show(self) -> None:
        self.redraw()

    def on_focus(self) -> None:
        self.call_later(self.redraw)

    def on_blur(self) -> None:
        self.call_later(self.redraw)

    def scroll_rows(self, count: int) -> None:
        """A widget that scrolls overrides this."""

    def action_scroll_rows(self, count: int) -> None:
        self.scroll_rows(count)

    def action_scroll_pages(self, count: int) -> None:
        self.scroll_rows(count * max(1, self.size.height - 2))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.scroll_rows(-WHEEL_ROWS)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.scroll_rows(WHEEL_ROWS)


class Label(Canvas):
    """Draws the rows that a function returns for this widget's width."""

    def __init__(self, rows: Callable[[int], Sequence[Row]], id: str | None = None) -> None:
        super().__init__(id)
        self._rows_for = rows

    def draw(self, width: int, height: int) -> Sequence[Row]:
        return self._rows_for(width)


class Page(Canvas, can_focus=True):
    """Scrolls through rows, which are made again only when the subject, the width or the theme changes."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("up", "scroll_rows(-1)"),
        key("down", "scroll_rows(1)"),
        key("pageup", "scroll_pages(-1)"),
        key("pagedown", "scroll_pages(1)"),
        key("home", "scroll_rows(-1000000)"),
        key("end", "scroll_rows(1000000)"),
    ]

    def __init__(self, id: str | None = None, *, from_end: bool = False) -> None:
        super().__init__(id)
        self._from_end = from_end
        self._subject: object = None
        self._rows_for: Callable[[int], Sequence[Row]] = lambda _: []
        self._made_for: object = None
        self._all: Sequence[Row] = []
        self._top: int | None = None

    def show(self, subject: object, rows: Callable[[int], Sequence[Row]]) -> None:
        if subject != self._subject:
            self._subject, self._made_for, self._top = subject, None, None
        self._rows_for = rows
        self.redraw()

    def draw(self, width: int, height: int) -> Sequence[Row]:
        if self._made_for != (width, self.colours):
            self._made_for, self._all = (width, self.colours), self._rows_for(width)
        last = max(0, len(self._all) - height)
        self._top = (last if self._from_end else 0) if self._top is None else max(0, min(self._top, last))
        return self._all[self._top : self._top + height]

    def scroll_rows(self, count: int) -> None:
        self._top = (self._top or 0) + count
        self.redraw()
