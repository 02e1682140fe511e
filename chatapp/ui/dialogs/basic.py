"""Dialogs: a list that narrows as you type, a question, and a page to read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical, VerticalGroup
from textual.content import Content
from textual.screen import ModalScreen

from chatapp.errors import ChatappError
from chatapp.safetext import one_line
from chatapp.ui.canvas import Canvas, Label, Page, key, theme_of
from chatapp.ui.field import Field
from chatapp.ui.recovery import Overlay
from chatapp.ui.text.rows import Row, hanging_lines, padded, spread, styled, wrapped
from chatapp.views.palette import Palette


@dataclass(frozen=True)
class Choice:
    title: str
    value: Any
    note: str = ""
    detail: str = ""  # a second row


def narrowed(choices: Sequence[Choice], query: str) -> list[Choice]:
    """The choices that hold every word, with matches in the title first."""
    words = query.casefold().split()
    found = [each for each in choices if all(word in f"{each.title} {each.note}".casefold() for word in words)]
    return sorted(found, key=lambda each: not all(word in each.title.casefold() for word in words))


class Dialog(Overlay, ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [key("escape,ctrl+c", "close")]

    def on_click(self, event: events.Click) -> None:
        if not self.query_one(".dialog").region.contains_point(event.screen_offset):
            self.action_close()


class ChoiceList(Canvas):
    def __init__(self, on_choose: Callable[[], None]) -> None:
        super().__init__()
        self.choices: Sequence[Choice] = ()
        self.index = 0
        self.note = ""
        self._on_choose = on_choose
        self._top = 0

    @property
    def _step(self) -> int:
        return 2 if any(choice.detail for choice in self.choices) else 1

    def scroll_rows(self, count: int) -> None:
        self.index = max(0, min(self.index + count, len(self.choices) - 1))
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        if (cell := event.get_content_offset(self)) and (index := self._top + cell.y // self._step) < len(self.choices):
            self.index = index
            self._on_choose()

    def draw(self, width: int, height: int) -> Sequence[Row]:
        theme, step = self.colours, self._step
        if not self.choices:
            return wrapped([Segment(one_line(self.note), theme.palette.muted)], width)
        count = max(1, height // step)
        self._top = max(0, min(max(self._top, self.index - count + 1), self.index))
        rows = []
        for index, choice in enumerate(self.choices[self._top : self._top + count], self._top):
            is_current = index == self.index
            title = Segment(
                f"{'▌' if is_current else ' '} {one_line(choice.title)}", theme.palette.accent if is_current else None
            )
            note = Segment(f" {one_line(choice.note)[: width * 2 // 3]} ", theme.palette.muted)
            detail = padded([Segment(f"  {one_line(choice.detail)}", theme.palette.muted)], width)
            rows += [
                styled(row, theme.raised) if is_current else row
                for row in (spread([title], [note], width), detail)[:step]
            ]
        return rows


class Picker(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("up", "move(-1)"),
        key("down", "move(1)"),
        key("pageup", "move(-10)"),
        key("pagedown", "move(10)"),
    ]

    def __init__(
        self,
        title: str,
        choices_for: Callable[[str], Sequence[Choice]],
        on_choose: Callable[[Choice], None],
        *,
        query: str = "",
        hint: str = "enter choose · esc close",
    ) -> None:
        super().__init__()
        self.field = Field(one_line=True, placeholder="Type to search", on_edit=self.search, on_submit=self._choose)
        self.list = ChoiceList(self._choose)
        self._box = Vertical(self.field, self.list, classes="dialog")
        self._box.border_title, self._box.border_subtitle = title, hint
        self._choices_for, self._on_choose, self._query = choices_for, on_choose, query

    def compose(self) -> ComposeResult:
        yield self._box

    def on_mount(self) -> None:
        self.set_focus(self.field)
        self.field.value = self._query

    def on_screen_resume(self) -> None:
        """This also runs after a dialog on top of this one has renamed or deleted a choice."""
        self.search()

    @property
    def current(self) -> Choice | None:
        return self.list.choices[self.list.index] if self.list.choices else None

    def search(self) -> None:
        self.list.index, self.list.note = 0, "Nothing matches." if self.field.value else "There is nothing here yet."
        try:
            self.list.choices = self._choices_for(self.field.value)
        except ChatappError as error:
            self.list.choices, self.list.note = (), str(error)
        self.list.redraw()

    def action_move(self, count: int) -> None:
        self.list.scroll_rows(count)

    def _choose(self) -> None:
        if choice := self.current:
            self.action_close(lambda: self._on_choose(choice))


class Question(Dialog):
    """Asks for one line."""

    def __init__(self, title: str, text: str, on_answer: Callable[[str], None], *, placeholder: str = "") -> None:
        super().__init__()
        self._field = Field(one_line=True, placeholder=placeholder, on_submit=self._answer)
        self._box = VerticalGroup(self._field, classes="dialog small")
        self._box.border_title, self._box.border_subtitle = Content(title), "enter accept · esc cancel"
        self._text, self._on_answer = text, on_answer

    def compose(self) -> ComposeResult:
        yield self._box

    def on_mount(self) -> None:
        self.set_focus(self._field)
        self._field.value = self._text
        self._field.select_all()

    def _answer(self) -> None:
        self.action_close(lambda: self._on_answer(self._field.value))


class Confirmation(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [key("y,Y", "confirm"), key("n,N", "close")]

    def __init__(self, question: str, on_yes: Callable[[], None]) -> None:
        super().__init__()
        self._question, self._on_yes = question, on_yes

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="dialog small") as box:
            box.border_subtitle = "y yes · n no"
            yield Label(lambda width: wrapped([Segment(one_line(self._question))], width), "question")

    def action_confirm(self) -> None:
        self.action_close(self._on_yes)


class Reader(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [key("q,enter,f1", "close")]

    def __init__(self, title: str, lines: Callable[[Palette], list[Text]]) -> None:
        super().__init__()
        self._page = Page()
        self._title, self._lines = title, lines

    def compose(self) -> ComposeResult:
        self._page.add_class("dialog")
        self._page.border_title, self._page.border_subtitle = self._title, "↑↓ scroll · esc close"
        yield self._page

    def on_mount(self) -> None:
        self.set_focus(self._page)
        self._page.show(self, lambda width: hanging_lines(self._lines(theme_of(self).palette), width))
