"""Writes a tokenizer.json, with its special tokens and chat template, as a GGUF's vocabulary."""

import re
from pathlib import Path
from typing import Any

from gguf import GGUFWriter, TokenType

from chatapp.inputs import read_object, read_text
from chatapp.models.convert.architecture import NotImportableError
from chatapp.tokens.presplit import LLAMA3

_BYTE_TOKEN = re.compile("<0x[0-9A-F]{2}>")


def write_vocabulary(writer: GGUFWriter, folder: Path, size: int, end_ids: list[int]) -> None:
    """`size` is the number of embeddings, and `end_ids` are the ids at which the model's config stops."""
    if not (folder / "tokenizer.json").is_file():
        raise NotImportableError("it has no tokenizer.json")
    tokenizer = read_object(folder / "tokenizer.json")
    config = read_object(folder / "tokenizer_config.json", optional=True)
    try:
        ids = _write_tokens(writer, tokenizer, size)
        _write_special_ids(writer, tokenizer, config, ids, [id_ for id_ in end_ids if 0 <= id_ < size])
        writer.add_string("tokenizer.chat_template", _template(folder, config))
    except AttributeError, IndexError, KeyError, TypeError, ValueError:
        # Both files are deeply nested, and any part of them may have the wrong shape.
        raise NotImportableError("its tokenizer.json or tokenizer_config.json is malformed") from None


def _write_tokens(writer: GGUFWriter, tokenizer: dict[str, Any], size: int) -> dict[str, int]:
    model, added = tokenizer["model"], {token["content"]: token for token in tokenizer.get("added_tokens") or []}
    if model.get("type", "BPE") != "BPE" or model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"):
        raise NotImportableError(f"its tokenizer is of type {model.get('type')}, and only plain BPE can be imported")
    ids: dict[str, int] = model["vocab"] | {text: token["id"] for text, token in added.items()}
    if not all(0 <= id_ < size for id_ in ids.values()):
        raise NotImportableError(f"its tokenizer has ids beyond the model's {size:,} embeddings")
    for text, token in added.items():
        if token.get("lstrip") or token.get("rstrip") or token.get("single_word"):
            raise NotImportableError(f"its token {text!r} depends on the spaces around it, which a GGUF cannot say")
    byte_fallback = bool(model.get("byte_fallback"))
    texts, types = [f"[PAD{id_}]" for id_ in range(size)], [TokenType.UNUSED] * size
    for text, id_ in ids.items():
        texts[id_], types[id_] = text, TokenType.NORMAL
        if byte_fallback and _BYTE_TOKEN.fullmatch(text):
            types[id_] = TokenType.BYTE
        elif text in added:
            # Fine-tunes often add turn markers without flagging them, and a user's text must never become one.
            is_marker = (text.startswith("<|") and text.endswith("|>")) or added[text].get("special")
            types[id_] = TokenType.CONTROL if is_marker else TokenType.USER_DEFINED
    if len(set(texts)) < size or "" in ids:
        raise NotImportableError("its tokenizer has an empty or repeated token")
    merges = [merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"]]
    if byte_fallback:
        if types.count(TokenType.BYTE) != 256:
            raise NotImportableError("its tokenizer lacks some of the 256 byte tokens")
        writer.add_tokenizer_model("llama")
        writer.add_add_space_prefix(_sentencepiece_adds_space(tokenizer))
        # llama.cpp merges SentencePiece tokens by score, so a token scores by the first merge that makes it.
        ranks = {left + right: rank for rank, (left, right) in reversed(list(enumerate(merges)))}
        writer.add_token_scores([-float(ranks.get(text, len(merges))) for text in texts])
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(_split_name(tokenizer))
        writer.add_token_merges([f"{left} {right}" for left, right in merges])
    writer.add_token_list(texts)
    writer.add_token_types(types)
    return ids


def _steps(stage: dict[str, Any] | None, key: str) -> list[dict[str, Any]]:
    """A stage of the tokenizer's pipeline is nothing, one step, or a Sequence of them under `key`."""
    if not stage:
        return []
    return [step for part in stage[key] for step in _steps(part, key)] if stage["type"] == "Sequence" else [stage]


def _split_name(tokenizer: dict[str, Any]) -> str:
    """llama.cpp's name for the way that this byte-level tokenizer splits text before it merges."""
    steps = _steps(tokenizer.get("pre_tokenizer"), "pretokenizers")
    last = steps[-1] if steps else {}
    plain = not _steps(tokenizer.get("normalizer"), "normalizers") and not last.get("add_prefix_space")
    if plain and last.get("type") == "ByteLevel":
        match steps[:-1], last.get("use_regex", True), tokenizer["model"].get("ignore_merges", False):
            case [], True, False:
                return "gpt-2"
            case [{"type": "Digits", "individual_digits": True}], True, False:
                return "smollm"
            case [{"type": "Split", "pattern": pattern, "behavior": "Isolated"}], False, whole_words_first:
                if pattern == {"Regex": LLAMA3}:
                    return "llama-bpe" if whole_words_first else "dbrx"
    raise _unknown_split()


def _sentencepiece_adds_space(tokenizer: dict[str, Any]) -> bool:
    match _steps(tokenizer.get("normalizer"), "normalizers") + _steps(tokenizer.get("pre_tokenizer"), "pretokenizers"):
        case [{"type": "Prepend", "prepend": "▁"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]:
            return True
        case [{"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]:
            return False
        case [{"type": "Metaspace", "replacement": "▁", "split": False, "prepend_scheme": scheme}]:
            return bool(scheme != "never")
    raise _unknown_split()


def _unknown_split() -> NotImportableError:
    return NotImportableError("its tokenizer normalizes or splits text in a way that the importer does not know")


def _write_special_ids(
    writer: GGUFWriter, tokenizer: dict[str, Any], config: dict[str, Any], ids: dict[str, int], end_ids: list[int]
) -> None:
    def named(kind: str) -> list[int]:
        token = config.get(f"{kind}_token")
        text = token["content"] if isinstance(token, dict) else token
        return [ids[text]] if text in ids else []

    added_first = [
        ids[step["single"][0]["SpecialToken"]["id"]]
        for step in _steps(tokenizer.get("post_processor"), "processors")
        if step["type"] == "TemplateProcessing" and "SpecialToken" in step["single"][0]
    ]
    starts, ends = added_first + named("bos"), list(dict.fromkeys(named("eos") + end_ids))
    if not 1 <= len(ends) <= 3:
        raise NotImportableError(f"its files name {len(ends)} end-of-sequence tokens, and a GGUF takes one to three")
    adds_bos = config.get("add_bos_token")
    writer.add_add_bos_token(bool(starts and (added_first if adds_bos is None else adds_bos)))
    # Left unset, BOS would be an id that llama.cpp takes from another vocabulary.
    writer.add_bos_token_id((starts + ends)[0])
    for add, id_ in zip(
        (writer.add_eos_token_id, writer.add_eot_token_id, writer.add_eom_token_id), ends, strict=False
    ):
        add(id_)
    for id_ in named("unk"):
        writer.add_unk_token_id(id_)
    for id_ in named("pad"):
        writer.add_pad_token_id(id_)


def _template(folder: Path, config: dict[str, Any]) -> str:
    if (folder / "chat_template.jinja").is_file():
        return read_text(folder / "chat_template.jinja")
    template = config.get("chat_template") or ""
    if isinstance(template, str):
        return template
    return str({entry["name"]: entry["template"] for entry in template}.get("default", ""))
