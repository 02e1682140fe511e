"""Shows the chat's messages. Only those in view are laid out, so the scroll position is a message and a row in it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.binding import BindingType
from textual.message import Message as Posted

from chatapp.chat.tree import Message
from chatapp.session.manager import Session
from chatapp.ui.canvas import Canvas, key
from chatapp.ui.chat.activity import Activity
from chatapp.ui.chat.message_view import MessageView, Standing
from chatapp.ui.chat.welcome import welcome_rows
from chatapp.ui.text.rows import Row, highlighted, padded

type Place = tuple[int, int]  # a message's index, and a row of it
_GUTTER = 2
_KEPT_VIEWS = 128
_BRANCH_LABEL_WIDTH = 9


class Transcript(Canvas, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("up", "step(-1)", "Move between messages", "↑ ↓"),
        key("down", "step(1)"),
        key("home", "step(-1000000)"),
        key("end", "step(1000000)"),
        key("e", "screen.steer('edit')", "Edit it, or cut a reply anywhere and go on from there"),
        key("c", "screen.steer('go_on')", "Continue the reply"),
        key("r", "screen.steer('regenerate')", "Write this reply again"),
        key("left_square_bracket", "screen.steer('switch_branch', -1)", "Previous and next branch", "[ ]"),
        key("right_square_bracket", "screen.steer('switch_branch', 1)"),
        key("i,enter", "screen.steer('inspect')", "Inspect its tokens", "i"),
        key("y", "screen.steer('copy')", "Copy it"),
        key("1", "screen.steer('copy', 1)", "Copy that code block", "1 to 9"),
        *(key(str(number), f"screen.steer('copy', {number})") for number in range(2, 10)),
    ]

    @dataclass
    class Selected(Posted):
        """`offset` is where in the message a click fell."""

        offset: int | None = None

    def __init__(self, session: Session) -> None:
        super().__init__("transcript")
        self.messages: list[Message] = []
        self.selected: Message | None = None
        self.shows_thinking = False
        self.pattern: re.Pattern[str] | None = None
        self._session = session
        self._activity = Activity(session)
        self._top: Place | None = None  # None means scrolled to the end
        self._places: list[Place] = []
        self._view_of = lru_cache(_KEPT_VIEWS)(MessageView)

    def reload(self) -> None:
        """Show the session's current branch, keeping the scroll position and the selection where possible."""
        index = self.messages.index(self.selected) if self.selected in self.messages else None
        self.messages = self._session.messages()
        self.selected = (
            self.messages[min(index, len(self.messages) - 1)] if index is not None and self.messages else None
        )
        self.redraw()

    def follow(self) -> None:
        """Scroll to the end, and stay there as the chat grows."""
        self._top = None
        self.reload()

    def select(self, message: Message | None, offset: int | None = None) -> None:
        self.selected = message
        self.redraw()
        self.post_message(self.Selected(offset))

    def reveal(self, message: Message, offset: int | None = None) -> None:
        """Scroll to a message, or to the match of `pattern` at an offset of it."""
        index, height = self.messages.index(message), self.size.height
        view = self._view(index)
        first = view.row_at(offset, self.pattern) if offset is not None and self.pattern else 0
        last = first if offset is not None else min(len(view), height) - 1
        if (index, first) not in self._places or (index, last) not in self._places:
            is_above = not self._places or (index, first) < self._places[0]
            above = height // 3 if offset is not None else 0 if is_above else height - 1 - last
            self._move_to(self._moved((index, first), -above))

    def scroll_rows(self, count: int) -> None:
        if self.messages and self._places:
            self._move_to(self._moved(self._places[0], count))

    def action_step(self, step: int) -> None:
        if self.selected is None:
            return
        index = self.messages.index(self.selected)
        if step == 1 and index == len(self.messages) - 1 and self._top is not None:
            self.action_scroll_pages(1)
            return
        self.select(self.messages[max(0, min(index + step, len(self.messages) - 1))])
        self.reveal(self.selected)

    def on_focus(self) -> None:
        if self.selected is None and self.messages:
            self.select(self.messages[-1])

    async def on_click(self, event: events.Click) -> None:
        cell = event.get_content_offset(self)
        if cell is None or cell.y >= len(self._places):
            return
        index, row = self._places[cell.y]
        view = self._view(index)
        self.select(view.message, view.offset_at(cell.x - _GUTTER, row))
        from_right = self.size.width - _GUTTER - cell.x
        if row == 0 and from_right <= _BRANCH_LABEL_WIDTH:
            await self.run_action(
                f"screen.steer('switch_branch', {1 if from_right <= _BRANCH_LABEL_WIDTH // 2 else -1})"
            )

    def draw(self, width: int, height: int) -> Sequence[Row]:
        self._places = []
        if not self.messages:
            return welcome_rows(width, height, self.colours)
        index, start = self._end_top() if self._top is None else min(self._top, self._end_top())
        rows: list[Row] = []
        while len(rows) < height and index < len(self.messages):
            view = self._view(index)
            found = view.rows(start, start + height - len(rows))
            marked = len(view) - 1 - start if view.message is self.selected else 0
            rows += [self._framed(row, y < marked) for y, row in enumerate(found)]
            self._places += [(index, start + y) for y in range(len(found))]
            index, start = index + 1, 0
        if self._top is not None and rows:
            self._mark_position(rows, width)
        return rows

    def _framed(self, row: Row, is_selected: bool) -> Row:
        theme = self.colours
        gutter = (
            Segment("▌ ", theme.palette.accent if self.has_focus else theme.faint) if is_selected else Segment("  ")
        )
        return [gutter, *(highlighted(row, self.pattern, theme.cursor) if self.pattern else row)]

    def _mark_position(self, rows: list[Row], width: int) -> None:
        index, row = self._places[0]
        y = int((index + row / len(self._view(index))) / len(self.messages) * len(rows))
        rows[y] = [*padded(rows[y], width - 1), Segment("▐", self.colours.palette.muted)]

    def _view(self, index: int) -> MessageView:
        message, turn = self.messages[index], self._session.turn
        view = self._view_of(message, max(4, self.size.width - 2 * _GUTTER), self.colours)
        siblings = self._session.chat.children(message.parent)
        version = siblings.index(message) + 1 if message in siblings else len(siblings) + 1
        activity = self._activity.of(turn) if turn and message is turn.answer else None
        if message is self._session.written_elsewhere:
            activity = "being written in another window…"
        versions, has_edit = max(version, len(siblings)), message.id in self._session.draft.edits
        view.update(Standing(version, versions, activity, self.shows_thinking, message is self.selected, has_edit))
        return view

    def _end_top(self) -> Place:
        last = len(self.messages) - 1
        return self._moved((last, len(self._view(last)) - 1), -self.size.height)

    def _moved(self, place: Place, count: int) -> Place:
        index, row = place[0], place[1] + count
        while row < 0 and index > 0:
            index -= 1
            row += len(self._view(index))
        while index < len(self.messages) - 1 and row >= (length := len(self._view(index))):
            index, row = index + 1, row - length
        return index, max(row, 0)

    def _move_to(self, top: Place) -> None:
        self._top = top if top < self._end_top() else None
        self.redraw()
