"""Finds each token's position in its text, and the places where tokenizations of one text differ."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, product

from chatapp.safetext import well_formed
from chatapp.tokens.tokenizer import Tokenizer

type Span = tuple[int, int]

_SPACE = re.compile(rb"\s*")
_WORD = re.compile(rb"[\w\x80-\xff]+|.?")


@dataclass(frozen=True)
class Difference:
    """`text[start:end]` is split in more than one way. `tokens` has a range of indexes for each tokenization."""

    start: int
    end: int
    tokens: tuple[range, ...]


def token_offsets(tokenizer: Tokenizer, text: str, ids: Sequence[int]) -> list[Span]:
    """Each token's start and end in `text`, in characters.

    If a character takes several tokens, each spans the whole character. An added token, such as BOS, spans nothing.
    Where a normalizer rewrote a word, its tokens span the rest of that word.
    """
    data = well_formed(text).encode()
    return _in_characters(data, _byte_spans(tokenizer, data, ids))


def differences(text: str, tokenizations: Sequence[tuple[Tokenizer, Sequence[int]]]) -> list[Difference]:
    """Cut the text at the token boundaries that all tokenizations share, and return the parts that differ."""
    data = well_formed(text).encode()
    ends = [[end for _, end in _byte_spans(tokenizer, data, ids)] for tokenizer, ids in tokenizations]
    shared = {0, len(data)} | set.intersection(*map(set, ends))
    stretches, ranges = [], []
    for start, end in pairwise(sorted(shared)):
        tokens = tuple(range(bisect_right(each, start), bisect_right(each, end)) for each in ends)
        if len({frozenset(each[at.start : at.stop]) for each, at in zip(ends, tokens, strict=True)}) > 1:
            stretches.append((start, end))
            ranges.append(tokens)
    return [Difference(*span, tokens) for span, tokens in zip(_in_characters(data, stretches), ranges, strict=True)]


def _byte_spans(tokenizer: Tokenizer, data: bytes, ids: Sequence[int]) -> list[Span]:
    pieces = list(map(tokenizer.piece, ids))
    joined = b"".join(pieces)
    bos = len(pieces[0]) if ids and ids[0] == tokenizer.bos_id else 0
    eos = len(pieces[-1]) if ids and ids[-1] == tokenizer.eos_id else 0
    for before, after in product((bos + tokenizer.adds_space, bos, 0), (eos, 0)):
        if joined[before : len(joined) - after] == data:
            ends = accumulate(map(len, pieces), initial=-before)
            return list(pairwise(min(max(end, 0), len(data)) for end in ends))
    return _aligned_spans(tokenizer, data, ids, pieces)


def _aligned_spans(tokenizer: Tokenizer, data: bytes, ids: Sequence[int], pieces: Sequence[bytes]) -> list[Span]:
    """Match pieces to the text one by one, for when they do not join to exactly the text."""
    added = tokenizer.control_ids - ({tokenizer.unknown_id} - {tokenizer.bos_id, tokenizer.eos_id})
    spans: list[Span] = []
    folded, at, rewritten = data.lower(), 0, False
    for token_id, piece in zip(ids, pieces, strict=True):
        bare = piece.lower().removeprefix(b" ")
        after_space = _SPACE.match(data, at).end()  # type: ignore[union-attr]
        if data.startswith(piece, at):
            span, rewritten = (at, at + len(piece)), False
        elif folded.startswith(bare, start := after_space if bare else at):
            span, rewritten = (start, start + len(bare)), False
        elif token_id in added:
            span = (at, at)
        elif rewritten and not piece.startswith(b" ") and token_id != tokenizer.unknown_id:
            span = spans[-1]
        else:
            span, rewritten = _WORD.match(data, after_space).span(), True  # type: ignore[union-attr]
        spans.append(span)
        at = span[1]
    return spans


def _in_characters(data: bytes, spans: list[Span]) -> list[Span]:
    if data.isascii():
        return spans
    # Count the characters that begin before each byte. A span that starts inside a character covers all of it.
    begins = [byte & 0xC0 != 0x80 for byte in data] + [True]
    begun = list(accumulate(begins, initial=0))
    return [(begun[start] - (not begins[start]), begun[end]) for start, end in spans]
