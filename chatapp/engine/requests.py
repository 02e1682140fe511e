"""What the engine is asked to do."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from chatapp.chat.reply import Healing, Token
from chatapp.chat.settings import Settings


@dataclass(frozen=True)
class EngineSpec:
    """What to load. With a `server`, `vocabulary` is a tokenizer's source, or None for the server's own."""

    model: Path | None = None
    server: str | None = None
    vocabulary: str | Path | None = None
    context: int | None = None
    threads: int | None = None
    gpu_layers: int = -1


@dataclass(frozen=True)
class Resume:
    """Go on from a stored reply's own ids. The last token may be an alternative to the one that was there."""

    typed: tuple[Token, ...]
    tokens: tuple[Token, ...]
    healing: Healing | None


@dataclass(frozen=True)
class Request:
    """Write one reply. With `messages` None, complete `start` as raw text."""

    settings: Settings
    messages: tuple[dict[str, Any], ...] | None = None
    start: str = ""
    resume: Resume | None = None
    tools: tuple[dict[str, Any], ...] = ()
    template: str | None = None  # the source of the file that `settings.template` names
    now: datetime | None = None
    bos: bool | None = None  # for raw text; None follows the vocabulary
    eos: bool = False
    chat: str | None = None  # the saved chat whose snapshots may be read and written
    earlier: tuple[tuple[int, ...], ...] = ()  # the ids of this reply's earlier versions, to draft from


@dataclass(frozen=True)
class ReadAhead:
    """A request that may be sent soon. It is `settled` once typing has paused."""

    request: Request
    settled: bool


@dataclass(frozen=True)
class Score:
    """Give the probability of each token of `request.start`."""

    request: Request


@dataclass(frozen=True)
class Forget:
    """A chat was deleted, so nothing more of it may be saved."""

    chat: str


@dataclass(frozen=True)
class Stop:
    pass


type Command = Request | ReadAhead | Score | Forget | Stop
