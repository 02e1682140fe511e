"""Knows which ids the context holds, and evaluates only those that differ."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from chatapp.errors import ChatappError
from chatapp.llamacpp.context import Context, Logits
from chatapp.llamacpp.stop import StoppedError
from chatapp.prefixes import common_length

_CHECKPOINTS = 6
# The next prompt often differs from this one in its last few tokens: closing markers, or a word being typed.
_CHECKPOINT_MARGIN = 16


class Cache:
    """A recurrent model's state cannot be rewound, so it goes back to a checkpoint instead, or else starts again."""

    def __init__(self, context: Context, rewinds: bool) -> None:
        self.context = context
        self.rewinds = rewinds
        self.ids: list[int] = []
        self._checkpoints: dict[int, bytearray] = {}

    def usable(self, ids: list[int]) -> int:
        """How many of `ids` would not have to be evaluated."""
        common = common_length(self.ids, ids)
        if self.rewinds or common == len(self.ids):
            return common
        return max((length for length in self._checkpoints if length <= common), default=0)

    def rewind(self, length: int) -> None:
        """Keep at most `length` ids."""
        if length >= len(self.ids):
            return
        if not self.rewinds:
            length = self.usable(self.ids[:length])
        if length in self._checkpoints:
            kept = self.context.return_to(self._checkpoints[length], length)
        else:
            kept = self.context.rewind(length)
        if not kept:
            self.clear()
        del self.ids[length:]
        self._checkpoints = {at: state for at, state in self._checkpoints.items() if at <= length}

    def drop_unsettled(self) -> None:
        """Drop the last few ids, which the next prompt is likely to change."""
        self.rewind(max(len(self.ids) - _CHECKPOINT_MARGIN, 0))

    def clear(self) -> None:
        self.context.rewind(0)
        self.ids, self._checkpoints = [], {}

    def restore(self, path: Path, ids: list[int]) -> None:
        self.clear()
        if self.context.load(path):
            self.ids = ids
            self._take_checkpoint()
        else:
            self.clear()

    def append(self, ids: Sequence[int], rows: int) -> Logits:
        position = len(self.ids)
        self.ids += ids
        try:
            return self.context.evaluate(ids, position, rows)
        except StoppedError, ChatappError:
            # Any part of the batch may have gone into the state.
            self.rewind(position)
            raise

    def extend_to(self, ids: list[int], chunk: int, rows: int = 0) -> Iterator[Logits]:
        """Evaluate the `ids` that follow those in the cache. The last batch gives the logits of `rows` tokens."""
        marks = [] if self.rewinds else [len(ids) - _CHECKPOINT_MARGIN, len(ids) - rows]
        while (done := len(self.ids)) < len(ids):
            end = min([done + chunk, len(ids), *(mark for mark in marks if mark > done)])
            logits = self.append(ids[done:end], rows if end == len(ids) else 0)
            if end in marks:
                self._take_checkpoint()
            yield logits

    def _take_checkpoint(self) -> None:
        if self.rewinds:
            return
        self._checkpoints[len(self.ids)] = self.context.checkpoint()
        if len(self._checkpoints) > _CHECKPOINTS:
            # Keep checkpoints dense near the end and sparse far from it.
            lengths = [0, *sorted(self._checkpoints)]
            gaps = {lengths[i]: lengths[i] - lengths[i - 1] for i in range(1, len(lengths) - 1)}
            del self._checkpoints[min(gaps, key=lambda length: gaps[length] / (lengths[-1] - length))]
