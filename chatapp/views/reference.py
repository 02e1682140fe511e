"""Lists of terms, such as the slash commands and the settings."""

import json
from collections.abc import Iterable
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from chatapp.safetext import visible
from chatapp.views.figures import fitted
from chatapp.views.palette import Palette


def term_lines(pairs: Iterable[tuple[str, str]], palette: Palette) -> list[Text]:
    rows = list(pairs)
    width = max(cell_len(term) for term, _ in rows) + 2
    return [Text.assemble((fitted(term, width), palette.accent), meaning) for term, meaning in rows]


def setting_lines(settings: dict[str, tuple[Any, str]], palette: Palette) -> list[Text]:
    """Each setting has a value and the name of its source."""
    lines = []
    for name, (value, source) in settings.items():
        shown = fitted(visible("–" if value is None else json.dumps(value, ensure_ascii=False)), 26)
        note = source if source == "default" else f"from {source}"
        lines.append(Text.assemble((f"{name:<18}", palette.accent), shown, " ", (note, palette.muted)))
    return lines
