"""The lists of slash commands and of settings."""

import json
from collections.abc import Iterable

from rich.cells import cell_len
from rich.text import Text

from chatapp.safetext import visible
from chatapp.session.commands import COMMANDS
from chatapp.session.manager import Session
from chatapp.views.figures import fitted
from chatapp.views.palette import Palette


def term_lines(pairs: Iterable[tuple[str, str]], palette: Palette) -> list[Text]:
    rows = list(pairs)
    width = max(cell_len(term) for term, _ in rows) + 2
    return [Text.assemble((fitted(term, width), palette.accent), meaning) for term, meaning in rows]


def command_lines(palette: Palette) -> list[Text]:
    return term_lines(((f"/{name} {command.arguments}", command.help) for name, command in COMMANDS.items()), palette)


def setting_lines(session: Session, palette: Palette) -> list[Text]:
    lines = []
    for name, (value, source) in session.preferences.sources.resolve(session.chat.settings).items():
        shown = fitted(visible("–" if value is None else json.dumps(value, ensure_ascii=False)), 26)
        note = source if source == "default" else f"from {source}"
        lines.append(Text.assemble((f"{name:<18}", palette.accent), shown, " ", (note, palette.muted)))
    return lines
