"""Prints the styled lines that `chatapp.views` makes."""

from collections.abc import Iterable
from functools import cache

from rich.console import Console
from rich.text import Text

from chatapp.cli.output import wants_colour
from chatapp.views.palette import Palette

PALETTE = Palette()


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


@cache
def console() -> Console:
    return _Console(
        color_system="auto" if wants_colour() else None, markup=False, highlight=False, emoji=False, soft_wrap=True
    )


def panel_width() -> int:
    return min(console().width, 60)


def print_lines(lines: Iterable[Text]) -> None:
    console().print(Text("\n").join(lines))
