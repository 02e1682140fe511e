"""What a back end tells `explain_merges` about its byte-pair encoding."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

type Rank = Callable[[bytes, bytes], int | None]


@dataclass(frozen=True)
class MergeRules:
    patterns: Sequence[str]  # the regular expressions that split text into words
    rank: Rank  # the lowest rank merges first, and None never merges
    starts_from_bytes: bool  # otherwise merging starts from characters
    whole_words: bool  # a word that is itself a token skips the merges
    added_ids: frozenset[int] = frozenset()  # tokens that are matched in the text before it is split


def pair_ranks(pairs: Iterable[Sequence[str]], to_bytes: Callable[[str], bytes]) -> Rank:
    """Rank each pair by its position in a file's list of merges."""
    ranks: dict[tuple[bytes, bytes], int] = {}
    for rank, (left, right) in enumerate(pairs):
        ranks.setdefault((to_bytes(left), to_bytes(right)), rank)
    return lambda left, right: ranks.get((left, right))
