"""Replays byte-pair encoding step by step."""

from dataclasses import dataclass
from itertools import groupby, pairwise

from chatapp.errors import ChatappError
from chatapp.limits import MERGED_WORD_BYTES
from chatapp.tokens.merge_rules import MergeRules
from chatapp.tokens.presplit import split_words
from chatapp.tokens.tokenizer import Tokenizer


@dataclass(frozen=True)
class Merge:
    """One step: `left` and `right`, at `index` in the word, were joined. `parts` is the word after that."""

    left: bytes
    right: bytes
    rank: int
    index: int
    parts: tuple[bytes, ...]


@dataclass(frozen=True)
class Word:
    """One word of the pre-split. `parts` are its bytes or characters before any merge, and `ids` its final tokens."""

    text: str
    parts: tuple[bytes, ...]
    merges: tuple[Merge, ...]
    ids: tuple[int, ...]
    taken_whole: bool = False  # the word is itself a token, so it skipped the merges


def explain_merges(tokenizer: Tokenizer, text: str, *, special: bool = False) -> list[Word]:
    """Split text into words, and list the merges of each. Raises if the ids differ from the real tokenizer's."""
    rules = tokenizer.merge_rules
    ids = tokenizer.encode(text, special=special)
    matched_first = rules.added_ids | tokenizer.control_ids
    explained: dict[str, Word] = {}
    words = []
    for is_added, run in groupby(ids, matched_first.__contains__):
        if is_added:
            words += [Word(tokenizer.decode([each]), (tokenizer.piece(each),), (), (each,), True) for each in run]
            continue
        # Decode the ids to get the text as the tokenizer's normalizer left it.
        for word in split_words(tokenizer.decode(run, continues=True), rules.patterns):
            if word not in explained:
                explained[word] = _merged(tokenizer, rules, word)
            words.append(explained[word])
    if [token_id for word in words for token_id in word.ids] != ids:
        raise ChatappError(f"The way that {tokenizer.name} splits this text cannot be reproduced: try another text.")
    return words


def _merged(tokenizer: Tokenizer, rules: MergeRules, word: str) -> Word:
    data = word.encode()
    if len(data) > MERGED_WORD_BYTES:
        raise ChatappError(f"A word has {len(data):,} bytes, and merges are shown for up to {MERGED_WORD_BYTES:,}.")
    start = parts = _bytes(data) if rules.starts_from_bytes else tuple(map(str.encode, word))
    ranks = [rules.rank(*pair) for pair in pairwise(parts)]
    merges = []
    while (best := min((rank for rank in ranks if rank is not None), default=None)) is not None:
        at = ranks.index(best)
        left, right = parts[at : at + 2]
        parts = (*parts[:at], left + right, *parts[at + 2 :])
        before = max(at - 1, 0)
        ranks[before : at + 2] = [rules.rank(*pair) for pair in pairwise(parts[before : at + 2])]
        merges.append(Merge(left, right, best, at, parts))
    if len(parts) > 1 and rules.whole_words and (whole := tokenizer.token_id(data)) is not None:
        return Word(word, start, (), (whole,), True)
    # A character that has no token falls back to its bytes.
    pieces = [each for part in parts for each in ((part,) if tokenizer.token_id(part) is not None else _bytes(part))]
    ids = tuple(found for found in map(tokenizer.token_id, pieces) if found is not None)
    return Word(word, start, tuple(merges), ids)


def _bytes(data: bytes) -> tuple[bytes, ...]:
    return tuple(bytes([byte]) for byte in data)
