"""The record of how a reply was made. It is complete in itself, so the inspector needs no model."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct

type Finish = Literal["end", "stop", "length", "context", "cancelled", "error", "edited"]
TOP_COUNT = 10


class Token(NamedTuple):
    id: int | None  # None where a server did not give it
    piece: bytes
    logprob: float | None = None  # the model's own, before temperature and filters; None where no model gave one
    top: tuple["Token", ...] = ()  # the likeliest tokens at this position  # noqa: UP037 (NamedTuple evaluates it)


class CutShare(Struct, frozen=True, forbid_unknown_fields=True):
    """One way to back up over typed text, and its share of the probability of all the ways."""

    remainder: bytes
    candidates: int
    share: float | None


class Healing(Struct, frozen=True, forbid_unknown_fields=True):
    """The healing decision. In `top`, a token's `logprob` is its share of all (cut, candidate) pairs."""

    strategy: str
    backed_over: tuple[Token, ...] = ()
    cuts: tuple[CutShare, ...] = ()
    top: tuple[Token, ...] = ()
    chosen: Token | None = None
    remainder: bytes = b""  # the typed bytes that `chosen` covers
    unhealed: Token | None = None  # the likeliest next token after the text as it stands
    reason: str | None = None  # why nothing was healed, or what limits the figures


class GivenPrompt(Struct, frozen=True, forbid_unknown_fields=True):
    """What the model was given before the reply's own text.

    A stored prompt leaves out its first `shared` characters, because the previous reply's prompt has them.
    Offsets always count in the whole text.
    """

    text: str = ""
    controls: tuple[tuple[int, int], ...] = ()  # the start and end of each control token
    cached: int = 0  # how many characters were in the KV cache already
    shared: int = 0


class Usage(Struct, frozen=True, forbid_unknown_fields=True):
    prompt: int = 0
    cached: int = 0
    generated: int = 0
    dropped_turns: int = 0


class Seconds(Struct, frozen=True, forbid_unknown_fields=True):
    first_token: float | None = None
    total: float = 0.0


class Reply(Struct, forbid_unknown_fields=True):
    """The model saw the prompt, then `typed`, then `tokens`."""

    model: str = ""
    vocabulary: str = ""  # the tokenizer's fingerprint
    settings: dict[str, Any] = {}  # those that differ from their defaults
    seed: int = 0
    start: str = ""  # the reply start or raw text; the message's content begins with it
    # `start` as tokens, less what healing backed over. Those kept from a reply that was cut have their probabilities.
    typed: Sequence[Token] = ()
    tokens: Sequence[Token] = ()  # the generated ones; this only grows
    healing: Healing | None = None
    prompt: GivenPrompt = GivenPrompt()
    usage: Usage = Usage()
    seconds: Seconds = Seconds()
    finish: Finish | None = None  # None while it streams, or if the program died first
    error: str | None = None
