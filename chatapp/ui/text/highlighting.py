"""Colours source code."""

from functools import cache, lru_cache

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.styles import get_style_by_name
from pygments.token import _TokenType
from pygments.util import ClassNotFound
from rich.segment import Segment
from rich.style import Style

from chatapp.ui.text.rows import Row

# Some lexers backtrack badly on very long lines, which are seldom read anyway.
_LONGEST_HIGHLIGHTED_LINE = 500


def highlighted_lines(lines: list[str], language: str, style_name: str) -> list[Row]:
    lexer = _lexer(language.lower())
    if lexer is None or max(map(len, lines), default=0) > _LONGEST_HIGHLIGHTED_LINE:
        return [[Segment(line)] for line in lines]
    rows: list[list[Segment]] = [[]]
    for _, kind, text in lexer.get_tokens_unprocessed("\n".join(lines) + "\n"):
        first, *others = text.split("\n")
        style = _style(style_name, kind)
        rows[-1].append(Segment(first, style))
        rows += [[Segment(other, style)] for other in others]
    # A lexer that dropped or added text must not change what the code says.
    if ["".join(segment.text for segment in row) for row in rows[: len(lines)]] != lines:
        return [[Segment(line)] for line in lines]
    return list(rows[: len(lines)])


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language) if language else None
    except ClassNotFound:
        return None


@cache
def _style(style_name: str, kind: _TokenType) -> Style | None:
    style = get_style_by_name(style_name)
    while kind.parent and not style.styles_token(kind):
        kind = kind.parent
    colour = style.style_for_token(kind)["color"]
    return Style(color=f"#{colour}") if colour and len(colour) == 6 and "Error" not in kind else None
