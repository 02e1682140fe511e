"""Where typed text can be cut, so that the model may choose a token that covers its end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from chatapp.tokens.heads import Tail
from chatapp.tokens.tokenizer import Tokenizer

type Strategy = Literal["weighted", "suffix"]


@dataclass(frozen=True)
class Cut:
    """The pieces of `ids[:keep] + head`, then `remainder`, are exactly the bytes of `ids`."""

    keep: int
    head: tuple[int, ...]
    remainder: bytes
    candidates: Sequence[int]


def healing_cuts(tokenizer: Tokenizer, ids: Sequence[int], strategy: Strategy = "weighted") -> list[Cut]:
    """The cuts of a text's own tokens, longest remainder first. None crosses a control token.

    `weighted` gives every cut, so however the text goes on, its tokens begin with one cut's head and one of its
    candidates. Several heads may share a remainder. `suffix` gives only the first cut between two of `ids`.
    """
    tail = Tail(tokenizer, ids)
    cuts = []
    for at in tail.cut_positions:
        remainder = tail.data[at:]
        candidates = tokenizer.prefix_matches(remainder)
        if strategy == "weighted":
            cuts += [Cut(keep, fresh, remainder, candidates) for keep, fresh in tail.heads(at)]
        elif head := tail.typed_head(at):
            return [Cut(head.keep, (), remainder, candidates)]
    return cuts


def text_healing_cuts(
    tokenizer: Tokenizer, text: str, strategy: Strategy = "weighted", *, continues: bool = False
) -> tuple[list[int], list[Cut]]:
    """The text's ids, and their cuts."""
    ids = tokenizer.encode(text, continues=continues)
    return ids, healing_cuts(tokenizer, ids, strategy)


def classic_healing(tokenizer: Tokenizer, typed: str | Sequence[int]) -> tuple[int, Sequence[int]]:
    """The index of the token to generate from, and the ids allowed there. With nothing to heal: the end, and none."""
    ids = tokenizer.encode(typed) if isinstance(typed, str) else typed
    cuts = healing_cuts(tokenizer, ids, "suffix")
    return (cuts[0].keep, cuts[0].candidates) if cuts else (len(ids), ())
