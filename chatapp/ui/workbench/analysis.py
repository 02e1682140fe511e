"""Tokenizes the part of a text around the cursor. Leaving out the rest keeps typing fast in a long text."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from chatapp.chat.reply import Healing, Token
from chatapp.engine.pipeline.cuts import tokens_of, vocabulary_healing
from chatapp.errors import ChatappError
from chatapp.tokens import Tokenizer, Word, differences, explain_merges, text_healing_cuts, token_offsets

_REACH = 1200
# Where every known pre-tokenizer splits: before a line that begins with a letter, or else before a word's space.
_BOUNDARIES = (re.compile(r"(?<=\S\n)(?=\w)"), re.compile(r"(?<=\w)(?= \w)"))


@dataclass(frozen=True)
class Analysis:
    name: str
    tokens: Sequence[Token]
    differing: frozenset[int]  # the tokens that the other tokenizer splits in another way
    current: int | None  # the token that ends at, or holds, the cursor
    word: Word | str | None  # its word's merges, or why there are none
    healing: Healing


def analyse(tokenizers: Sequence[Tokenizer], text: str, cursor: int) -> list[Analysis]:
    start = _boundary(text, cursor - _REACH) if cursor > _REACH else 0
    excerpt, cursor = text[start : _boundary(text, cursor + _REACH)], cursor - start
    encoded = [(tokenizer, tokenizer.encode(excerpt, continues=start > 0)) for tokenizer in tokenizers]
    stretches = differences(excerpt, encoded) if len(encoded) > 1 else []
    results = []
    for column, (tokenizer, ids) in enumerate(encoded):
        ends = [end for _, end in token_offsets(tokenizer, excerpt, ids)]
        current = min(bisect_left(ends, cursor), len(ids) - 1) if ids else None
        typed = excerpt[:cursor]
        typed_ids, cuts = text_healing_cuts(tokenizer, typed, continues=start > 0)
        results.append(
            Analysis(
                tokenizer.name,
                tokens_of(tokenizer, ids),
                frozenset(index for stretch in stretches for index in stretch.tokens[column]),
                current,
                None if current is None else _word_of(tokenizer, ids, current),
                vocabulary_healing(tokenizer, "weighted", typed, typed_ids, cuts, None),
            )
        )
    return results


def _boundary(text: str, near: int) -> int:
    found = (pattern.search(text, near, near + _REACH // 2) for pattern in _BOUNDARIES)
    return next((match.start() for match in found if match), near)


def _word_of(tokenizer: Tokenizer, ids: Sequence[int], index: int) -> Word | str | None:
    """The merges of the word that holds the token at `index`, or why there are none. Other words are not replayed."""
    starts = [at for at, token_id in enumerate(ids) if re.match(rb" \w", tokenizer.pieces[token_id])]
    first = max((at for at in starts if at <= index), default=0)
    last = min((at for at in starts if at > index), default=len(ids))
    try:
        words = explain_merges(tokenizer, tokenizer.decode(ids[first:last]))
    except ChatappError as error:
        return str(error)
    for word in words:
        first += len(word.ids)
        if first > index:
            return word
    return None
