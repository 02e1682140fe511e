"""The record of how a reply was made. It is complete in itself, so the inspector needs no model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

type Finish = Literal["end", "stop", "length", "context", "cancelled", "error"]
TOP_COUNT = 10


class Token(NamedTuple):
    """`logprob` is the model's own, before temperature and filters, or None where no model gave one."""

    id: int
    piece: bytes
    logprob: float | None = None
    top: tuple[Token, ...] = ()


@dataclass(frozen=True)
class CutShare:
    remainder: bytes
    candidates: int
    share: float | None


@dataclass(frozen=True)
class Healing:
    """The healing decision. In `top`, a token's `logprob` is its share of all (cut, candidate) pairs."""

    strategy: str
    backed_over: tuple[Token, ...] = ()
    cuts: tuple[CutShare, ...] = ()
    top: tuple[Token, ...] = ()
    chosen: Token | None = None
    remainder: bytes = b""  # the typed bytes that `chosen` covers
    unhealed: Token | None = None  # the likeliest next token after the text as it stands
    reason: str | None = None  # why nothing was healed, or what limits the figures


@dataclass(frozen=True)
class GivenPrompt:
    """What the model was given before the reply's own text.

    A stored one leaves out its first `shared` characters, which are those of the previous reply's prompt.
    Offsets always count in the whole text.
    """

    text: str = ""
    controls: tuple[tuple[int, int], ...] = ()  # the start and end of each control token
    cached: int = 0  # how many characters were in the cache already
    shared: int = 0


@dataclass(frozen=True)
class Usage:
    prompt: int = 0
    cached: int = 0
    generated: int = 0
    dropped_turns: int = 0


@dataclass(frozen=True)
class Seconds:
    first_token: float | None = None
    total: float = 0.0


@dataclass
class Reply:
    """The model saw the prompt, then the ids of `typed`, then those of `tokens`."""

    model: str = ""
    vocabulary: str = ""  # the tokenizer's fingerprint
    settings: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    start: str = ""  # the reply start or raw text; the message's content begins with it
    typed: Sequence[Token] = ()  # `start` as tokens, less what healing backed over
    tokens: Sequence[Token] = ()  # only ever grows
    healing: Healing | None = None
    prompt: GivenPrompt = GivenPrompt()
    usage: Usage = Usage()
    seconds: Seconds = Seconds()
    finish: Finish | None = None  # None while it streams, or if the program died first
    error: str | None = None
