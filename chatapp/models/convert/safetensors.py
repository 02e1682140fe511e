"""Reads safetensors files: an 8-byte length, a JSON table of tensors, then their bytes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chatapp import limits
from chatapp.errors import ChatappError
from chatapp.inputs import opened, parse_json
from chatapp.models.convert.layout import weight_files

# numpy has no bfloat16, which is the top half of a float32.
STORED_AS: dict[str, np.dtype[Any]] = {"F32": np.dtype("<f4"), "F16": np.dtype("<f2"), "BF16": np.dtype("<u2")}


@dataclass(frozen=True)
class Tensor:
    path: Path
    dtype: str
    shape: tuple[int, ...]
    offset: int

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def size(self) -> int:
        return self.count * STORED_AS[self.dtype].itemsize

    def chunks(self, count: int) -> Iterator[NDArray[np.float32]]:
        """Yield the values, `count` at a time. The file is read and not mapped, so that memory use stays flat."""
        with self.path.open("rb") as file:
            file.seek(self.offset)
            for start in range(0, self.count, count):
                values = np.empty(min(count, self.count - start), STORED_AS[self.dtype])
                if file.readinto(values.data) != values.nbytes:
                    raise _cut_short(self.path)
                if self.dtype == "BF16":
                    yield (values.astype(np.uint32) << 16).view(np.float32)
                else:
                    yield values.astype(np.float32)


def read_folder(folder: Path) -> dict[str, Tensor]:
    """Every tensor of a model, from its one file or all its shards."""
    tensors: dict[str, Tensor] = {}
    for name in weight_files(folder):
        shard = read_table(folder / name)
        if repeated := shard.keys() & tensors.keys():
            raise _damaged(folder / name, f"{min(repeated)!r} is in another shard too")
        tensors |= shard
    return tensors


def read_table(path: Path) -> dict[str, Tensor]:
    with opened(path) as file:
        start = file.read(8)
        length = int.from_bytes(start, "little")
        header = file.read(length) if length <= limits.SAFETENSORS_HEADER_BYTES else b""
        file_size = path.stat().st_size
    if start == b"version ":
        raise ChatappError(f"{path} is a Git LFS pointer, not the weights: run `git lfs pull` in its folder.")
    if not header.startswith(b"{"):
        raise ChatappError(f"{path} is not a safetensors file.")
    if len(header) < length:
        raise _cut_short(path)
    table = parse_json(header.decode(errors="replace"), f"The table of tensors in {path}")
    table.pop("__metadata__", None)
    tensors = {name: _tensor(path, name, entry, 8 + length) for name, entry in table.items()}
    end = 8 + length
    for tensor in sorted(tensors.values(), key=lambda tensor: (tensor.offset, tensor.size)):
        if tensor.offset != end:
            raise _damaged(path, "its tensors overlap or leave gaps")
        end += tensor.size
    if end > file_size:
        raise _cut_short(path)
    if end < file_size:
        raise _damaged(path, "it goes on after its last tensor")
    return tensors


def _tensor(path: Path, name: str, entry: Any, data_start: int) -> Tensor:
    match entry:
        case {"dtype": str(dtype), "shape": [*shape], "data_offsets": [begin, end]} if _are_sizes(shape, begin, end):
            if dtype not in STORED_AS:
                raise ChatappError(
                    f"{path} holds {name!r} as {dtype!r}, and only F32, F16 and BF16 can be imported: "
                    "use a GGUF of this model."
                )
            tensor = Tensor(path, dtype, tuple(shape), data_start + begin)
            if tensor.size == end - begin:
                return tensor
    raise _damaged(path, f"the entry of {name!r} makes no sense")


def _are_sizes(shape: list[Any], *offsets: Any) -> bool:
    return len(shape) <= limits.TENSOR_DIMENSIONS and all(type(n) is int and 0 <= n < 2**63 for n in (*shape, *offsets))


def _cut_short(path: Path) -> ChatappError:
    return ChatappError(f"{path} is cut short: download it again.")


def _damaged(path: Path, cause: str) -> ChatappError:
    return ChatappError(f"{path} is damaged, since {cause}: download it again.")
