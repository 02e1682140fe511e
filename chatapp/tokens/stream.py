"""Turns pieces into text as they arrive."""

from codecs import utf_8_decode
from functools import cache, lru_cache

lazy import regex

lazy from chatapp.tokens.tokenizer import Tokenizer

# Unicode's longest emoji has 10 characters. A limit keeps an endless chain of joiners from being held for ever.
_LONGEST_EMOJI = 32


class TextStream:
    """Decodes pieces one by one. The results join to `b"".join(pieces).decode(errors="replace")`.

    Only an unfinished character is held back, and an emoji or flag that the next piece may extend.
    """

    __slots__ = ("_emoji", "_unfinished")

    def __init__(self) -> None:
        self._emoji = ""
        self._unfinished = b""

    def push(self, piece: bytes) -> str:
        """Add a piece, and return the text that is now final."""
        if piece.isascii() and not (self._unfinished or self._emoji):
            return piece.decode()
        data = self._unfinished + piece
        text, used = utf_8_decode(data, "replace", False)
        self._unfinished = data[used:]
        if not text:
            return ""
        text = self._emoji + text
        self._emoji = _open_emoji(text[-2 * _LONGEST_EMOJI :]) if _is_emoji_part(text[-1]) else ""
        return text.removesuffix(self._emoji)

    def flush(self) -> str:
        """Return all the text that was held back. An unfinished character becomes U+FFFD."""
        text = self._emoji + self._unfinished.decode(errors="replace")
        self._emoji, self._unfinished = "", b""
        return text

    @property
    def held(self) -> bytes:
        return self._emoji.encode() + self._unfinished

    @property
    def why_held(self) -> str | None:
        if self._unfinished:
            return "unfinished character"
        if self._emoji:
            return "half a flag" if _pattern(r"\p{Regional_Indicator}").match(self._emoji) else "emoji may go on"
        return None


class Detokenizer:
    """Like `TextStream`, but takes ids. The results join to `tokenizer.decode(ids)` with the same options."""

    def __init__(self, tokenizer: Tokenizer, *, skip_controls: bool = False, continues: bool = False) -> None:
        self._tokenizer = tokenizer
        self._pieces = tokenizer.pieces
        self._skipped = tokenizer.control_ids if skip_controls else frozenset()
        self._drops_space = tokenizer.adds_space and not continues
        self._stream = TextStream()

    def push(self, token_id: int) -> str:
        if token_id in self._skipped:
            return ""
        piece = self._pieces[token_id] if 0 <= token_id < len(self._pieces) else self._tokenizer.piece(token_id)
        if self._drops_space and token_id not in self._tokenizer.control_ids:
            piece, self._drops_space = piece.removeprefix(b" "), False
        return self._stream.push(piece)

    def flush(self) -> str:
        return self._stream.flush()

    @property
    def held(self) -> bytes:
        return self._stream.held

    @property
    def why_held(self) -> str | None:
        return self._stream.why_held


@cache
def _pattern(source: str) -> regex.Pattern[str]:
    return regex.compile(source)


@lru_cache(maxsize=1 << 14)
def _is_emoji_part(character: str) -> bool:
    parts = r"[\p{Extended_Pictographic}\p{Emoji_Component}\p{Emoji_Modifier}]"
    return not character.isascii() and bool(_pattern(parts).match(character))


@lru_cache(maxsize=1 << 12)
def _open_emoji(text: str) -> str:
    """The last grapheme cluster of `text`, if it is an emoji that more characters may extend. A whole flag is final."""
    cluster: str = _pattern(r"\X").findall(text)[-1]
    can_grow = _pattern(r"\p{Extended_Pictographic}|^\p{Regional_Indicator}$|\uFE0F$").search(cluster)
    return cluster if can_grow and len(cluster) < _LONGEST_EMOJI else ""
