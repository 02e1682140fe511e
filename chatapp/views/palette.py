"""The styles that views are drawn in."""

from bisect import bisect_right
from dataclasses import dataclass

from rich.style import Style

# Where one probability colour gives way to the next.
BANDS = (0.1, 0.4, 0.8)


def band(probability: float) -> int:
    """From 0 for an unlikely token to 3 for a near certain one."""
    return bisect_right(BANDS, probability)


@dataclass(frozen=True)
class Palette:
    """The defaults are the terminal's own colours. `chances` and `chips` run from unlikely to near certain."""

    muted: Style = Style(dim=True)
    accent: Style = Style(color="cyan", bold=True)
    control: Style = Style(color="magenta", bold=True)
    error: Style = Style(color="red")
    chances: tuple[Style, ...] = tuple(Style(color=name) for name in ("red", "yellow", "cyan", "green"))
    chips: tuple[Style, ...] = chances

    def chance(self, probability: float | None) -> Style:
        return self.muted if probability is None else self.chances[band(probability)]

    def chip(self, probability: float) -> Style:
        return self.chips[band(probability)]
