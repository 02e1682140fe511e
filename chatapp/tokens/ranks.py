"""Reads tiktoken's rank files, and the JSON `tokenizer.model` that a vocabulary is saved as."""

import binascii
import hashlib
import re
from dataclasses import dataclass
from typing import Any

from chatapp.errors import ChatappError
from chatapp.limits import LARGEST_TOKEN_ID
from chatapp.tokens.presplit import GPT2, LLAMA3, O200K

RANK_LINE = re.compile(r"[ \t]*([A-Za-z0-9+/]+={0,2})[ \t]+([0-9]{1,9})[ \t]*")


@dataclass(frozen=True)
class Ranks:
    """A tiktoken vocabulary: its split pattern, the rank of each piece, and its control tokens."""

    pattern: str
    ranks: dict[bytes, int]
    controls: dict[str, int]


_LLAMA3_NAMES = [
    *("begin_of_text", "end_of_text", "reserved_special_token_0", "reserved_special_token_1", "finetune_right_pad_id"),
    *("step_id", "start_header_id", "end_header_id", "eom_id", "eot_id", "python_tag", "image"),
    *(f"reserved_special_token_{number}" for number in range(2, 246)),
]
_CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
_CL100K_IDS = {"endoftext": 100257, "fim_prefix": 100258, "fim_middle": 100259, "fim_suffix": 100260}

# A rank file holds neither its split pattern nor its control tokens, so we look both up by its SHA-256's start.
# tiktoken knows them for its encodings, but exposes them only after a download.
KNOWN_FILES = {
    "82e9d31979e92ab9": (LLAMA3, {name: 128000 + at for at, name in enumerate(_LLAMA3_NAMES)}),
    "223921b76ee99bde": (_CL100K, _CL100K_IDS | {"endofprompt": 100276}),
    "446a9538cb6c348e": (O200K, {"endoftext": 199999, "endofprompt": 200018}),
    "306cd27f03c1a714": (GPT2, {"endoftext": 50256}),  # r50k_base
    "94b5ca7dff4d0076": (GPT2, {"endoftext": 50256}),  # p50k_base
}


def read_rank_file(text: str, name: str) -> Ranks:
    """Parse a rank file, in which each line has a piece in base64 and its rank."""
    fields = text.split()
    tidy = "".join(map("{} {}\n".format, fields[::2], fields[1::2], strict=False))
    known = KNOWN_FILES.get(hashlib.sha256(tidy.encode()).hexdigest()[:16]) if len(fields) % 2 == 0 else None
    if known is None:
        for number, line in enumerate(text.splitlines(), 1):
            if line.strip() and not RANK_LINE.fullmatch(line):
                raise ChatappError(f"Line {number} of {name} is not a piece in base64 and its rank: get a new copy.")
        raise _unknown_pattern(name)
    ranks = dict(zip(map(binascii.a2b_base64, fields[::2]), map(int, fields[1::2]), strict=True))
    return Ranks(known[0], ranks, {f"<|{control}|>": token_id for control, token_id in known[1].items()})


def ranks_to_json(ranks: Ranks) -> dict[str, Any]:
    encoded = {binascii.b2a_base64(piece, newline=False).decode(): rank for piece, rank in ranks.ranks.items()}
    return {"pat_str": ranks.pattern, "special_tokens": ranks.controls, "mergeable_ranks": encoded}


def ranks_from_json(saved: dict[str, Any], name: str) -> Ranks:
    """Read a saved vocabulary, and refuse anything that would make tiktoken panic."""
    pattern, encoded, controls = saved.get("pat_str"), saved.get("mergeable_ranks"), saved.get("special_tokens", {})
    if not (isinstance(pattern, str) and isinstance(encoded, dict) and isinstance(controls, dict)):
        raise ChatappError(f"{name} needs an encoding_name, or else a pat_str, mergeable_ranks and special_tokens.")
    if pattern not in (known for known, _ in KNOWN_FILES.values()):
        raise _unknown_pattern(name)
    try:
        ranks = {binascii.a2b_base64(token, strict_mode=True): rank for token, rank in encoded.items()}
    except ValueError:
        raise ChatappError(f"{name} has a piece that is not base64.") from None
    ids = [*ranks.values(), *controls.values()]
    if not all(type(each) is int and 0 <= each <= LARGEST_TOKEN_ID for each in ids) or len(set(ids)) < len(ids):
        raise ChatappError(f"{name} must give each token a different id, from 0 to {LARGEST_TOKEN_ID:,}.")
    if b"" in ranks or "" in controls or not all(bytes([byte]) in ranks for byte in range(256)):
        raise ChatappError(f"{name} must have a token for each of the 256 bytes, and no empty one.")
    return Ranks(pattern, ranks, controls)


def _unknown_pattern(name: str) -> ChatappError:
    return ChatappError(f"The split pattern is unknown for the ranks in {name}: use a tokenizer.json or a GGUF.")
