"""Reads the text, JSON and TOML that users bring, within the limits."""

import json
import tomllib
from pathlib import Path
from typing import IO, Any

from chatapp import limits
from chatapp.errors import ChatappError


def read_stream(stream: IO[bytes], name: str, limit: int = limits.TEXT_FILE_BYTES, encoding: str = "utf-8-sig") -> str:
    """The stream's text. Pass the encoding `utf-8` to keep a byte order mark."""
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise ChatappError(f"{name} is larger than the limit of {limit // limits.MB} MB.")
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ChatappError(f"{name} is not UTF-8 text (line {line}): save it as UTF-8.") from None


def read_text(path: Path, limit: int = limits.TEXT_FILE_BYTES) -> str:
    try:
        with path.open("rb") as stream:
            return read_stream(stream, str(path), limit)
    except OSError as error:
        raise ChatappError(f"Cannot read {path}: {error.strerror}.") from None


def parse_json(text: str, name: str) -> Any:
    too_deep = ChatappError(f"{name} is nested deeper than the limit of {limits.JSON_DEPTH} levels.")
    try:
        value = json.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise ChatappError(f"{name} is not valid JSON: {error}.") from None
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(limits.JSON_DEPTH):
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        level = [child for child in children if isinstance(child, (dict, list))]
    if level:
        raise too_deep
    return value


def read_json(path: Path, limit: int = limits.TEXT_FILE_BYTES) -> Any:
    return parse_json(read_text(path, limit), str(path))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, limits.SETTINGS_FILE_BYTES))
    except RecursionError:
        raise ChatappError(f"{path} is nested too deeply.") from None
    except ValueError as error:
        raise ChatappError(f"{path} is not valid TOML: {error}.") from None


def key_name(key: str) -> str:
    """A key as people type it, in its one spelling: `Top-K` is `top_k`."""
    return key.strip().lower().replace("-", "_")
