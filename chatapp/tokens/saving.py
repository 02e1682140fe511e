"""Writes a tiktoken vocabulary as files that chatapp, tokenizers and transformers load."""

import json
from pathlib import Path
from typing import Any

from chatapp.errors import ChatappError, UsageError
from chatapp.folders import written_whole
from chatapp.tokens.alphabet import to_alphabet
from chatapp.tokens.ranks import Ranks
from chatapp.tokens.sidecars import ROLE_KEYS
from chatapp.tokens.tokenizer import Tokenizer

_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}


def save_vocabulary(
    tokenizer: Tokenizer, ranks: Ranks, model: dict[str, Any], folder: Path, prefix: str | None
) -> list[Path]:
    """Write the three files and return their paths. An existing file with different contents is never overwritten."""
    if prefix and Path(prefix).name != prefix:
        raise UsageError(f"The prefix {prefix!r} must be part of a file name, not a path.")
    contents = {
        "tokenizer.model": model,
        "tokenizer.json": _tokenizer_json(tokenizer, ranks),
        "tokenizer_config.json": _config(tokenizer),
    }
    files = {
        folder / (f"{prefix}-{name}" if prefix else name): json.dumps(content, ensure_ascii=False).encode()
        for name, content in contents.items()
    }
    try:
        for path, data in files.items():
            if path.exists() and path.read_bytes() != data:
                raise ChatappError(f"{path} already exists: choose another folder, or a prefix.")
        folder.mkdir(parents=True, exist_ok=True)
        for path, data in files.items():
            with written_whole(path) as partial:
                partial.write_bytes(data)
    except OSError as error:
        raise ChatappError(f"Cannot save to {folder}: {error.strerror}.") from None
    return list(files)


def _config(tokenizer: Tokenizer) -> dict[str, Any]:
    ids = {key: getattr(tokenizer, f"{role}_id") for role, key in ROLE_KEYS.items()}
    roles = {key: tokenizer.token(token_id) for key, token_id in ids.items() if token_id is not None}
    template = {"chat_template": tokenizer.chat_template} if tokenizer.chat_template else {}
    return {"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": False} | roles | template


def _tokenizer_json(tokenizer: Tokenizer, ranks: Ranks) -> dict[str, Any]:
    """Build a `tokenizer.json` in format 1.0, which every version of tokenizers reads."""
    texts = {piece: to_alphabet(piece) for piece in ranks.ranks}
    vocabulary = {texts[piece]: rank for piece, rank in ranks.ranks.items()}
    controls = {tokenizer.piece(token_id).decode(): token_id for token_id in sorted(tokenizer.control_ids)}
    if len(vocabulary) + len(controls) < tokenizer.size or min(controls.values(), default=0) < len(vocabulary):
        # tokenizers renumbers added tokens to follow the vocabulary, unless the vocabulary lists them too.
        vocabulary |= controls
    # tiktoken joins any two neighbours that make a token, lowest rank first.
    merges = sorted(
        (rank, ranks.ranks[piece[:at]], texts[piece[:at]], texts[piece[at:]])
        for piece, rank in ranks.ranks.items()
        for at in range(1, len(piece))
        if piece[:at] in texts and piece[at:] in texts
    )
    # The file's regular expressions use Oniguruma's syntax, where `{1,3}+` repeats and `$` is the end of any line.
    pattern = ranks.pattern.replace("{1,3}+", "{1,3}").replace("+$", r"+\z")
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False) | {"special": True}
    return {
        "version": "1.0",
        "added_tokens": [{"id": token_id, "content": spelling, **flags} for spelling, token_id in controls.items()],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, _BYTE_LEVEL]},
        "post_processor": _bos_processor(tokenizer),
        "decoder": _BYTE_LEVEL,
        "model": {"type": "BPE", "ignore_merges": True, "vocab": vocabulary, "merges": [pair[2:] for pair in merges]},
    }


def _bos_processor(tokenizer: Tokenizer) -> dict[str, Any] | None:
    if not tokenizer.adds_bos or tokenizer.bos_id is None:
        return None
    bos = tokenizer.token(tokenizer.bos_id)
    first, second = (
        [{"SpecialToken": {"id": bos, "type_id": kind}}, {"Sequence": {"id": sequence, "type_id": kind}}]
        for kind, sequence in enumerate("AB")
    )
    tokens = {bos: {"id": bos, "ids": [tokenizer.bos_id], "tokens": [bos]}}
    return {"type": "TemplateProcessing", "single": first, "pair": first + second, "special_tokens": tokens}
