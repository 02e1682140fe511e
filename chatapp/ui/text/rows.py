"""A row is one line of the screen, as styled segments."""

import re
from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

type Row = Sequence[Segment]

_WORD = re.compile(r" *[^ ]+ *| +")
_STYLES = Console()


def row_of(text: Text) -> Row:
    if not text.spans:
        return [Segment(text.plain, _STYLES.get_style(text.style))]
    return list(text.render(_STYLES))


def text_of(row: Row) -> str:
    return "".join(segment.text for segment in row)


def width_of(row: Row) -> int:
    return cell_len(text_of(row))


def styled(row: Row, style: Style) -> Row:
    """Apply `style` to the row. Where a segment has a style already, that one wins."""
    return list(Segment.apply_style(row, style))


def padded(row: Row, width: int, style: Style | None = None) -> Row:
    return Segment.adjust_line_length(list(row), max(width, 0), style)


def spread(left: Row, right: Row, width: int) -> Row:
    """Put `left` and `right` at the two ends of a row. If they do not fit, `left` is shortened."""
    room = width - width_of(right)
    if width_of(left) > room:
        left = [*padded(left, room - 1), Segment("…", left[-1].style if left else None)]
    return [*padded(left, room), *right]


def wrapped(row: Row, width: int, first: Row = (), rest: Row = ()) -> list[Row]:
    """Wrap a row at spaces. The first line begins with `first`, and the others with `rest`, which must be as wide."""
    width = max(2, width - width_of(first))
    text = text_of(row)
    if cell_len(text) <= width:
        return [[*first, *row]]
    parts = divided(row, list(_breaks(text, width)))
    return [[*(rest if index else first), *part] for index, part in enumerate(parts)]


def wrapped_lines(lines: Iterable[Text], width: int) -> list[Row]:
    return [row for line in lines for row in wrapped(row_of(_untabbed(line)), width)]


def hanging_lines(lines: Iterable[Text], width: int) -> list[Row]:
    """Wrap a list of terms and meanings, so that a long meaning continues under itself."""
    rows = []
    for line in lines:
        gap = re.match(r".*  ", line.plain[: width // 2])
        term, meaning = divided(row_of(line), [gap.end()]) if gap and gap.end() < len(line) else ((), row_of(line))
        rows += wrapped(meaning, width, term, [Segment(" " * width_of(term))])
    return rows


def divided(row: Row, offsets: Sequence[int]) -> list[Row]:
    """Split a row at these character offsets, which must be in order."""
    parts: list[list[Segment]] = [[]]
    position = 0
    for text, style, _ in row:
        start = 0
        while len(parts) <= len(offsets) and (cut := offsets[len(parts) - 1] - position) < len(text):
            parts[-1].append(Segment(text[start:cut], style))
            parts.append([])
            start = cut
        parts[-1].append(Segment(text[start:], style))
        position += len(text)
    return list(parts)


def highlighted(row: Row, pattern: re.Pattern[str], style: Style) -> Row:
    offsets = [offset for match in pattern.finditer(text_of(row)) for offset in match.span()]
    parts = enumerate(divided(row, offsets))
    return [
        each for index, part in parts for each in (Segment.apply_style(part, post_style=style) if index % 2 else part)
    ]


def _untabbed(line: Text) -> Text:
    line.expand_tabs(4)
    return line


def _breaks(text: str, width: int) -> Iterator[int]:
    used = 0
    for match in _WORD.finditer(text):
        word = match[0].rstrip(" ")
        size = len(word) if word.isascii() else cell_len(word)
        if used and used + size > width:
            yield match.start()
            used = 0
        if size > width:
            *whole, last = chop_cells(word, width)
            offset = match.start()
            for part in whole:
                yield (offset := offset + len(part))
            size = cell_len(last)
        used += size + len(match[0]) - len(word)
