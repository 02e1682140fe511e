"""Writes a tokenizer.json, with its special tokens and chat template, as a GGUF's vocabulary."""

import re
from pathlib import Path
from typing import Annotated, Any

import msgspec
from gguf import GGUFWriter, TokenType

from chatapp.inputs import read_object
from chatapp.models.convert.architecture import NotImportableError
from chatapp.tokens.presplit import LLAMA3, pipeline_steps
from chatapp.tokens.sidecars import chat_template, role_tokens

_BYTE_TOKEN = re.compile("<0x[0-9A-F]{2}>")


class _AddedToken(msgspec.Struct):
    id: int
    content: str
    special: bool = False
    lstrip: bool = False
    rstrip: bool = False
    single_word: bool = False


class _BytePairs(msgspec.Struct):
    vocab: dict[str, int]
    merges: list[Annotated[str, msgspec.Meta(pattern="^[^ ]* [^ ]*$")] | tuple[str, str]]


def write_vocabulary(writer: GGUFWriter, folder: Path, size: int, end_ids: list[int]) -> None:
    """`size` is the number of embeddings, and `end_ids` are the end-of-sequence ids from the model's config."""
    if not (folder / "tokenizer.json").is_file():
        raise NotImportableError("it has no tokenizer.json")
    tokenizer = read_object(folder / "tokenizer.json")
    config = read_object(folder / "tokenizer_config.json", optional=True)
    ids = _write_tokens(writer, tokenizer, size)
    _write_special_ids(writer, tokenizer, config, ids, [id_ for id_ in end_ids if 0 <= id_ < size])
    writer.add_string("tokenizer.chat_template", chat_template(folder / "chat_template.jinja", config) or "")


def _checked[Shape](value: Any, shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(value, shape)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise NotImportableError(f"its tokenizer.json is malformed ({error})") from None


def _write_tokens(writer: GGUFWriter, tokenizer: dict[str, Any], size: int) -> dict[str, int]:
    model = _checked(tokenizer.get("model"), dict[str, Any])
    if model.get("type", "BPE") != "BPE" or model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"):
        raise NotImportableError(f"its tokenizer is of type {model.get('type')}, and only plain BPE can be imported")
    byte_pairs = _checked(model, _BytePairs)
    added = {token.content: token for token in _checked(tokenizer.get("added_tokens") or [], list[_AddedToken])}
    ids = byte_pairs.vocab | {text: token.id for text, token in added.items()}
    if not all(0 <= id_ < size for id_ in ids.values()):
        raise NotImportableError(f"its tokenizer has ids beyond the model's {size:,} embeddings")
    for text, token in added.items():
        if token.lstrip or token.rstrip or token.single_word:
            raise NotImportableError(f"its token {text!r} depends on the spaces around it, which a GGUF cannot say")
    byte_fallback = bool(model.get("byte_fallback"))
    texts, types = [f"[PAD{id_}]" for id_ in range(size)], [TokenType.UNUSED] * size
    for text, id_ in ids.items():
        texts[id_], types[id_] = text, TokenType.NORMAL
        if byte_fallback and _BYTE_TOKEN.fullmatch(text):
            types[id_] = TokenType.BYTE
        elif text in added:
            # Fine-tunes often add turn markers without flagging them, and a user's text must never become one.
            is_marker = (text.startswith("<|") and text.endswith("|>")) or added[text].special
            types[id_] = TokenType.CONTROL if is_marker else TokenType.USER_DEFINED
    if len(set(texts)) < size or "" in ids:
        raise NotImportableError("its tokenizer has an empty or repeated token")
    merges = [merge.split(" ") if isinstance(merge, str) else merge for merge in byte_pairs.merges]
    if byte_fallback:
        if types.count(TokenType.BYTE) != 256:
            raise NotImportableError("its tokenizer lacks some of the 256 byte tokens")
        writer.add_tokenizer_model("llama")
        writer.add_add_space_prefix(_sentencepiece_adds_space(tokenizer))
        # llama.cpp merges SentencePiece tokens by score, so each score comes from the first merge that makes the token.
        ranks = {left + right: rank for rank, (left, right) in reversed(list(enumerate(merges)))}
        writer.add_token_scores([-float(ranks.get(text, len(merges))) for text in texts])
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(_split_name(tokenizer))
        writer.add_token_merges([f"{left} {right}" for left, right in merges])
    writer.add_token_list(texts)
    writer.add_token_types(types)
    return ids


def _split_name(tokenizer: dict[str, Any]) -> str:
    """llama.cpp's name for the way that this byte-level tokenizer splits text before it merges."""
    steps = pipeline_steps(tokenizer.get("pre_tokenizer"))
    last = steps[-1] if steps else {}
    plain = not pipeline_steps(tokenizer.get("normalizer")) and not last.get("add_prefix_space")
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
    match pipeline_steps(tokenizer.get("normalizer")) + pipeline_steps(tokenizer.get("pre_tokenizer")):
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
    named = {role: [ids[text]] for role, text in role_tokens(config).items() if text in ids}
    added_first = []
    for step in pipeline_steps(tokenizer.get("post_processor")):
        match step:
            case {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": str(text)}}, *_]}:
                if text not in ids:
                    raise NotImportableError(f"its tokenizer starts each text with {text!r}, which is not a token")
                added_first.append(ids[text])
    starts, ends = added_first + named.get("bos", []), list(dict.fromkeys(named.get("eos", []) + end_ids))
    if not 1 <= len(ends) <= 3:
        raise NotImportableError(f"its files name {len(ends)} end-of-sequence tokens, and a GGUF takes one to three")
    adds_bos = config.get("add_bos_token")
    writer.add_add_bos_token(bool(starts and (added_first if adds_bos is None else adds_bos)))
    # Always set BOS. llama.cpp's default is a fixed id that means something else in this vocabulary.
    writer.add_bos_token_id((starts + ends)[0])
    writer.add_eos_token_id(ends[0])
    for add, found in (
        (writer.add_eot_token_id, ends[1:]),
        (writer.add_eom_token_id, ends[2:]),
        (writer.add_unk_token_id, named.get("unknown")),
        (writer.add_pad_token_id, named.get("pad")),
    ):
        if found:
            add(found[0])
