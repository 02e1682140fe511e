"""How long a batch of each size takes on this machine with this model.

It is measured once and kept. Batch size moves logits slightly, so a choice made from the live clock would let one
seed give different texts.
"""

import time
from contextlib import suppress
from typing import Annotated

import msgspec
import numpy as np

from chatapp.folders import cache_folder, written_whole
from chatapp.llamacpp.context import Context

SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 32)
_ROUNDS = 3
# A slow model gets fewer rounds.
_PATIENCE_SECONDS = 1.5
_TOO_QUICK_TO_TELL = 0.01


def batch_costs(context: Context, key: str) -> list[float]:
    """Seconds for a batch of 1, 2, … tokens, each with its logits. The context must be empty."""
    path = cache_folder() / "costs" / f"{key}.json"
    sizes = [size for size in SIZES if size <= context.batch_tokens]
    seconds = []
    with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
        seconds = msgspec.json.decode(path.read_bytes(), type=list[Annotated[float, msgspec.Meta(gt=0)]])
    # If one token now takes less than half the stored time, the table was measured while the machine was busy.
    if len(seconds) != len(sizes) or (seconds[0] >= _TOO_QUICK_TO_TELL and seconds[0] >= 2 * _timed(context, 1)):
        seconds = _measure(context, sizes)
        with suppress(OSError), written_whole(path) as partial:
            partial.write_bytes(msgspec.json.encode(seconds))
    return list(np.interp(range(1, sizes[-1] + 1), sizes, seconds).tolist())


def _timed(context: Context, size: int) -> float:
    began = time.perf_counter()
    context.evaluate([0] * size, 0, size)
    context.rewind(0)
    return time.perf_counter() - began


def _measure(context: Context, sizes: list[int]) -> list[float]:
    _timed(context, 1)
    rounds: list[list[float]] = []
    while len(rounds) < _ROUNDS and sum(map(sum, rounds)) < _PATIENCE_SECONDS:
        rounds.append([_timed(context, size) for size in sizes])
    return [min(column) for column in zip(*rounds, strict=True)]
