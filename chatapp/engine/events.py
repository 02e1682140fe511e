"""What comes back. Every front end, and the store, reads this one stream.

A request gives `Started`, any number of `Reading`, perhaps `Healed`, any number of `Generated`, then `Finished`.
One that is refused gives `Finished` alone.
"""

from dataclasses import dataclass, field
from typing import Any

from chatapp.chat.reply import Finish, GivenPrompt, Healing, Seconds, Token, Usage


@dataclass(frozen=True)
class Loading:
    """`what` describes a download or an import, and is empty while the model itself loads."""

    what: str
    done: int = 0
    total: int = 0


@dataclass(frozen=True)
class Loaded:
    name: str
    quantization: str
    context: int
    vocabulary: str  # the tokenizer's fingerprint
    sampling: dict[str, Any] = field(default_factory=dict)  # the settings that the model's file recommends


@dataclass(frozen=True)
class Failed:
    """The engine did not load, or has died."""

    reason: str


@dataclass(frozen=True)
class Prepared:
    """What a request would be given if it were sent now."""

    format: str = ""
    can_think: bool = False
    prompt: GivenPrompt | None = None
    start: str = ""
    usage: Usage = field(default_factory=Usage)
    healing: Healing | None = None
    error: str | None = None


@dataclass(frozen=True)
class Started:
    """`text` is the reply so far: its `start`, then the text of any `kept` tokens."""

    prompt: GivenPrompt
    start: str
    text: str
    typed: tuple[Token, ...]
    kept: tuple[Token, ...]
    seed: int
    usage: Usage


@dataclass(frozen=True)
class Reading:
    """`done` of the prompt's `total` tokens are evaluated; `cached` of them, `cached_characters` long, already were."""

    done: int
    total: int
    cached: int
    cached_characters: int = 0


@dataclass(frozen=True)
class Healed:
    healing: Healing
    typed: tuple[Token, ...]


@dataclass(frozen=True)
class Generated:
    """`text` is what the token released, which may be nothing or include text that was held."""

    token: Token
    text: str


@dataclass(frozen=True)
class Scored:
    token: Token
    rank: int | None  # 1 is the likeliest; None where the model gave no figure


@dataclass(frozen=True)
class Finished:
    finish: Finish
    text: str = ""  # what was still held
    usage: Usage = field(default_factory=Usage)
    seconds: Seconds = field(default_factory=Seconds)
    error: str | None = None


type Event = Loading | Loaded | Failed | Prepared | Started | Reading | Healed | Generated | Scored | Finished
