"""What an engine is asked to do."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from chatapp.chat.reply import Healing, Token
from chatapp.chat.settings import Settings
from chatapp.chat.tree import Message


class EngineSpec(Struct, frozen=True):
    """What to load: the GGUF at the path `model`, or else the model on `server`."""

    model: str | None = None
    server: str | None = None
    vocabulary: str | None = None  # for a server: what `open_tokenizer` takes, or None for the server's own
    context: int | None = None
    threads: int | None = None
    gpu_layers: int = -1


class Resume(Struct, frozen=True):
    """Go on from a stored reply's own tokens. The last one may be an alternative to the token that was there."""

    typed: tuple[Token, ...]
    tokens: tuple[Token, ...]
    healing: Healing | None


class Request(Struct, frozen=True, tag=True):
    """Write one reply. With `messages` None, complete `start` as raw text."""

    settings: Settings
    messages: tuple[Message, ...] | None = None  # without their `reply` records
    start: str = ""
    resume: Resume | None = None
    # The ids of the reply that was cut to make `start`. They are used again, as far as they spell it.
    cut_from: tuple[int, ...] = ()
    tools: tuple[dict[str, Any], ...] = ()
    template: str | None = None  # the source of the file that `settings.template` names
    now: datetime | None = None
    bos: bool | None = None  # for raw text; None follows the vocabulary
    eos: bool = False
    chat: str | None = None  # the saved chat whose KV snapshots may be read and written
    earlier: tuple[tuple[int, ...], ...] = ()  # the ids of this reply's earlier versions, for speculative decoding
    id: int = 0  # the sender's choice; every event about this request carries it


class ReadAhead(Struct, frozen=True, tag=True):
    """Prefill a request that may be sent soon, and describe it. It is `settled` once typing has paused."""

    request: Request
    settled: bool


class Score(Struct, frozen=True, tag=True):
    """Give the probability of each token of `request.start`."""

    request: Request


class Forget(Struct, frozen=True, tag=True):
    """A chat was deleted, so the engine drops its KV cache and saves no more of it."""

    chat: str


class Stop(Struct, frozen=True, tag=True):
    """End the request with this id, whether it is running or waiting. Other requests go on."""

    request: int


type Command = Request | ReadAhead | Score | Forget | Stop
