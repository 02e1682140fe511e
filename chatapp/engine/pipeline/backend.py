"""What the pipeline needs of a model, whether it runs here or on a server."""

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
    """Once `stop` is set, whatever is running raises `StoppedError`. `request` says whose KV cache the ids go into.

    The last four members do nothing here. Only a backend that keeps its own KV cache needs them.
    """

    tokenizer: Tokenizer
    loaded: Loaded
    stop: StopFlag
    suppressed_ids: Sequence[int]

    def read(self, request: Request, ids: Sequence[int]) -> Iterator[Reading]:
        """Prefill `ids`."""

    def predict(self, request: Request, ids: Sequence[int], first: int, wanted: Sequence[int] = ()) -> Iterator[Scores]:
        """Every token's logprob after `ids[:first]`, and so on up to after all of `ids`; -inf where unknown.

        `wanted` names the tokens that matter most in the last row.
        """

    def generate(
        self, request: Request, ids: Sequence[int], sampler: Sampler, limit: int
    ) -> Generator[Reading | Token]:
        """Prefill `ids`, then give tokens until there are `limit` or the model ends."""

    @property
    def chat(self) -> str | None:
        """The saved chat that the KV cache belongs to."""
        return None

    def read_ahead(self, request: Request, ids: list[int], at_least: int = 1) -> Iterator[None]:
        """Like `read`, in short steps. Does nothing unless `at_least` tokens are new."""
        return iter(())

    def save_snapshot(self, *, leaving: bool) -> None:
        """Write the KV cache to disk if that is worthwhile. `leaving` means that its chat is no longer in use."""
        return

    def forget(self, chat: str) -> None:
        """Drop the KV cache and the snapshots of a deleted chat."""
        return


def recommended(values: Mapping[str, str]) -> dict[str, Any]:
    """The settings that a model's file or a server suggests, without any that are out of range."""
    settings: dict[str, Any] = {}
    for name, value in values.items():
        with suppress(UsageError):
            settings |= parse_settings({name: value})
    return settings
