"""What the engine needs of a model, whether it runs here or on a server."""

from collections.abc import Generator, Iterator, Sequence
from typing import Protocol

from chatapp.chat.reply import Token
from chatapp.engine.events import Loaded, Reading
from chatapp.engine.requests import Request
from chatapp.engine.sampling import Sampler, Scores
from chatapp.llamacpp.stop import StopFlag
from chatapp.tokens import Tokenizer


class Backend(Protocol):
    """Once `stop` is set, whatever is running raises `StoppedError`."""

    tokenizer: Tokenizer
    loaded: Loaded
    stop: StopFlag
    suppressed_ids: Sequence[int]
    limitation: str | None  # what `predict` cannot give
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
