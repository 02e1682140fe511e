"""Replays byte-pair encoding step by step."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from chatapp.errors import ChatappError
from chatapp.limits import MERGED_WORD_BYTES
from chatapp.tokens.presplit import split_words
from chatapp.tokens.tokenizer import Tokenizer

type Rank = Callable[[bytes, bytes], int | None]


@dataclass(frozen=True)
class MergeRules:
    patterns: Sequence[str]
    rank: Rank
    starts_from_bytes: bool
    """Otherwise from characters."""
    whole_words: bool
    """Whether a word that is itself a token is taken whole, wherever its merges lead."""
    added_ids: frozenset[int] = frozenset()
    """Tokens that are matched in the text before it is split."""


@dataclass(frozen=True)
class Merge:
    """The pair at `index` was joined, which left `parts`."""

    left: bytes
    right: bytes
    rank: int
    index: int
    parts: tuple[bytes, ...]


@dataclass(frozen=True)
class Word:
    """`parts` are its bytes or characters before any merge, and `ids` its tokens at the end."""

    text: str
    parts: tuple[bytes, ...]
    merges: tuple[Merge, ...]
    ids: tuple[int, ...]
    taken_whole: bool = False
    """Its token was looked up, not reached by merges."""


def pair_ranks(pairs: Iterable[Sequence[str]], to_bytes: Callable[[str], bytes]) -> Rank:
    """From a file's list of merges, first to last."""
    ranks: dict[tuple[bytes, bytes], int] = {}
    for rank, (left, right) in enumerate(pairs):
        ranks.setdefault((to_bytes(left), to_bytes(right)), rank)
    return lambda left, right: ranks.get((left, right))


def explain_merges(tokenizer: Tokenizer, text: str, *, special: bool = False) -> list[Word]:
    """Each word of the pre-split, with its merges. Their ids are checked against the real tokenizer's."""
    rules = tokenizer.merge_rules()
    ids = tokenizer.encode(text, special=special)
    matched_first = rules.added_ids | tokenizer.control_ids
    explained: dict[str, Word] = {}
    words = []
    for is_added, run in groupby(ids, matched_first.__contains__):
        if is_added:
            words += [Word(tokenizer.decode([each]), (tokenizer.piece(each),), (), (each,), True) for each in run]
            continue
        # The text is read back from the ids, so that it is as the tokenizer's normalizer left it.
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
    # A character that is no token falls back to its bytes.
    pieces = [each for part in parts for each in ((part,) if tokenizer.token_id(part) is not None else _bytes(part))]
    return Word(
        word, start, tuple(merges), tuple(found for found in map(tokenizer.token_id, pieces) if found is not None)
    )


def _bytes(data: bytes) -> tuple[bytes, ...]:
    return tuple(bytes([byte]) for byte in data)
