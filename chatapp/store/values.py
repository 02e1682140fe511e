"""Encodes values for the store, and checks those that come back."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from sqlite3 import Connection
from types import GenericAlias
from typing import Any

import msgspec

from chatapp.safetext import well_formed
from chatapp.store.errors import DamagedError


def dump(value: Any) -> str:
    """JSON by Python's encoder, which unlike msgspec's keeps minus infinity and accepts a lone surrogate."""
    return well_formed(json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=msgspec.to_builtins))


@contextmanager
def decoding() -> Iterator[None]:
    """Wrap only the decoding of stored values in this, so that a fault of ours is never called damage."""
    try:
        yield
    except (json.JSONDecodeError, UnicodeDecodeError, msgspec.ValidationError) as error:
        raise DamagedError from error


def parse[T](text: str, kind: type[T]) -> T:
    with decoding():
        return msgspec.convert(json.loads(text), kind, str_keys=True)


def rows[T](db: Connection, kind: type[T], query: str, *values: Any) -> Iterator[T]:
    """The rows of a query, each checked against the tuple type `kind`."""
    with decoding():  # SQLite's message about a damaged schema quotes it, and may not be UTF-8
        cursor = db.execute(query, values)
        while batch := cursor.fetchmany(50):
            yield from msgspec.convert(batch, GenericAlias(list, kind), builtin_types=[bytes])
