"""Lays out a Markdown table."""

import re

from rich.segment import Segment
from rich.style import Style

from chatapp.ui.text.inline import inline_row
from chatapp.ui.text.rows import Row, padded, styled, width_of, wrapped
from chatapp.ui.themes import Theme

_RULE = re.compile(r"[ |:]*-[ |:-]*")
_DIVIDER = " │ "
_NARROWEST_COLUMN = 4


def table_rows(lines: list[tuple[int, str]], width: int, theme: Theme) -> list[tuple[int, Row]]:
    """The table's rows, each with the offset of its line. Empty if the lines are not a table, or it cannot fit."""
    if len(lines) < 2 or not _RULE.fullmatch(lines[1][1]):
        return []
    table = [(offset, [inline_row(cell, theme) for cell in _cells(text)]) for offset, text in (lines[0], *lines[2:])]
    count = max(len(cells) for _, cells in table)
    widths = [min(width, max(width_of(cells[i]) for _, cells in table if i < len(cells))) for i in range(count)]
    room = width - len(_DIVIDER) * (count - 1)
    if room < count * _NARROWEST_COLUMN:
        return []
    while sum(widths) > room:
        widths[widths.index(max(widths))] -= 1
    (offset, titles), *body = table
    rows = [(offset, styled(row, Style(bold=True))) for row in _cell_rows(titles, widths, theme)]
    rows.append((offset, [Segment("─┼─".join("─" * each for each in widths), theme.faint)]))
    return rows + [(offset, row) for offset, cells in body for row in _cell_rows(cells, widths, theme)]


def _cells(text: str) -> list[str]:
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", text.strip().removeprefix("|").removesuffix("|"))]


def _cell_rows(cells: list[Row], widths: list[int], theme: Theme) -> list[Row]:
    columns = [(wrapped(cell, width), width) for cell, width in zip(cells, widths, strict=False)]
    rows: list[Row] = []
    for y in range(max(len(parts) for parts, _ in columns)):
        row: list[Segment] = []
        for parts, width in columns:
            row += [Segment(_DIVIDER, theme.faint), *padded(parts[y] if y < len(parts) else [], width)]
        rows.append(row[1:])
    return rows
