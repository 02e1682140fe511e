"""Describes one token: its id, bytes, character names and alternatives."""

import unicodedata

from rich.text import Text

from chatapp.chat.reply import Token
from chatapp.tokens import label
from chatapp.views.figures import fitted, percent, probability, share_row
from chatapp.views.palette import Palette

# `unicodedata` names no control character.
_CONTROL_NAMES = {"\n": "line feed", "\r": "carriage return", "\t": "tab", "\x1b": "escape"}


def is_partial(piece: bytes) -> bool:
    """Whether the piece begins or ends inside a character."""
    return not piece.isascii() and piece.decode(errors="ignore").encode() != piece


def fact_lines(token: Token, palette: Palette) -> list[Text]:
    chance = probability(token)
    title = Text.assemble(
        (label(token.piece), palette.accent), ("  id ", palette.muted), "unknown" if token.id is None else str(token.id)
    )
    if chance is not None:
        title.append_tokens([("  p ", palette.muted), (percent(chance), palette.chance(chance))])
    characters = dict.fromkeys(token.piece.decode(errors="ignore"))
    # The names of plain letters and digits would crowd out the useful ones.
    telling = [character for character in characters if not (character.isascii() and character.isalnum())]
    names = [unicodedata.name(each, _CONTROL_NAMES.get(each, f"U+{ord(each):04X}")) for each in telling or characters]
    if is_partial(token.piece):
        names.insert(0, "part of a character")
    return [
        title,
        Text.assemble(("bytes ", palette.muted), token.piece.hex(" ")),
        Text.assemble(("names ", palette.muted), ", ".join(names).lower()),
    ]


def alternative_lines(token: Token, palette: Palette, width: int) -> list[Text]:
    name_width = max(8, min(22, width - 22))
    lines = []
    for other in token.top:
        is_chosen = other.id == token.id
        name = Text(
            ("● " if is_chosen else "  ") + fitted(label(other.piece), name_width), palette.accent if is_chosen else ""
        )
        lines.append(share_row(name, probability(other), palette, max(2, min(16, width - name_width - 10))))
    return lines
