"""Commands and events travel between the two processes as lines of JSON.

msgspec converts and checks the types, but the text is written by the standard library. msgspec's own encoders refuse
lone surrogates, which a file name or a tool may hold, and they lose either NaN or integers beyond 64 bits.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import msgspec


def write(pipe: IO[bytes], value: msgspec.Struct) -> None:
    """Does nothing if the other process has gone. The thread that reads from that process notices it."""
    line = json.dumps(msgspec.to_builtins(value), separators=(",", ":"), check_circular=False).encode() + b"\n"
    with suppress(OSError):
        pipe.write(line)
        pipe.flush()


def read(pipe: IO[bytes], kind: Any) -> Iterator[Any]:
    """Values of the type `kind`, until the pipe closes. A line that a dying process left unfinished is dropped."""
    while (line := pipe.readline()).endswith(b"\n"):
        yield msgspec.convert(json.loads(line), kind)
