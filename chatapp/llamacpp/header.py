"""Reads parts of a GGUF file's header without loading llama.cpp."""

import codecs
import mmap
import struct
from pathlib import Path

from chatapp.errors import ChatappError
from chatapp.inputs import check_regular_file, opened

_HEADER_BYTES = 1 << 27
_STRING, _ARRAY = 8, 9  # gguf_type


def check_gguf(path: Path) -> None:
    """Raise ChatappError unless the file exists and starts as a GGUF does."""
    with opened(check_regular_file(path)) as file:
        start = file.read(64)
    if start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<"):
        raise ChatappError(f"{path} is a web page, not a GGUF file: download the file itself.")
    if not start.startswith(b"GGUF"):
        raise ChatappError(f"{path} is not a GGUF file.")


def check_rwkv(path: Path) -> None:
    """Refuse an RWKV vocabulary that lacks a byte. llama.cpp would loop, even while loading, until memory ran out."""
    with _mapped(path) as data:
        if _seek(data, _string(b"tokenizer.ggml.model") + struct.pack("<I", _STRING)) and _read(data) == b"rwkv":
            for escaped in (repr(bytes([byte]))[2:-1] for byte in range(256)):
                if not _seek(data, _string(escaped.encode())):
                    raise ChatappError(f"{path} is malformed: its RWKV vocabulary has no token for '{escaped}'.")


def string_array(path: Path, key: bytes) -> list[bytes]:
    """Read an array from a header that llama.cpp has parsed. Its C API hides arrays, and `gguf` takes seconds."""
    with _mapped(path) as data:
        found = _seek(data, _string(key) + struct.pack("<II", _ARRAY, _STRING))
        return [_read(data) for _ in range(int.from_bytes(data.read(8), "little") if found else 0)]


def _mapped(path: Path) -> mmap.mmap:
    with opened(path) as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _string(text: bytes) -> bytes:
    return struct.pack("<Q", len(text)) + text


def _read(data: mmap.mmap) -> bytes:
    return data.read(min(int.from_bytes(data.read(8), "little"), _HEADER_BYTES))


def _seek(data: mmap.mmap, entry: bytes) -> bool:
    """Move to just after `entry`, and say whether the header has it."""
    if (start := data.find(entry, 0, _HEADER_BYTES)) >= 0:
        data.seek(start + len(entry))
    return start >= 0
