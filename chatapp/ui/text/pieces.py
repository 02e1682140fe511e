"""Lays tokens out as coloured labels, called chips. Only new tokens are laid out, and only visible rows drawn."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style

from chatapp.chat.reply import Token
from chatapp.tokens import label
from chatapp.ui.text.rows import Row
from chatapp.ui.themes import Theme
from chatapp.views.figures import probability, tenths
from chatapp.views.token import is_partial

_CERTAIN = 0.9
_PARTIAL = Style(italic=True, underline=True)


@lru_cache(maxsize=1 << 14)
def _label(piece: bytes, width: int) -> list[str]:
    """The piece's label, cut into several parts if it is wider than a row."""
    text = label(piece) or "∅"
    return [text] if cell_len(text) < width else chop_cells(text, max(2, width - 1))


class PieceFlow:
    """Each chip ends in one cell: its probability in tenths or, without one, a thin divider."""

    def __init__(self, width: int, theme: Theme, marked: frozenset[int] = frozenset()) -> None:
        self.width = width
        self.theme = theme
        self.tokens: list[Token] = []
        self._marked = marked
        self._rows: list[list[tuple[int, str, int]]] = []  # a token's index, its text on this row, and where it ends
        self._first_rows: list[int] = []
        self._drawn: dict[int, tuple[int, Row]] = {}
        self._breaks = True

    def __len__(self) -> int:
        return len(self._rows)

    def extend(self, tokens: Sequence[Token]) -> None:
        for token in tokens:
            # A token that holds a newline and then indentation goes at the start of the new line.
            indents = b"\n" in token.piece and token.piece.endswith((b" ", b"\t"))
            self._breaks |= indents
            for part, text in enumerate(_label(token.piece, self.width)):
                size = cell_len(text) + 1
                if self._breaks or self._rows[-1][-1][2] + size > self.width:
                    self._rows.append([])
                row, self._breaks = self._rows[-1], False
                row.append((len(self.tokens), text, (row[-1][2] if row else 0) + size))
                if not part:
                    self._first_rows.append(len(self._rows) - 1)
            self._breaks = b"\n" in token.piece and not indents
            self.tokens.append(token)

    def row_of(self, index: int) -> int:
        return self._first_rows[index]

    def index_at(self, x: int, y: int) -> int:
        row = self._rows[max(0, min(y, len(self._rows) - 1))]
        return row[min(bisect_right(row, x, key=lambda chip: chip[2]), len(row) - 1)][0]

    def neighbour(self, index: int, rows: int) -> int:
        """The token that lies `rows` above or below."""
        y = self.row_of(index)
        _, text, end = next(chip for chip in self._rows[y] if chip[0] == index)
        found = self.index_at(end - 1 - cell_len(text) // 2, y + rows)
        is_stuck = found == index and rows > 0
        return min(index + 1, len(self.tokens) - 1) if is_stuck else found

    def rows(self, top: int, count: int, cursor: int | None) -> list[Row]:
        shown = range(top, min(top + count, len(self._rows)))
        self._drawn = {y: self._drawn[y] for y in shown if y in self._drawn}
        return [self._row(y, cursor) for y in shown]

    def _row(self, y: int, cursor: int | None) -> Row:
        chips = self._rows[y]
        if cursor is not None and chips[0][0] <= cursor <= chips[-1][0]:
            return [part for index, text, _ in chips for part in self._chip(index, text, index == cursor)]
        if y not in self._drawn or self._drawn[y][0] != len(chips):
            self._drawn[y] = len(chips), [part for index, text, _ in chips for part in self._chip(index, text, False)]
        return self._drawn[y][1]

    def _chip(self, index: int, text: str, is_cursor: bool) -> tuple[Segment, Segment]:
        token, theme = self.tokens[index], self.theme
        chance = probability(token)
        if chance is None:
            style = theme.stripes[index % len(theme.stripes)]
            end = Segment("≠", theme.palette.error) if index in self._marked else Segment("▏", theme.faint)
        else:
            style = theme.palette.chip(chance)
            end = Segment(tenths(chance), theme.palette.chance(chance) if chance < _CERTAIN else theme.palette.muted)
        style = theme.cursor if is_cursor else style
        return Segment(text, style + _PARTIAL if is_partial(token.piece) else style), end
