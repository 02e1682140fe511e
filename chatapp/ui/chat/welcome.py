"""What an empty chat shows."""

from rich.segment import Segment
from rich.style import Style

from chatapp.ui.text.rows import Row, width_of
from chatapp.ui.themes import Theme

EXAMPLE = ("What is the capital of France?", "The capital of Fran")
_NAME = (" chat", "app ")
_KEYS = (
    ("f5", "watch a half-typed word get healed"),
    ("f3", "begin the reply yourself"),
    ("f6", "open the token workbench"),
    ("^o", "find a saved chat"),
    ("f1", "all keys and commands"),
)


def welcome_rows(width: int, height: int, theme: Theme) -> list[Row]:
    rows: list[Row] = [
        [Segment(piece, stripe + Style(bold=True)) for piece, stripe in zip(_NAME, theme.stripes, strict=False)],
        [Segment("See every token. Steer from any character.", theme.palette.muted)],
        [],
        *([Segment(f"{key}  ", theme.palette.accent), Segment(meaning)] for key, meaning in _KEYS),
    ]
    margin = Segment(" " * max(0, (width - max(map(width_of, rows))) // 2))
    return [[]] * max(0, (height - len(rows)) // 2) + [[margin, *row] for row in rows]
