"""Picks the back end for a file, a folder or a name."""

from pathlib import Path

from chatapp.tokens.tokenizer import Token, Tokenizer

# tiktoken's own list, which takes an import to read.
ENCODING_NAMES = ("gpt2", "r50k_base", "p50k_base", "p50k_edit", "cl100k_base", "o200k_base", "o200k_harmony")


def is_encoding_name(name: str) -> bool:
    return name.lower() in ENCODING_NAMES


def open_tokenizer(
    source: str | Path,
    *,
    bos: Token | None = None,
    eos: Token | None = None,
    pad: Token | None = None,
    unknown: Token | None = None,
) -> Tokenizer:
    from chatapp.llamacpp.model import Model
    from chatapp.tokens.gguf_tokenizer import GgufTokenizer

    tokenizer = GgufTokenizer(Model(Path(source), vocabulary_only=True))
    tokenizer.assign_roles(bos=bos, eos=eos, pad=pad, unknown=unknown)
    return tokenizer
