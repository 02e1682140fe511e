"""Keeps each saved chat's KV state on disk, so that it need not be read again.

A file is llama.cpp's sequence state, then the ids (int32), their count (uint32) and a checksum of all before it
and of the weights' key.
"""

import shutil
import struct
from array import array
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import xxhash

from chatapp.folders import cache_folder, make_private, written_whole
from chatapp.limits import MB
from chatapp.prefixes import common_length

# Fewer tokens than this are read about as fast as a snapshot is loaded.
WORTHWHILE_TOKENS = 48
_SNAPSHOTS_A_CHAT = 4
_COUNT = struct.Struct("<I")
_CHECKSUM_BYTES = 8
# At least llama.cpp's header, the count and the checksum.
_FRAME_BYTES = 64


def _root() -> Path:
    return cache_folder() / "kv"


def _folder(chat_id: str) -> Path:
    return _root() / xxhash.xxh3_64_hexdigest(chat_id.encode())


def _tombstone(chat_id: str) -> Path:
    return _folder(chat_id).with_suffix(".deleted")


def forget_chat(chat_id: str) -> None:
    """Remove a chat's snapshots, and leave an empty file that tells other windows' workers not to save more."""
    with suppress(OSError):
        make_private(_root())
        _tombstone(chat_id).touch(mode=0o600)
    shutil.rmtree(_folder(chat_id), ignore_errors=True)


def revive_chat(chat_id: str) -> None:
    """Allow snapshots again for a chat that was deleted and has now been imported."""
    with suppress(OSError):
        _tombstone(chat_id).unlink()


def weights_key(path: Path, *settings: object) -> str:
    """A hash that identifies a model file and these settings. It reads only samples of the file."""
    status = path.stat()
    digest = xxhash.xxh3_64(repr((status.st_size, status.st_mtime_ns, settings)).encode())
    with path.open("rb") as file:
        for part in range(16):
            file.seek(status.st_size * part // 16)
            digest.update(file.read(16_384))
    return digest.hexdigest()


class Snapshots:
    """One chat's snapshots for one model. They only save time, so a failure to read or write one is no error."""

    def __init__(self, chat_id: str, key: str, budget_mb: int, rewinds: bool) -> None:
        self.chat_id = chat_id
        self._folder = _folder(chat_id)
        self._key = key
        self._budget = budget_mb * MB
        self._rewinds = rewinds

    def best(self, ids: list[int]) -> tuple[int, Path, list[int]] | None:
        """Find the snapshot that shares the longest prefix with `ids`. Returns that length, its file and its ids."""
        found = [(common_length(saved, ids), path, saved) for path, saved in self._all()]
        return max((entry for entry in found if self._rewinds or entry[0] == len(entry[2])), default=None)

    def verify(self, path: Path) -> bool:
        """Whether the checksum is right. A damaged file is removed, and a sound one is marked as recently used."""
        with suppress(OSError):
            with path.open("rb") as file:
                size = file.seek(-_CHECKSUM_BYTES, 2)
                is_whole = file.read() == _checksum(path, size, self._key)
            if is_whole:
                path.touch()
                return True
            path.unlink()
        return False

    def save(self, ids: list[int], size: int, write_state: Callable[[Path], bool]) -> None:
        packed = array("i", ids).tobytes()
        size += len(packed) + _FRAME_BYTES
        if size > self._budget or _tombstone(self.chat_id).exists():
            return
        path = self._folder / f"{self._key}-{xxhash.xxh3_64_hexdigest(packed)}.kv"
        with suppress(OSError):
            older = self._all()
            _trim(list(_root().glob("*/*")), self._budget - size)
            with written_whole(path) as partial:
                if not write_state(partial):
                    raise OSError
                with partial.open("ab") as file:
                    file.write(packed + _COUNT.pack(len(ids)))
                    file.flush()
                    file.write(_checksum(partial, file.tell(), self._key))
            for age, (other, saved) in enumerate(older, 2):
                is_covered = self._rewinds and len(saved) - common_length(saved, ids) < WORTHWHILE_TOKENS
                if other != path and (is_covered or age > _SNAPSHOTS_A_CHAT):
                    other.unlink(missing_ok=True)
        if _tombstone(self.chat_id).exists():  # The chat was deleted during the write.
            forget_chat(self.chat_id)

    def _all(self) -> list[tuple[Path, list[int]]]:
        """Each snapshot's file and ids, newest first."""
        found = []
        for path in self._folder.glob(f"{self._key}-*.kv"):
            with suppress(OSError, ValueError), path.open("rb") as file:
                end = file.seek(-_COUNT.size - _CHECKSUM_BYTES, 2)
                (count,) = _COUNT.unpack(file.read(_COUNT.size))
                file.seek(end - 4 * count)
                found.append((path.stat().st_mtime_ns, path, array("i", file.read(4 * count)).tolist()))
        return [(path, ids) for _, path, ids in sorted(found, reverse=True)]


def _checksum(path: Path, size: int, key: str) -> bytes:
    digest = xxhash.xxh3_64(key.encode())
    with path.open("rb", buffering=0) as file:
        while size and (block := file.read(min(size, 1 << 18))):
            digest.update(block)
            size -= len(block)
    return digest.digest()


def _trim(paths: list[Path], budget: int) -> None:
    """Remove the least recently used files until the rest fit."""
    for status, path in sorted(((path.stat(), path) for path in paths), key=lambda pair: -pair[0].st_mtime_ns):
        budget -= status.st_size
        if budget < 0:
            path.unlink(missing_ok=True)
