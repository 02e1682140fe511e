"""Healing by brute force, which shares no code with the product's: slow, and with nothing pruned.

It finishes the typed text with every piece that can cover its end, and tokenizes each result. A (head, token) pair
counts only if the tokenizer really gave it.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from functools import cache
from itertools import accumulate

import numpy as np

from chatapp.chat.settings import Settings
from chatapp.engine.requests import Request
from chatapp.prefixes import common_length

# Pre-splits look at what follows a blank or an apostrophe.
_FOLLOWERS = (b"", b"x", b"1", b".", b" ", b"\n", b"l", b"e")
_CONTINUATION_BYTES = [bytes([byte]) for byte in range(0x80, 0xC0)]
# Pre-splits always end a word here, so the tokens before it are settled.
_WORD_END = re.compile(rb"(?<=[!-~])(?= )|(?<=[A-Za-z0-9])(?=\s)")


def best_pair(backend, prompt, typed):
    """The ids of the likeliest pair, after `prompt`."""
    pairs = real_pairs(backend.tokenizer, typed)
    first = next(iter(pairs))
    shared = max(min(common_length(first, head) for head in pairs), 0 if prompt else 1)
    weighed = []
    for head, tokens in pairs.items():
        rows = list(backend.predict(Request(Settings()), [*prompt, *head], len(prompt) + shared))
        own = sum(row[token_id] for row, token_id in zip(rows, head[shared:], strict=False))
        best = tokens[int(np.argmax(rows[-1][tokens]))]
        weighed.append((own + rows[-1][best], [*prompt, *head, best]))
    return max(weighed)[1]


def real_pairs(tokenizer, typed):
    """The tokens that can cover the end of `typed`, by the tokens before them."""
    ids = tokenizer.encode(typed)
    data = tokenizer.join(ids)
    first_cut = next(at for at in range(len(data)) if tokenizer.prefix_matches(data[at:]))
    starts = list(accumulate(map(len, map(tokenizer.piece, ids)), initial=0))
    ends = (word.start() for word in _WORD_END.finditer(data, 0, first_cut + 1))
    start = max((at for at in ends if at in starts), default=0)
    settled = ids[: starts.index(start)]
    return {(*settled, *head): tokens for head, tokens in _pairs_of_tail(tokenizer, data[start:]).items()}


@cache
def _pairs_of_tail(tokenizer, tail):
    remainders = (tail[at:] for at in range(len(tail)))
    endings = {tokenizer.piece(each)[len(rest) :] for rest in remainders for each in tokenizer.prefix_matches(rest)}
    pairs = defaultdict(set)
    for ending in sorted(endings):
        for text in _whole_texts(tail + ending, ending):
            whole = tokenizer.encode(text, continues=True)
            covering = bisect_left(list(accumulate(len(tokenizer.pieces[each]) for each in whole)), len(tail))
            pairs[tuple(whole[:covering])].add(whole[covering])
    return {head: sorted(tokens) for head, tokens in pairs.items()}


def _whole_texts(data, ending):
    """`data` as text, with each follower that could matter, or with each way to finish its last character."""
    if _text(data) is None:
        additions = [byte * count for byte in _CONTINUATION_BYTES for count in (1, 2, 3)]
    else:
        additions = _FOLLOWERS if len(ending) < 2 or ending[-1:].isspace() else [b""]
    return filter(None, (_text(data + addition) for addition in additions))


def _text(data):
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None
