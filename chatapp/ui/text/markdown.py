"""Lays a growing text out as rows, line by line, so that each addition costs the same however long the text is."""

import re
from dataclasses import dataclass, field

from rich.segment import Segment
from rich.style import Style

from chatapp.safetext import visible
from chatapp.ui.text.inline import inline_row
from chatapp.ui.text.rows import Row, padded, spread, styled, wrapped
from chatapp.ui.text.tables import table_rows
from chatapp.ui.themes import Theme
lazy from chatapp.ui.text.highlighting import highlighted_lines

# A line longer than this is laid out in parts. A table's rows beyond this many are shown as plain lines.
_LONGEST_LINE = 3000
_LONGEST_TABLE = 100

_FENCE = re.compile(r"( *)(`{3,}(?!.*`)|~{3,}) *(\S*).*")
_HEADING = re.compile(r" {0,3}#{1,6} +(.*)")
_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *")
_ITEM = re.compile(r"( *)(?:([-*+]|[0-9]{1,9}[.)]) +)?(.*)")
_QUOTE = re.compile(r" {0,3}> ?(.*)")

type Line = tuple[int, str]  # its offset in the text, and its characters
type Placed = tuple[int, Row]  # the offset of a row's line, and the row


@dataclass
class CodeBlock:
    language: str
    marker: str
    indent: int
    first_row: int = 0
    lines: list[Line] = field(default_factory=list)
    drawn: int = 0


class PlainText:
    """Lays out text with no markup. `done` holds the rows of finished lines, and `tail` those of the last line."""

    def __init__(self, width: int, theme: Theme) -> None:
        self.width = width
        self.theme = theme
        self.done: list[Placed] = []
        self.tail: list[Placed] = []
        self._consumed = 0
        self._length = 0

    def grow_to(self, text: str) -> None:
        """`text` must begin with the text given before."""
        if len(text) == self._length:
            return
        self._length = len(text)
        while line := self._next_line(text):
            self._add(line)
        self.tail = self._unfinished((self._consumed, text[self._consumed :]))

    def _next_line(self, text: str) -> Line | None:
        start, limit = self._consumed, self._consumed + _LONGEST_LINE
        if (end := text.find("\n", start, limit)) >= 0:
            self._consumed = end + 1
            return start, text[start:end].removesuffix("\r")
        if len(text) < limit:
            return None
        ends = (text.rfind(gap, start + _LONGEST_LINE // 2, limit) + len(gap) for gap in (". ", " "))
        self._consumed = next((end for end in ends if end > start + 2), limit)
        return start, text[start : self._consumed]

    def _add(self, line: Line) -> None:
        self.done += self._rows(line)

    def _unfinished(self, line: Line) -> list[Placed]:
        return self._rows(line) if line[1] else []

    def _rows(self, line: Line) -> list[Placed]:
        return [(line[0], row) for row in wrapped([Segment(_shown(line[1]))], self.width)]


class Markdown(PlainText):
    def __init__(self, width: int, theme: Theme) -> None:
        super().__init__(width, theme)
        self._block_count = 0
        self._block: CodeBlock | None = None
        self._table: list[Line] = []

    def _add(self, line: Line) -> None:
        offset, text = line
        if block := self._block:
            if _closes(block, text):
                # Strings and comments span lines, so a block that came line by line is highlighted again.
                self.done[block.first_row :] = self._code_rows(block, block.lines)
                self._block = None
            else:
                block.lines.append(_unindented(block, line))
            return
        if self._table and (not _is_table_row(text) or len(self._table) == _LONGEST_TABLE):
            self.done += self._table_rows(self._table)
            self._table = []
        if _is_table_row(text):
            self._table.append(line)
        elif fence := _FENCE.fullmatch(text):
            self._block_count += 1
            self.done.append((offset, self._code_title(fence[3])))
            self._block = CodeBlock(fence[3], fence[2], len(fence[1]), len(self.done))
        else:
            self.done += self._rows(line)

    def _unfinished(self, line: Line) -> list[Placed]:
        if block := self._block:
            if block.drawn < len(block.lines):
                self.done += self._code_rows(block, block.lines[block.drawn :])
                block.drawn = len(block.lines)
            may_close = not line[1].strip().strip(block.marker[0])
            return [] if may_close else self._code_rows(block, [_unindented(block, line)])
        if _is_table_row(line[1]):
            return self._table_rows([*self._table, line])
        return self._table_rows(self._table) + super()._unfinished(line)

    def _rows(self, line: Line) -> list[Placed]:
        text, theme, width = _shown(line[1]), self.theme, self.width
        if heading := _HEADING.fullmatch(text):
            rows = wrapped(styled(inline_row(heading[1], theme), theme.palette.accent), width)
        elif _RULE.fullmatch(text):
            rows = [[Segment("─" * width, theme.faint)]]
        elif quote := _QUOTE.fullmatch(text):
            edge = [Segment("▎ ", theme.palette.muted)]
            rows = wrapped(styled(inline_row(quote[1], theme), Style(italic=True)), width, edge, edge)
        elif item := _ITEM.fullmatch(text):
            marker = "" if item[2] is None else f"{item[2]} " if item[2][0].isdigit() else "• "
            lead = item[1][: width // 2] + marker
            first, rest = [Segment(lead, theme.palette.accent)], [Segment(" " * len(lead))]
            rows = wrapped(inline_row(item[3], theme), width, first, rest)
        return [(line[0], row) for row in rows]

    def _code_title(self, language: str) -> Row:
        number = [Segment(f"#{self._block_count} ")]
        title = spread([Segment(f" {visible(language)}")], number, self.width)
        return styled(title, self.theme.raised + self.theme.palette.muted)

    def _code_rows(self, block: CodeBlock, lines: list[Line]) -> list[Placed]:
        margin = [Segment(" ")]
        coloured = highlighted_lines([_shown(text) for _, text in lines], block.language, self.theme.code)
        return [
            (offset, styled(padded(row, self.width), self.theme.raised))
            for (offset, _), whole in zip(lines, coloured, strict=True)
            for row in wrapped(whole, self.width - 1, margin, margin)
        ]

    def _table_rows(self, lines: list[Line]) -> list[Placed]:
        table = table_rows([(offset, _shown(text)) for offset, text in lines], self.width, self.theme)
        return table or [placed for line in lines for placed in self._rows(line)]


def code_blocks(text: str) -> list[str]:
    """The code in each fenced block, exactly."""
    blocks: list[CodeBlock] = []
    block = None
    for line in text.split("\n"):
        if block and _closes(block, line):
            block = None
        elif block:
            block.lines.append(_unindented(block, (0, line)))
        elif fence := _FENCE.fullmatch(line):
            blocks.append(block := CodeBlock(fence[3], fence[2], len(fence[1])))
    return ["\n".join(line for _, line in block.lines) for block in blocks]


def _shown(text: str) -> str:
    return visible(text).expandtabs(4)


def _closes(block: CodeBlock, text: str) -> bool:
    return text.strip().startswith(block.marker) and not text.strip().strip(block.marker[0])


def _unindented(block: CodeBlock, line: Line) -> Line:
    return line[0], line[1][min(block.indent, len(line[1]) - len(line[1].lstrip(" "))) :]


def _is_table_row(text: str) -> bool:
    return text.lstrip().startswith("|")
