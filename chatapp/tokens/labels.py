"""Turns a token's bytes into a label that is safe to print."""

from functools import lru_cache

from chatapp.safetext import CONTROL_PICTURES

_SYMBOLS = CONTROL_PICTURES | {" ": "·", "\n": "↵", "\t": "⇥"}
# Python calls variation selectors and Hangul fillers printable, but they are invisible.
_BLANK = frozenset(map(chr, [*range(0xFE00, 0xFE10), 0x115F, 0x1160, 0x3164, 0xFFA0]))


@lru_cache(maxsize=1 << 16)
def label(piece: bytes) -> str:
    r"""Show a piece as one line of visible characters, with nothing that a terminal would act on.

    >>> label(b" hi\n\x1b\xf0")
    '·hi↵␛<0xF0>'
    """
    return "".join(map(_shown, piece.decode(errors="surrogateescape")))


def _shown(character: str) -> str:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if "\udc80" <= character <= "\udcff":
        return f"<0x{ord(character) - 0xDC00:02X}>"
    return character if character.isprintable() and character not in _BLANK else f"<U+{ord(character):04X}>"
