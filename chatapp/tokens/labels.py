"""Pieces, made safe to show."""

from functools import lru_cache

_SYMBOLS = {chr(code): chr(0x2400 + code) for code in range(0x20)} | {" ": "·", "\n": "↵", "\t": "⇥", "\x7f": "␡"}
# Printable to Python, but they draw nothing of their own: variation selectors and Hangul fillers.
_BLANK = frozenset(map(chr, [*range(0xFE00, 0xFE10), 0x115F, 0x1160, 0x3164, 0xFFA0]))


@lru_cache(maxsize=1 << 16)
def label(piece: bytes) -> str:
    r"""One line of visible characters that no terminal acts on.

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
