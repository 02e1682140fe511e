"""Tokens as compact bytes. A frame carries its own pieces, so it needs no vocabulary and shares nothing."""

import math
import struct
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice, pairwise
from typing import Any

from chatapp.chat.reply import Token
from chatapp.store.errors import StoreError

FRAME_TOKENS = 64
_COUNTS = struct.Struct("<3I")  # tokens; tokens and their alternatives; distinct (id, piece) pairs


def pack(tokens: Sequence[Token]) -> bytes:
    if not tokens:
        return b""
    entries = [*tokens, *(other for token in tokens for other in token.top)]
    distinct: dict[tuple[int, bytes], int] = {}
    places = [distinct.setdefault(entry[:2], len(distinct)) for entry in entries]
    ids, pieces = zip(*distinct, strict=True)
    logprobs = [math.nan if entry.logprob is None else entry.logprob for entry in entries]
    counts = len(tokens), len(entries), len(distinct)
    top_counts = (len(token.top) for token in tokens)
    words = _words(*counts).pack(*top_counts, *places, *ids, *map(len, pieces), *logprobs)
    # The first bytes of all words, then the second, and so on: like bytes together compress better.
    return zlib.compress(b"".join((_COUNTS.pack(*counts), *(words[i::4] for i in range(4)), *pieces)), 1)


def unpack(frame: bytes) -> list[Token]:
    data = zlib.decompress(frame)
    tokens, entries, distinct = _COUNTS.unpack_from(data)
    layout = _words(tokens, entries, distinct)
    words = bytearray(layout.size)
    for i, (start, end) in enumerate(pairwise(_COUNTS.size + layout.size // 4 * i for i in range(5))):
        words[i::4] = data[start:end]
    values = iter(layout.unpack(words))
    top_counts, places, ids, lengths = (list(islice(values, n)) for n in (tokens, entries, distinct, distinct))
    pieces = [data[start:end] for start, end in pairwise(accumulate(lengths, initial=_COUNTS.size + layout.size))]
    flat = [
        Token(ids[place], pieces[place], None if math.isnan(logprob) else logprob)
        for place, logprob in zip(places, values, strict=True)
    ]
    tops = pairwise(accumulate(top_counts, initial=tokens))
    return [Token(*token[:3], tuple(flat[start:end])) for token, (start, end) in zip(flat, tops, strict=False)]


def _words(tokens: int, entries: int, distinct: int) -> struct.Struct:
    return struct.Struct(f"<{tokens + entries + 2 * distinct}i{entries}f")


def frames(tokens: Sequence[Token], first: int = 0) -> list[bytes]:
    """The frames of FRAME_TOKENS tokens each, from frame number `first` on."""
    if isinstance(tokens, PackedTokens):
        return tokens.frames[first:]
    return [pack(tokens[i : i + FRAME_TOKENS]) for i in range(first * FRAME_TOKENS, len(tokens), FRAME_TOKENS)]


class PackedTokens(Sequence[Token]):
    """Tokens that are unpacked on first use, so that a long chat opens at once."""

    def __init__(self, frames: list[bytes], length: int) -> None:
        self.frames = frames
        self._length = length

    @cached_property
    def _tokens(self) -> list[Token]:
        try:
            tokens = [token for frame in self.frames for token in unpack(frame)] if self._length else []
        except zlib.error, TypeError:
            tokens = []
        if len(tokens) != self._length:
            raise StoreError("This reply's saved tokens are damaged: restore the store from a backup.")
        return tokens

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        return self._tokens[index]

    def __iter__(self) -> Iterator[Token]:
        return iter(self._tokens)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._tokens == list(other)
