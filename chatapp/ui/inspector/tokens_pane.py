"""The Tokens tab: a message's pieces, and the details of the one under the cursor."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import ClassVar

from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.binding import BindingType
from textual.message import Message as Posted

from chatapp.chat.reply import TOP_COUNT, Token
from chatapp.tokens import TextStream, label
from chatapp.ui.canvas import Canvas, key
from chatapp.ui.text.pieces import PieceFlow
from chatapp.ui.text.rows import Row, padded, row_of, wrapped
from chatapp.views.token import alternative_lines, fact_lines

_FACTS = 3
_BESIDE_FROM_WIDTH = 70
_BESIDE_WIDTH = 36
# No character, and no emoji, is spread over more tokens.
_HELD_TOKENS = 48


class TokensPane(Canvas, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("left", "move(-1, 0)", "Move between pieces, or between alternatives", "arrows"),
        key("right", "move(1, 0)"),
        key("up", "move(0, -1)"),
        key("down", "move(0, 1)"),
        key("home", "move(-1000000, 0)"),
        key("end", "move(1000000, 0)"),
        key("enter", "choose", "Open a piece's alternatives; on one, go on from it as a new branch"),
    ]

    @dataclass
    class Picked(Posted):
        subject: object
        index: int  # counting the typed tokens and then the generated ones
        alternative: Token

    def __init__(self) -> None:
        super().__init__("tokens")
        self.alternative: int | None = None
        self._subject: object = None
        self._typed: Sequence[Token] = ()
        self._generated: Sequence[Token] = ()
        self._note = ""
        self._flow: PieceFlow | None = None
        self._cursor: int | None = None  # None means the last token, as the reply grows
        self._top = 0
        self._flow_height = 0
        self._alternatives_at = (0, 0, 0)  # their left edge, their top row, and the rank of the first in view

    def show(self, subject: object, typed: Sequence[Token], generated: Sequence[Token], note: str) -> None:
        """`generated` may have grown since the last call with this subject. `note` shows if there are no tokens."""
        if subject is not self._subject or typed is not self._typed:
            self._flow, self._cursor, self._top, self.alternative = None, None, 0, None
        self._subject, self._typed, self._generated, self._note = subject, typed, generated, note
        self.redraw()

    def point_at(self, index: int) -> None:
        self._cursor, self.alternative = min(index, self._count - 1) if self._count else None, None
        self.redraw()

    def close_alternatives(self) -> bool:
        was_open, self.alternative = self.alternative is not None, None
        self.redraw()
        return was_open

    def action_move(self, across: int, down: int) -> None:
        if not self._count:
            return
        if self.alternative is not None and down:
            self.alternative = max(0, min(self.alternative + down, len(self._token.top) - 1))
        else:
            # The reply may have grown since it was last drawn.
            flow = self._flow_for(self._flow.width) if down and self._flow else None
            index = flow.neighbour(self._index, down) if flow else self._index + across
            self._cursor, self.alternative = max(0, min(index, self._count - 1)), None
        self.redraw()

    def scroll_rows(self, count: int) -> None:
        self.action_move(0, 1 if count > 0 else -1)

    def action_choose(self) -> None:
        if not self._count or not (token := self._token).top:
            return
        self._cursor = self._index
        if self.alternative is None:
            self.alternative = next((rank for rank, other in enumerate(token.top) if other.id != token.id), 0)
        else:
            self.post_message(self.Picked(self._subject, self._index, token.top[self.alternative]))
            self.alternative = None
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        cell = event.get_content_offset(self)
        if cell is None or not self._flow:
            return
        left, top, first = self._alternatives_at
        if cell.x < self._flow.width and cell.y < self._flow_height:
            self._cursor, self.alternative = self._flow.index_at(cell.x, self._top + cell.y), None
        elif cell.x >= left and cell.y >= top and first + cell.y - top < len(self._token.top):
            self.alternative = first + cell.y - top
            self.action_choose()
        self.redraw()

    def on_blur(self) -> None:
        self.alternative = None

    @property
    def _count(self) -> int:
        return len(self._typed) + len(self._generated)

    @property
    def _token(self) -> Token:
        index = self._index - len(self._typed)
        return self._generated[index] if index >= 0 else self._typed[index]

    @property
    def _index(self) -> int:
        return self._count - 1 if self._cursor is None else self._cursor

    def draw(self, width: int, height: int) -> Sequence[Row]:
        theme, is_beside = self.colours, width >= _BESIDE_FROM_WIDTH and height < 2 * (_FACTS + TOP_COUNT)
        flow = self._flow_for(width - _BESIDE_WIDTH - 2 if is_beside else width)
        if not flow:
            return wrapped([Segment(self._note, theme.palette.muted)], width)
        wanted = _FACTS + (TOP_COUNT + 1 if self._generated or self._token.top else 0)
        detail_height = height if is_beside else min(wanted, height * 2 // 3)
        self._flow_height = height if is_beside else max(1, height - detail_height - 1)
        y = flow.row_of(self._index)
        self._top = max(0, min(max(self._top, y - self._flow_height + 1), y))
        pieces = flow.rows(
            self._top, self._flow_height, self._index if self._cursor is not None or self.has_focus else None
        )
        details = self._details(flow, _BESIDE_WIDTH if is_beside else width, detail_height, is_beside)
        if is_beside:
            return [
                [*padded(left, flow.width + 2), *right] for left, right in zip_longest(pieces, details, fillvalue=())
            ]
        return [*pieces, *[[]] * (self._flow_height - len(pieces)), [Segment("─" * width, theme.faint)], *details]

    def _flow_for(self, width: int) -> PieceFlow:
        flow = self._flow
        if flow is None or (flow.width, flow.theme) != (width, self.colours):
            flow = self._flow = PieceFlow(width, self.colours)
            flow.extend(self._typed)
        flow.extend(self._generated[len(flow.tokens) - len(self._typed) :])
        return flow

    def _details(self, flow: PieceFlow, width: int, height: int, is_beside: bool) -> list[Row]:
        palette, token = self.colours.palette, self._token
        facts = fact_lines(token, palette)
        stream = TextStream()
        for earlier in flow.tokens[max(0, self._index - _HELD_TOKENS) : self._index + 1]:
            stream.push(earlier.piece)
        if stream.why_held:
            facts.append(Text.assemble(("held  ", palette.muted), f"{label(stream.held)}: {stream.why_held}"))
        elif height > _FACTS + TOP_COUNT:
            facts.append(Text())
        rows = [row_of(line) for line in facts]
        room = max(1, height - len(rows))
        first = max(0, (self.alternative or 0) - room + 1)
        self._alternatives_at = (
            (flow.width, len(rows), first) if is_beside else (0, self._flow_height + 1 + len(rows), first)
        )
        for rank, line in enumerate(alternative_lines(token, palette, width)[first : first + room], first):
            row = row_of(line)
            rows.append([Segment(row[0].text, self.colours.cursor), *row[1:]] if rank == self.alternative else row)
        return rows
