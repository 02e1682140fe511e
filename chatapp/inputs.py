"""Reads users' text, JSON and TOML, and enforces the limits on size and nesting."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from chatapp import limits
from chatapp.errors import ChatappError, UsageError

# tomllib takes quadratic time and memory over the parts of a dotted key, so deep keys are refused before parsing.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\."""
_DEEP_KEY = rf"(?m)(?:^|[\[{{,])(?:{_KEY_PART}){{{limits.JSON_DEPTH}}}"


def user_path(name: str) -> Path:
    """Turn a typed name into a path, and expand `~` to the home folder."""
    try:
        if b"\0" not in os.fsencode(name):
            return Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises on an unknown ~user)
    except UnicodeEncodeError:
        pass
    raise UsageError(f"No file can be named {name[:60]!r}.")


def read_stream(stream: IO[bytes], name: str, limit: int = limits.TEXT_FILE_BYTES, encoding: str = "utf-8-sig") -> str:
    """Read the whole stream as UTF-8. Pass the encoding `utf-8` to keep a byte order mark."""
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise ChatappError(f"{name} is larger than the limit of {limit // limits.MB} MB.")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        where = f" (line {line})" if line > 1 else ""
        raise ChatappError(f"{name} is not UTF-8 text{where}: save it as UTF-8.") from None
    # UTF-16 is often valid UTF-8. Every other byte is then 0 for Latin letters, and at most 8 for Greek to Arabic.
    if data.count(0) > 1 and sum(map(data.count, range(9))) > len(data) / 4:
        raise ChatappError(f"{name} is not UTF-8 text (it is full of NUL bytes, as UTF-16 is): save it as UTF-8.")
    return text


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """Open a file for reading bytes. A failure to open or read it raises ChatappError."""
    try:
        with path.open("rb") as stream:
            yield stream
    except OSError as error:
        raise ChatappError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: Path, limit: int = limits.TEXT_FILE_BYTES) -> str:
    with opened(path) as stream:
        return read_stream(stream, str(path), limit)


def check_regular_file(path: Path) -> Path:
    """Refuse a folder, a pipe or a device. Reading the last two could block for ever."""
    if path.exists() and not path.is_file():
        raise ChatappError(f"Cannot read {path}: it is not a regular file.")
    return path


def read_regular_file(path: Path, limit: int) -> str:
    return read_text(check_regular_file(path), limit)


def parse_json(text: str, name: str) -> Any:
    try:
        value = json.loads(text)
    except RecursionError:
        raise _too_deep(name) from None
    except ValueError as error:
        # One line may come from a batch file, where `name` already has its real line number.
        cause = str(error) if "\n" in text or not text else str(error).replace(": line 1 column", ": column")
        raise ChatappError(f"{name} is not valid JSON: {cause}.") from None
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(limits.JSON_DEPTH):
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        level = [child for child in children if isinstance(child, (dict, list))]
    if level:
        raise _too_deep(name)
    return value


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), str(path))


def read_object(path: Path, *, optional: bool = False) -> dict[str, Any]:
    value = {} if optional and not path.is_file() else read_json(path)
    if not isinstance(value, dict):
        raise ChatappError(f"{path} must hold a JSON object.")
    return value


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, limits.SETTINGS_FILE_BYTES)
    if re.search(_DEEP_KEY, text):
        raise _too_deep(path)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise _too_deep(path) from None
    except ValueError as error:
        raise ChatappError(f"{path} is not valid TOML: {error}.") from None


def _too_deep(name: str | Path) -> ChatappError:
    return ChatappError(f"{name} is nested deeper than the limit of {limits.JSON_DEPTH} levels.")


def key_name(key: str) -> str:
    """Normalize a key that a person typed: `Top-K` becomes `top_k`."""
    return key.strip().lower().replace("-", "_")


def typed_path(text: str) -> Path:
    """Like `user_path`, but strips the quotes that a terminal adds when a file is dropped on it."""
    return user_path(text.strip().strip("'\""))
