"""What an engine reports. Every front end reads this one stream.

A request gives `Started`, any number of `Reading`, perhaps `Healed`, any number of `Generated`, then `Finished`.
One that is refused, or stopped before its prompt is built, gives `Finished` alone.
"""

from typing import Any

from msgspec import Struct

from chatapp.chat.reply import Finish, GivenPrompt, Healing, Seconds, Token, Usage


class Capabilities(Struct, frozen=True):
    """What an engine can do. Callers ask this, and never test an engine's class."""

    token_ids: bool = True  # it takes and gives ids, so a reply can go on from one of its tokens
    known_tokens: int | None = None  # it gives the probability of only this many of the likeliest; None is all
    reads_ahead: bool = True  # it runs on this machine, so it may be given text that has not been sent
    tokenizes_here: bool = True  # False where even counting tokens would send the text away


class Loading(Struct, frozen=True, tag=True):
    """`what` describes a download or an import, and is empty while the model itself loads."""

    what: str
    done: int = 0
    total: int = 0


class Loaded(Struct, frozen=True, tag=True):
    name: str
    quantization: str
    context: int
    vocabulary: str  # the tokenizer's fingerprint
    sampling: dict[str, Any]  # the settings that the model's file recommends
    capabilities: Capabilities = Capabilities()


class Failed(Struct, frozen=True, tag=True):
    """The engine did not load, or has died."""

    reason: str


class RequestEvent(Struct, frozen=True, kw_only=True, tag=True):
    """An event about one reply of one request. The ids let a reader tell interleaved replies apart."""

    request: int = 0
    reply: int = 0  # always 0 so far, since every request asks for one reply


class Prepared(RequestEvent, frozen=True):
    """The answer to `ReadAhead`: what the model would be given if the request were sent now."""

    format: str = ""
    can_think: bool = False
    prompt: GivenPrompt | None = None
    start: str = ""
    usage: Usage = Usage()
    healing: Healing | None = None
    error: str | None = None


class Started(RequestEvent, frozen=True):
    """`text` is the reply so far: its `start`, then the text of any `kept` tokens."""

    prompt: GivenPrompt
    start: str
    text: str
    typed: tuple[Token, ...]
    kept: tuple[Token, ...]
    seed: int
    usage: Usage


class Reading(RequestEvent, frozen=True):
    """Prefill has evaluated `done` of `total` tokens. The KV cache held `cached` of them already."""

    done: int
    total: int
    cached: int
    cached_characters: int = 0


class Healed(RequestEvent, frozen=True):
    healing: Healing
    typed: tuple[Token, ...]


class Generated(RequestEvent, frozen=True):
    """`text` is what the token released. It may be empty, or include text that was held back."""

    token: Token
    text: str


class Scored(RequestEvent, frozen=True):
    token: Token
    rank: int | None  # 1 is the likeliest; None where the model gave no figure


class Finished(RequestEvent, frozen=True):
    finish: Finish
    text: str = ""  # what was still held back
    usage: Usage = Usage()
    seconds: Seconds = Seconds()
    error: str | None = None


type Event = Loading | Loaded | Failed | Prepared | Started | Reading | Healed | Generated | Scored | Finished
