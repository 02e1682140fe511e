"""Finds how long a prefix two lists of ids, or two strings, share."""

from bisect import bisect_left
from collections.abc import Sequence


def common_length[Item](first: Sequence[Item], second: Sequence[Item]) -> int:
    """The length of the longest common prefix. It bisects over slices, which compare far faster than a Python loop."""
    lengths = range(1, min(len(first), len(second)) + 1)
    if first[: len(lengths)] == second[: len(lengths)]:
        return len(lengths)
    return bisect_left(lengths, True, key=lambda length: first[:length] != second[:length])
