"""Progress reports for downloads and imports."""

from collections.abc import Callable

# Called with a sentence that describes the current phase, the amount done, and the total (0 if it is unknown).
type Report = Callable[[str, int, int], None]


def silent(what: str, done: int, total: int) -> None:
    """The report for a caller that shows no progress."""


def size_text(size: int) -> str:
    """386_404_992 is `386 MB`."""
    if size >= 999_500_000:
        return f"{size / 1e9:.1f} GB"
    return f"{size / 1e6:.0f} MB" if size >= 999_500 else f"{-(-size // 1000)} kB"
