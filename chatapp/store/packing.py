"""Tokens as compact bytes. A frame carries its own pieces, so it needs no vocabulary and shares nothing."""

import math
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, batched, islice, pairwise
from typing import Any

from chatapp.chat.reply import Token
from chatapp.store.errors import StoreError

FRAME_TOKENS = 64
_COUNTS = struct.Struct("<3I")  # tokens; tokens and their alternatives; distinct (id, piece) pairs
_NO_ID = -(2**31)


def pack(tokens: Sequence[Token]) -> bytes:
    entries = [*tokens, *(other for token in tokens for other in token.top)]
    distinct: dict[tuple[int | None, bytes], int] = {}
    places = [distinct.setdefault(entry[:2], len(distinct)) for entry in entries]
    ids, pieces = [_NO_ID if each is None else each for each, _ in distinct], [piece for _, piece in distinct]
    logprobs = [math.nan if entry.logprob is None else entry.logprob for entry in entries]
    counts = len(tokens), len(entries), len(distinct)
    top_counts = (len(token.top) for token in tokens)
    words = _words(*counts).pack(*top_counts, *places, *ids, *map(len, pieces), *logprobs)
    # The first bytes of all words, then the second, and so on: like bytes together compress better.
    return zlib.compress(b"".join((_COUNTS.pack(*counts), *(words[i::4] for i in range(4)), *pieces)), 1)


def unpack(frame: bytes) -> list[Token]:
    try:
        data = zlib.decompress(frame)
    except zlib.error:
        raise StoreError("This reply's saved tokens are damaged: restore the store from a backup.") from None
    tokens, entries, distinct = _COUNTS.unpack_from(data)
    layout = _words(tokens, entries, distinct)
    words = bytearray(layout.size)
    for i, (start, end) in enumerate(pairwise(_COUNTS.size + layout.size // 4 * i for i in range(5))):
        words[i::4] = data[start:end]
    values = iter(layout.unpack(words))
    top_counts, places, ids, lengths = (list(islice(values, n)) for n in (tokens, entries, distinct, distinct))
    pieces = [data[start:end] for start, end in pairwise(accumulate(lengths, initial=_COUNTS.size + layout.size))]
    flat = [
        Token(None if ids[place] == _NO_ID else ids[place], pieces[place], None if math.isnan(logprob) else logprob)
        for place, logprob in zip(places, values, strict=True)
    ]
    tops = pairwise(accumulate(top_counts, initial=tokens))
    return [Token(*token[:3], tuple(flat[start:end])) for token, (start, end) in zip(flat, tops, strict=False)]


def _words(tokens: int, entries: int, distinct: int) -> struct.Struct:
    return struct.Struct(f"<{tokens + entries + 2 * distinct}i{entries}f")


def streamed(tokens: Sequence[Token]) -> Iterable[Token]:
    """The tokens, for one pass. Packed ones are unpacked a frame at a time, and not kept."""
    return (
        (each for _, frame in tokens.frames for each in unpack(frame)) if isinstance(tokens, PackedTokens) else tokens
    )


class PackedTokens(Sequence[Token]):
    """Tokens that are unpacked on first use, so that a long chat opens at once."""

    def __init__(self, frames: list[tuple[int, bytes]]) -> None:
        self.frames = frames  # each with the number of its tokens
        self._length = sum(count for count, _ in frames)

    @classmethod
    def of(cls, tokens: Iterable[Token]) -> PackedTokens:
        if isinstance(tokens, PackedTokens):
            return tokens
        return cls([(len(run), pack(run)) for run in batched(tokens, FRAME_TOKENS, strict=False)])

    @cached_property
    def _tokens(self) -> list[Token]:
        return list(streamed(self))

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        return self._tokens[index]

    def __iter__(self) -> Iterator[Token]:
        return iter(self._tokens)

    def __eq__(self, other: object) -> bool:
        has_same_frames = isinstance(other, PackedTokens) and self.frames == other.frames
        return has_same_frames or (isinstance(other, Sequence) and len(other) == len(self) and [*other] == self._tokens)
