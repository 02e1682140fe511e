"""What the engine needs of a model, whether it runs here or on a server."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol

from chatapp.chat.reply import Token
from chatapp.chat.settings import parse_settings
from chatapp.engine.events import Loaded, Reading
from chatapp.engine.pipeline.sampling import Sampler, Scores
from chatapp.engine.requests import Request
from chatapp.errors import UsageError
from chatapp.llamacpp.stop import StopFlag
from chatapp.tokens import Tokenizer


class Backend(Protocol):
    """Once `stop` is set, whatever is running raises `StoppedError`."""

    tokenizer: Tokenizer
    loaded: Loaded
    stop: StopFlag
    suppressed_ids: Sequence[int]
    known_tokens: int  # `predict` always has a figure for this many of the likeliest tokens
    limitation: str | None  # says so, where that is not all of them
    tokenizes_here: bool  # False where even counting tokens would send the text away

    def begin(self, request: Request) -> None:
        """The calls that follow serve this request."""

    def read(self, ids: Sequence[int]) -> Iterator[Reading]:
        """Bring `ids` into the cache."""

    def predict(self, ids: Sequence[int], first: int, wanted: Sequence[int] = ()) -> Iterator[Scores]:
        """Every token's logprob after `ids[:first]`, and so on up to after all of `ids`; -inf where unknown.

        `wanted` names the tokens that matter most in the last of them.
        """

    def generate(self, ids: Sequence[int], sampler: Sampler, limit: int) -> Generator[Reading | Token]:
        """Read `ids`, then give tokens until there are `limit` or the model ends."""


def recommended(values: Mapping[str, str]) -> dict[str, Any]:
    """The settings that a model's file or a server suggests, less those that are out of range here."""
    settings: dict[str, Any] = {}
    for name, value in values.items():
        with suppress(UsageError):
            settings |= parse_settings({name: value})
    return settings
