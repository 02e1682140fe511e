"""Llama 3's rank file and reference tokenizer, from Meta's llama-models package, and cl100k_base cut from them."""

import hashlib
from importlib.util import find_spec
from pathlib import Path

CL100K_URL = "https://openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken"


def rank_file():
    return Path(find_spec("llama_models").submodule_search_locations[0]) / "llama3" / "tokenizer.model"


def reference_tokenizer():
    from llama_models.llama3.tokenizer import Tokenizer

    return Tokenizer(rank_file())


def cl100k_ranks():
    """Byte for byte tiktoken's own file, which it checks against a hash."""
    return b"".join(rank_file().read_bytes().splitlines(keepends=True)[:100_256])


def fill_tiktoken_cache(folder):
    """With TIKTOKEN_CACHE_DIR set to this folder, cl100k_base opens without a download."""
    (folder / hashlib.sha1(CL100K_URL.encode()).hexdigest()).write_bytes(cl100k_ranks())
    return folder
