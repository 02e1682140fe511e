"""Converts a Llama model from safetensors to a Q8_0 GGUF, a few rows at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType, GGUFWriter

from chatapp.errors import ChatappError
from chatapp.folders import written_whole
from chatapp.inputs import read_object
from chatapp.models.convert.architecture import Llama, NotImportableError, Slot
from chatapp.models.convert.safetensors import Tensor, read_folder
from chatapp.models.convert.vocabulary import write_vocabulary
from chatapp.models.progress import Report, silent
from chatapp.safetext import well_formed

# Small enough that the quantizer's temporary arrays stay in the processor's cache.
_CHUNK_VALUES = 2**16
_BLOCK_VALUES = gguf.GGML_QUANT_SIZES[GGMLQuantizationType.Q8_0][0]
# A block's scale is a float16, and its values go up to 127.
_LARGEST_WEIGHT = 65504 * 127


def import_safetensors(folder: Path, destination: Path, report: Report = silent, name: str | None = None) -> None:
    """Convert `folder` to the GGUF `destination`, which appears only once complete. Messages call the folder `name`."""
    with _explained(name or str(folder)):
        llama, writer = _describe(folder)
        plan = _plan(llama, read_folder(folder))
        writer.add_name(well_formed(destination.stem.removesuffix("-Q8_0")))
        what = f"Importing {name or folder} as {destination.name}."
        done, total = 0, sum(tensor.count for _, tensor in plan)
        report(what, done, total)
        with written_whole(destination) as partial:
            _write_header(partial, writer, llama, plan)
            with partial.open("ab") as file:
                for slot, tensor in plan:
                    _align(file)
                    for count, data in _converted(slot, tensor, llama.head_size):
                        file.write(data)
                        done += count
                        report(what, done, total)
                if llama.rope_divisors is not None:
                    _align(file)
                    file.write(llama.rope_divisors.tobytes())
                _align(file)
                file.flush()
                os.fsync(file.fileno())


def check_importable(folder: Path, name: str) -> None:
    """Refuse an unsupported config or tokenizer, so that its weights need not be downloaded."""
    with _explained(name):
        _describe(folder)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except NotImportableError as cause:
        raise ChatappError(f"Cannot import {name}, since {cause}: use a GGUF of this model.") from None


def _describe(folder: Path) -> tuple[Llama, GGUFWriter]:
    config = read_object(folder / "config.json")
    generation = read_object(folder / "generation_config.json", optional=True)
    llama = Llama(config)
    writer = GGUFWriter(None, "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    llama.describe(writer)
    _write_sampling(writer, generation)
    ends = generation.get("eos_token_id", config.get("eos_token_id"))
    end_ids = [id_ for id_ in (ends if isinstance(ends, list) else [ends]) if type(id_) is int]
    write_vocabulary(writer, folder, llama.vocabulary_size, end_ids)
    return llama, writer


def _write_sampling(writer: GGUFWriter, generation: dict[str, Any]) -> None:
    """Copy the sampling settings that the model's makers recommend."""
    for key, add in (
        ("temperature", writer.add_sampling_temp),
        ("top_k", lambda value: writer.add_sampling_top_k(int(value))),
        ("top_p", writer.add_sampling_top_p),
        ("min_p", writer.add_sampling_min_p),
        ("repetition_penalty", writer.add_sampling_penalty_repeat),
    ):
        if isinstance(value := generation.get(key), (int, float)) and 0 <= value < 2**31:
            add(value)


def _plan(llama: Llama, tensors: dict[str, Tensor]) -> list[tuple[Slot, Tensor]]:
    """Pair each slot with its tensor. A spare tensor is an error: llama.cpp would ignore that part of the model."""
    unused = {name: tensor for name, tensor in tensors.items() if not name.endswith(".rotary_emb.inv_freq")}
    if llama.tied and (head := unused.pop("lm_head.weight", None)):
        embedding = unused.setdefault("model.embed_tokens.weight", head)
        pairs = zip(head.chunks(_CHUNK_VALUES), embedding.chunks(_CHUNK_VALUES), strict=True)
        if head.shape != embedding.shape or not all(np.array_equal(*pair) for pair in pairs):
            raise NotImportableError("its config.json ties lm_head.weight to the embeddings, and they differ")
    plan = []
    for slot in llama.slots():
        if (tensor := unused.pop(slot.source, None)) is None:
            raise NotImportableError(f"it lacks the tensor {slot.source}")
        if tensor.shape != slot.shape:
            raise NotImportableError(f"{slot.source} has the shape {tensor.shape} where config.json means {slot.shape}")
        plan.append((slot, tensor))
    if unused:
        raise NotImportableError(f"its tensor {min(unused)!r} is no part of the Llama that config.json describes")
    return plan


def _stored_as(slot: Slot) -> GGMLQuantizationType:
    in_blocks = len(slot.shape) == 2 and slot.shape[1] % _BLOCK_VALUES == 0
    return GGMLQuantizationType.Q8_0 if in_blocks else GGMLQuantizationType.F32


def _write_header(path: Path, writer: GGUFWriter, llama: Llama, plan: list[tuple[Slot, Tensor]]) -> None:
    float32 = np.dtype(np.float32)
    for slot, tensor in plan:
        block_values, block_bytes = gguf.GGML_QUANT_SIZES[_stored_as(slot)]
        size = tensor.count // block_values * block_bytes
        writer.add_tensor_info(slot.target, slot.shape, float32, size, _stored_as(slot))
    if llama.rope_divisors is not None:
        writer.add_tensor_info("rope_freqs.weight", llama.rope_divisors.shape, float32, llama.rope_divisors.nbytes)
    try:
        writer.write_header_to_file(path)
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    except UnicodeEncodeError:
        raise NotImportableError("its tokenizer or template holds text that is not valid Unicode") from None
    finally:
        writer.close()


def _converted(slot: Slot, tensor: Tensor, head_size: int) -> Iterator[tuple[int, bytes]]:
    """Convert a tensor in chunks of whole rows or heads. Yield each chunk's number of values and its GGUF bytes."""
    row = tensor.count // slot.shape[0]
    unit = row * head_size if slot.rotary else row
    for values in tensor.chunks(unit * max(1, _CHUNK_VALUES // unit)):
        if not np.abs(values).max() <= _LARGEST_WEIGHT:
            raise NotImportableError(f"{slot.source} holds values that are too large or not numbers")
        if slot.rotary:
            # transformers rotates row i of a head with row i + half, and llama.cpp rotates neighbours.
            values = values.reshape(-1, 2, head_size // 2, row).swapaxes(1, 2)
        # A block of vanishingly small weights overflows 1 / scale. Its scale is stored as 0, so no harm is done.
        with np.errstate(all="ignore"):
            data = gguf.quantize(values.reshape(-1, row), _stored_as(slot)).tobytes()
        yield values.size, data


def _align(file: IO[bytes]) -> None:
    file.write(bytes(-file.tell() % gguf.GGUF_DEFAULT_ALIGNMENT))
