"""Keeps the tokens of a reply that was cut, and with them their probabilities and the KV cache."""

from collections.abc import Sequence, Set
from itertools import accumulate, takewhile

from chatapp.prefixes import common_length
from chatapp.tokens import Tokenizer


def with_old_ids(
    tokenizer: Tokenizer, text: str, fresh: tuple[int, ...], old: Sequence[int], barred: Set[int]
) -> tuple[int, ...]:
    """Ids for `text`: those of `old` up to the last boundary that it shares with `fresh`, and then those of `fresh`.

    With the old tokens `un|b|el|ief` and the fresh ones `unb|elie|vable`, the result is `un|b|elie|vable`.
    `fresh` decides where a control token must be. It also decides where an id in `barred` may be.
    """
    old = list(takewhile(lambda token_id: 0 <= token_id < tokenizer.size and tokenizer.piece(token_id), old))
    if not (old and fresh):
        return fresh
    # SentencePiece's leading space is no part of the text, and either side may have it without the other.
    spaces = [(0, 0)]
    if tokenizer.adds_space:
        fresh_adds = _leading_spaces(tokenizer.join(fresh)) > _leading_spaces(text.encode())
        if fresh_adds != tokenizer.piece(old[0]).startswith(b" "):
            spaces.append((0, 1) if fresh_adds else (1, 0))
    old_count, fresh_count = max(_last_shared(tokenizer, old, fresh, barred, *skipped) for skipped in spaces)
    return (*old[:old_count], *fresh[fresh_count:])


def _last_shared(
    tokenizer: Tokenizer, old: Sequence[int], fresh: Sequence[int], barred: Set[int], old_skip: int, fresh_skip: int
) -> tuple[int, int]:
    """How many old and how many fresh tokens come before their last common boundary. Each side skips some bytes."""
    old_starts, fresh_starts = _starts(tokenizer, old, old_skip), _starts(tokenizer, fresh, fresh_skip)
    old_places, fresh_places = set(zip(old_starts, old, strict=False)), set(zip(fresh_starts, fresh, strict=False))
    shared = min(
        [
            common_length(tokenizer.join(old)[old_skip:], tokenizer.join(fresh)[fresh_skip:]),
            *(start for start, token_id in old_places - fresh_places if token_id in barred),
            *(start for start, token_id in fresh_places - old_places if token_id in tokenizer.control_ids),
        ]
    )
    end = max((start for start in set(old_starts) & set(fresh_starts) if 0 < start <= shared), default=None)
    return (0, 0) if end is None else (old_starts.index(end), fresh_starts.index(end))


def _starts(tokenizer: Tokenizer, ids: Sequence[int], skip: int) -> list[int]:
    """The byte offset of each token, and then that of the end."""
    return list(accumulate((len(tokenizer.piece(token_id)) for token_id in ids), initial=-skip))


def _leading_spaces(data: bytes) -> int:
    return len(data) - len(data.lstrip(b" "))
