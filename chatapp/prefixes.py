"""Compares runs of ids, or of characters."""

from bisect import bisect_left
from collections.abc import Sequence


def common_length[Item](first: Sequence[Item], second: Sequence[Item]) -> int:
    """The length of the longest common prefix of two lists, or two strings. Slices compare at C speed."""
    lengths = range(1, min(len(first), len(second)) + 1)
    if first[: len(lengths)] == second[: len(lengths)]:
        return len(lengths)
    return bisect_left(lengths, True, key=lambda length: first[:length] != second[:length])
