"""Tokens, healing decisions and replies as JSON values, for the export and the command line."""

import math
import struct
from collections.abc import Callable
from typing import Any

import msgspec

from chatapp.chat.reply import Token
from chatapp.tokens import label

LOWEST_LOGPROB = -1e38  # stands for minus infinity, which JSON lacks
_FLOAT32 = struct.Struct("<f")


def token_json(token: Token) -> dict[str, Any]:
    fields: dict[str, Any] = {"id": token.id, "hex": token.piece.hex(), "label": label(token.piece)}
    if token.logprob is not None and not math.isnan(token.logprob):
        # The store keeps float32. Rounding to that makes a chat export the same before and after it is saved.
        (stored,) = _FLOAT32.unpack(_FLOAT32.pack(min(max(token.logprob, LOWEST_LOGPROB), 0)))
        fields["logprob"] = float(f"{stored:.9g}")
    return fields | {"top": list(map(token_json, token.top))} if token.top else fields


def as_json(value: Any, token: Callable[[Token], Any] = token_json) -> Any:
    """Any part of a reply. Bytes become hexadecimal, and `token` converts each token."""
    match value:
        case Token():
            return token(value)
        case msgspec.Struct():
            return {name: as_json(item, token) for name, item in msgspec.structs.asdict(value).items()}
        case tuple() | list():
            return [as_json(item, token) for item in value]
        case float() if not math.isfinite(value):
            return None
    return value.hex() if isinstance(value, bytes) else value
