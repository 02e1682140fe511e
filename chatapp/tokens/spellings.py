"""Finds the spellings of control tokens in text."""

import re
from collections.abc import Iterable
from itertools import groupby

from chatapp.prefixes import common_length


def spellings_pattern(spellings: Iterable[str]) -> re.Pattern[str]:
    """Matches the longest of the spellings, as group 1. Shaped as a trie, so thousands cost no more than a few."""
    ordered = sorted(filter(None, spellings))
    return re.compile(f"({_branch(ordered)})" if ordered else "(?!)")


def _branch(ordered: list[str]) -> str:
    shared = ordered[0][: common_length(ordered[0], ordered[-1])]
    rests = [rest for spelling in ordered if (rest := spelling[len(shared) :])]
    if not rests:
        return re.escape(shared)
    branches = "|".join(_branch(list(group)) for _, group in groupby(rests, lambda rest: rest[0]))
    return f"{re.escape(shared)}(?:{branches}){'?' if len(rests) < len(ordered) else ''}"
