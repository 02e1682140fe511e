"""A reply's record as JSON values and back, for both the store and the export."""

import json
import math
import struct
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any

from chatapp.chat.reply import CutShare, Healing, Token
from chatapp.safetext import well_formed
from chatapp.store.shapes import Reader, hexadecimal, listed, number, optional, record, text, whole

_FLOAT32 = struct.Struct("<f")
_LOWEST_LOGPROB = -1e38  # stands for minus infinity, which JSON lacks


def to_json(value: Any, label: Callable[[bytes], str] | None = None) -> Any:
    """Any part of a reply as JSON values. Bytes become hexadecimal."""
    if isinstance(value, Token):
        token: dict[str, Any] = {"id": value.id, "hex": value.piece.hex()}
        if label:
            token["label"] = label(value.piece)
        if value.logprob is not None and not math.isnan(value.logprob):
            token["logprob"] = _as_stored(value.logprob)
        if value.top:
            token["top"] = to_json(value.top, label)
        return token
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, dict) or is_dataclass(value):
        return {key: to_json(item, label) for key, item in (value if isinstance(value, dict) else vars(value)).items()}
    return [to_json(item, label) for item in value]


def _as_stored(logprob: float) -> float:
    """The float32 that a frame keeps, so that a chat exports the same before and after it is stored."""
    (stored,) = _FLOAT32.unpack(_FLOAT32.pack(min(max(logprob, _LOWEST_LOGPROB), 0)))
    return float(f"{stored:.9g}")


def dump(value: Any) -> str:
    return well_formed(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def _token(id: int, hex: bytes, label: str = "", logprob: float | None = None, top: tuple[Token, ...] = ()) -> Token:
    return Token(id, hex, logprob, top)


read_count = whole(0, 2**53)
read_amount = number(0, 1e12)
_TOKEN: dict[str, Reader] = {
    "id": whole(-(2**31), 2**31 - 1),
    "hex": hexadecimal,
    "label": text,
    "logprob": optional(number(_LOWEST_LOGPROB, 0)),
}
_read_token = record(_token, ("id", "hex"), **_TOKEN, top=listed(record(_token, ("id", "hex"), **_TOKEN)))
read_tokens = listed(_read_token)
_read_cut = record(
    CutShare,
    ("remainder", "candidates", "share"),
    remainder=hexadecimal,
    candidates=read_count,
    share=optional(read_amount),
)
read_healing = record(
    Healing,
    ("strategy",),
    strategy=text,
    backed_over=read_tokens,
    cuts=listed(_read_cut),
    top=read_tokens,
    chosen=optional(_read_token),
    remainder=hexadecimal,
    unhealed=optional(_read_token),
    reason=optional(text),
)
