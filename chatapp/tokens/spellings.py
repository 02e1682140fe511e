"""Finds control tokens, such as `<|im_end|>`, written out in text."""

import re
from collections.abc import Iterable
from itertools import groupby

from chatapp.prefixes import common_length


def spellings_pattern(spellings: Iterable[str]) -> re.Pattern[str]:
    """Build a pattern whose group 1 is the longest of these strings. It is a trie, so thousands of them stay fast."""
    ordered = sorted(filter(None, spellings))
    return re.compile(f"({_branch(ordered)})" if ordered else "(?!)")


def _branch(ordered: list[str]) -> str:
    shared = ordered[0][: common_length(ordered[0], ordered[-1])]
    rests = [rest for spelling in ordered if (rest := spelling[len(shared) :])]
    if not rests:
        return re.escape(shared)
    branches = "|".join(_branch(list(group)) for _, group in groupby(rests, lambda rest: rest[0]))
    return f"{re.escape(shared)}(?:{branches}){'?' if len(rests) < len(ordered) else ''}"
