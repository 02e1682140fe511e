"""One sequence of tokens in a KV cache."""

import ctypes
import os
import weakref
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from chatapp.errors import ChatappError
from chatapp.llamacpp.library import api, take_first_error
from chatapp.llamacpp.model import Model
from chatapp.llamacpp.stop import StopFlag, StoppedError
from chatapp.llamacpp.value_layout import transpose_values

type Logits = NDArray[np.float32]

BATCH_TOKENS = 512
OUTPUT_ROWS = 64
_SEQUENCE = 0
_ABORTED = 2


def _free(batch: int, context: int, _outliving: object) -> None:
    """`_outliving` keeps the model alive, so that the garbage collector cannot free it before its context."""
    api.llama_batch_ext_free(batch)
    api.llama_free(context)


def _as_array(data: bytearray) -> ctypes.Array[ctypes.c_uint8]:
    return (ctypes.c_uint8 * len(data)).from_buffer(data)


class Context:
    """On a CPU, flash attention reads long texts faster but writes more slowly, and llama.cpp fixes the choice when a
    context is made. So where the state can be carried over, `use_flash_attention` makes the context again.
    """

    def __init__(self, model: Model, size: int, threads: int, stop: StopFlag) -> None:
        self.size = size
        self._model, self._threads, self._stop = model, threads, stop
        self._vocabulary_size = model.vocabulary_size
        self._window = int(api.llama_model_n_swa(model.pointer)) if model.rewinds else 0
        self.saved_state_rewinds = model.rewinds and not self._window
        self._switches = self.saved_state_rewinds and not model.uses_gpu
        self._open(flash_attention=not self._switches)
        self.batch_tokens = int(api.llama_n_batch(self._pointer))
        if self._switches and not self._can_transpose():
            self._switches = False
            self._close()
            self._open(flash_attention=True)

    def use_flash_attention(self, wanted: bool) -> None:
        """Make the context again with the same tokens. The last logits are lost. Not every context can switch."""
        if not self._switches or wanted == self.has_flash_attention:
            return
        is_empty = api.llama_memory_seq_pos_max(self._memory, _SEQUENCE) < 0
        state = None if is_empty else self._state(api.LLAMA_STATE_SEQ_FLAGS_NONE)
        self._close()
        try:
            self._open(wanted)
        except ChatappError as error:
            raise MemoryError(str(error)) from None
        if state:
            transpose_values(state)
            if not self._set_state(state, api.LLAMA_STATE_SEQ_FLAGS_NONE):
                raise RuntimeError(take_first_error())

    def _open(self, flash_attention: bool) -> None:
        params = api.llama_context_default_params()
        params.n_ctx = self.size
        params.n_batch = params.n_ubatch = BATCH_TOKENS
        params.n_outputs_max = OUTPUT_ROWS
        params.n_threads = params.n_threads_batch = self._threads
        params.flash_attn_type = (
            api.LLAMA_FLASH_ATTN_TYPE_AUTO if flash_attention else api.LLAMA_FLASH_ATTN_TYPE_DISABLED
        )
        params.swa_full = True
        params.no_perf = True
        params.abort_callback = ctypes.cast(self._stop.callback, api.ggml_abort_callback)
        params.abort_callback_data = self._stop.address
        take_first_error()
        self._pointer = api.llama_init_from_model(self._model.pointer, params)
        if not self._pointer:
            cause = take_first_error()
            raise ChatappError(f"Cannot make a context of {self.size:,} tokens ({cause}): try a smaller one.")
        self._batch = api.llama_batch_ext_init(self._pointer)
        self._close = weakref.finalize(self, _free, self._batch, self._pointer, (self._model, self._stop))
        self._close.atexit = False
        self._memory = api.llama_get_memory(self._pointer)
        if not self._memory:
            raise ChatappError(f"{self._model.path} is an embedding model, which cannot write text.")
        self.has_flash_attention = flash_attention

    def _can_transpose(self) -> bool:
        """Try it on one token. This also brings the weights into memory before the first request."""
        self.evaluate([0], 0, 1)
        state = self._state(api.LLAMA_STATE_SEQ_FLAGS_NONE)
        self.rewind(0)
        try:
            transpose_values(state)
        except ValueError:
            return False
        return True

    def evaluate(self, ids: Sequence[int], position: int, rows: int) -> Logits:
        """Add ids at `position`. Gives the logits after each of the last `rows`, valid until the next call."""
        api.llama_batch_ext_clear(self._batch)
        at = ctypes.c_int32()
        for index, token_id in enumerate(ids):
            if not 0 <= token_id < self._vocabulary_size:
                raise ChatappError(f"The model has no token {token_id}; its last is {self._vocabulary_size - 1}.")
            at.value = position + index
            api.llama_batch_ext_add_token(self._batch, _SEQUENCE, token_id)
            api.llama_batch_ext_set_pos(self._batch, index, at)
            if index >= len(ids) - rows:
                api.llama_batch_ext_set_output_logits(self._batch, index, True)
        status = api.llama_process(self._pointer, api.LLAMA_PROCESS_TYPE_DECODE, self._batch)
        if status == _ABORTED:
            raise StoppedError
        if status:
            raise ChatappError(f"llama.cpp could not evaluate the text: {take_first_error()}.")
        if not rows:
            api.llama_synchronize(self._pointer)
            return np.empty((0, self._vocabulary_size), np.float32)
        address = ctypes.addressof(api.llama_get_logits(self._pointer).contents)
        floats = (ctypes.c_float * (rows * self._vocabulary_size)).from_address(address)
        return np.frombuffer(memoryview(floats), np.float32).reshape(rows, -1)

    def rewind(self, length: int) -> bool:
        """Keep the first `length` tokens. Returns False if the cache cannot. Rewinding to 0 always works."""
        # A restored sliding-window cache holds only its last window.
        oldest = api.llama_memory_seq_pos_min(self._memory, _SEQUENCE)
        if self._window and length and oldest > max(0, length - self._window + 1):
            return False
        return bool(api.llama_memory_seq_rm(self._memory, _SEQUENCE, length, -1))

    def checkpoint(self) -> bytearray:
        """A copy of the recurrent part of the state, which cannot be rewound."""
        return self._state(api.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY)

    def return_to(self, checkpoint: bytearray, length: int) -> bool:
        """Go back to a checkpoint that was taken after the first `length` of the present tokens."""
        return self._set_state(checkpoint, api.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY) and self.rewind(length)

    def _state(self, flags: int) -> bytearray:
        state = bytearray(api.llama_state_seq_get_size_ext(self._pointer, _SEQUENCE, flags))
        api.llama_state_seq_get_data_ext(self._pointer, _as_array(state), len(state), _SEQUENCE, flags)
        return state

    def _set_state(self, state: bytearray, flags: int) -> bool:
        return bool(api.llama_state_seq_set_data_ext(self._pointer, _as_array(state), len(state), _SEQUENCE, flags))

    def state_bytes(self) -> int:
        return int(api.llama_state_seq_get_size(self._pointer, _SEQUENCE))

    def save(self, path: Path) -> bool:
        self.use_flash_attention(False)
        return bool(api.llama_state_seq_save_file(self._pointer, os.fsencode(path), _SEQUENCE, None, 0))

    def load(self, path: Path) -> bool:
        """Replace the sequence with a saved one. llama.cpp does not check which weights made it."""
        self.use_flash_attention(False)
        ids, count = (ctypes.c_int32 * 1)(), ctypes.c_size_t()
        return bool(api.llama_state_seq_load_file(self._pointer, os.fsencode(path), _SEQUENCE, ids, 0, count))
