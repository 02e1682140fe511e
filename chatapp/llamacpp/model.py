"""A GGUF file, loaded whole or for its vocabulary alone."""

import ctypes
import os
import re
import weakref
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from chatapp.errors import ChatappError
from chatapp.llamacpp.guard import AbortError, guarded
from chatapp.llamacpp.header import check_gguf, check_rwkv, string_array
from chatapp.llamacpp.library import api, has_gpu, take_first_error


class Model:
    def __init__(self, path: Path, *, vocabulary_only: bool = False, gpu_layers: int = -1) -> None:
        check_gguf(path)
        check_rwkv(path)
        params = api.llama_model_default_params()
        params.vocab_only = vocabulary_only
        params.n_gpu_layers = gpu_layers
        take_first_error()
        self.path = path
        self.uses_gpu = gpu_layers != 0 and has_gpu()
        try:
            self.pointer = guarded(lambda: api.llama_model_load_from_file(os.fsencode(path), params))
        except AbortError as error:
            raise ChatappError(f"{path} is malformed, so convert or download it again: {_flaw(path, error)}") from None
        if not self.pointer:
            raise ChatappError(_why_not_loaded(path, take_first_error()))
        weakref.finalize(self, api.llama_model_free, self.pointer).atexit = False
        self.vocabulary_pointer = api.llama_model_get_vocab(self.pointer)

    @cached_property
    def metadata(self) -> dict[str, str]:
        """The header's keys and values as text, except for arrays."""
        key, value = api.llama_model_meta_key_by_index, api.llama_model_meta_val_str_by_index
        return {self._text(key, at): self._text(value, at) for at in range(api.llama_model_meta_count(self.pointer))}

    def _text(self, read: Callable[..., int], index: int) -> str:
        buffer = ctypes.create_string_buffer(read(self.pointer, index, None, 0) + 1)
        read(self.pointer, index, buffer, len(buffer))
        return buffer.value.decode(errors="replace")

    @property
    def vocabulary_size(self) -> int:
        return int(api.llama_vocab_n_tokens(self.vocabulary_pointer))

    @property
    def suppressed_ids(self) -> list[int]:
        """Tokens that the file says must never be generated."""
        count = ctypes.c_int32()
        ids = api.llama_vocab_get_suppress_tokens(self.vocabulary_pointer, ctypes.byref(count))
        return list(ids[: count.value]) if count.value else []

    @property
    def trained_context(self) -> int:
        return int(api.llama_model_n_ctx_train(self.pointer))

    @property
    def quantization(self) -> str:
        return str(api.llama_ftype_name(api.llama_model_ftype(self.pointer)).decode())

    @property
    def rewinds(self) -> bool:
        """Whether tokens can be removed from the end of the model's cache. A recurrent state does not allow that."""
        return not (api.llama_model_is_recurrent(self.pointer) or api.llama_model_is_hybrid(self.pointer))

    @property
    def generates_text(self) -> bool:
        has_decoder_alone = api.llama_model_has_decoder(self.pointer) and not api.llama_model_has_encoder(self.pointer)
        return bool(has_decoder_alone and not api.llama_model_is_diffusion(self.pointer))


def _flaw(path: Path, error: AbortError) -> str:
    """Put the assertions of llama.cpp's vocabulary loader into plain words."""
    if "token_to_id.size()" in str(error):
        # llama.cpp reads a token only up to its first NUL, and gives each empty token a unique name.
        counts = Counter(token.partition(b"\0")[0] for token in string_array(path, b"tokenizer.ggml.tokens"))
        for token, count in counts.items():
            if token and count > 1:
                return f"its vocabulary lists the token {token[:60].decode(errors='replace')!r} more than once."
    if re.search(r"llama-vocab\.cpp:\d+: fatal error", str(error)):
        return "its vocabulary has byte tokens, which its kind of tokenizer does not allow."
    return str(error)


def _why_not_loaded(path: Path, cause: str) -> str:
    if "illegal split file" in cause:
        first = re.sub(r"-\d{5}-of-", "-00001-of-", path.name)
        return f"{path} is a later part of a split model: choose its first part, {first}."
    with path.open("rb") as file:
        tensor_count = int.from_bytes(file.read(16)[8:], "little")
    if tensor_count == 0 and "tensor" in cause:
        return f"{path} holds a vocabulary but no weights: it works with -t, not as a model."
    return f"llama.cpp cannot load {path}: {cause}."
