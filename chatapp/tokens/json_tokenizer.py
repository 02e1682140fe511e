"""The tokenizer for a `tokenizer.json` file. It uses the tokenizers library."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import tokenizers

from chatapp.errors import ChatappError
from chatapp.limits import LARGEST_TOKEN_ID
from chatapp.safetext import cause_of
from chatapp.tokens.alphabet import from_alphabet
from chatapp.tokens.merge_rules import MergeRules, pair_ranks
from chatapp.tokens.presplit import SENTENCEPIECE_WORDS, pipeline_steps
from chatapp.tokens.sidecars import name_roles, usual_end_ids
from chatapp.tokens.tokenizer import Tokenizer

type Step = dict[str, Any]

_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")


class JsonTokenizer(Tokenizer):
    def __init__(self, name: str, source: str) -> None:
        self.name = name
        try:
            self._file = file = tokenizers.Tokenizer.from_str(source)
            self.pad_id = file.padding.pad_id if file.padding else None
            file.padding = file.truncation = None
            self._compiled = file.compile()
        except ValueError as error:
            raise ChatappError(f"{name} is not a tokenizer.json that can be used: {cause_of(error)}.") from None
        self._added = added = self._compiled.added_tokens
        self._to_bytes = _piece_reader(list(_steps(file.decoder)))
        self.pieces = self._read_pieces()
        self._gap_count = self.pieces.count(b"")
        self.control_ids = frozenset(token_id for token_id, token in added.items() if token.special or token.control)
        self._strip_left_ids = frozenset(token_id for token_id, token in added.items() if token.lstrip)
        self._strip_right_ids = frozenset(token_id for token_id, token in added.items() if token.rstrip)
        self._adds_space_after_controls = all(step.get("prepend") != "first" for step in _steps(file.piece_normalizer))
        self._needs_no_checks = not any(map(self._is_reachable, self.control_ids))
        self.end_ids = usual_end_ids(self)
        self._template = next(_steps(file.post_processor), None)
        leading = self._template["single"][0].get("ids") if self._template else None
        self.bos_id, self.adds_bos = (leading[0], True) if leading else (None, False)
        self.unknown_id = self._unknown_id()
        name_roles(self, ('"role_to_token"' in source and json.loads(source).get("role_to_token")) or {})

    def _encode(self, text: str) -> list[int]:
        try:
            return self._compiled.encode(text, add_special_tokens=False, encode_special_tokens=True).ids
        except TypeError:
            text.encode()  # The library reports a lone surrogate as a wrong type.
            raise
        except (ValueError, RuntimeError) as error:
            raise ChatappError(f"{self.name} cannot tokenize this text: {cause_of(error)}.") from None

    def _read_pieces(self) -> list[bytes]:
        ids = self._compiled.get_vocab()
        last = max(ids.values(), default=-1)
        if not 0 <= last <= LARGEST_TOKEN_ID:
            raise ChatappError(f"{self.name} must have tokens, with ids of at most {LARGEST_TOKEN_ID:,}.")
        pieces = [b""] * (last + 1)
        for token, token_id in ids.items():
            pieces[token_id] = self._to_bytes(token)
        self._byte_ids = frozenset(ids[token] for token in map("<0x{:02X}>".format, range(256)) if token in ids)
        for token_id, added in self._added.items():
            # The file has added tokens as plain text, except for SentencePiece's runs of `▁`, which are spaces.
            if added.special or added.control or added.content.strip("▁"):
                pieces[token_id] = added.content.encode()
        return pieces

    def _is_reachable(self, control_id: int) -> bool:
        """Whether tokenizing ordinary text could produce this control token."""
        token, model = self._added[control_id], self._file.model
        if token.special and control_id >= self._compiled.get_vocab_size(with_added_tokens=False) + self._gap_count:
            return False
        if not token.special or not isinstance(model, tokenizers.models.BPE) or model.ignore_merges:
            return True
        spelling, find = token.content, self._compiled.token_to_id
        halves = ((spelling[:at], spelling[at:]) for at in range(1, len(spelling)))
        return len(spelling) == 1 or any(find(left) is not None and find(right) is not None for left, right in halves)

    def _unknown_id(self) -> int | None:
        model = self._file.model
        # Avoid `_steps` for a BPE model: its state includes every merge, so it is slow to read.
        is_bpe = isinstance(model, tokenizers.models.BPE)
        state: Step = {"unk_token": getattr(model, "unk_token", None)} if is_bpe else next(_steps(model))
        return self._compiled.token_to_id(state["unk_token"]) if state.get("unk_token") else state.get("unk_id")

    def post_process(self, first: Sequence[int], second: Sequence[int] | None = None) -> list[int]:
        if self._template is None:
            return super().post_process(first, second)
        sequences = {"A": first, "B": second or ()}
        items = self._template["single" if second is None else "pair"]
        return [token_id for item in items for token_id in (sequences[item["seq"]] if "seq" in item else item["ids"])]

    @cached_property
    def merge_rules(self) -> MergeRules:
        model = next(_steps(self._file.model))
        if model["type"] != "BPE":
            return super().merge_rules
        patterns = [self._split_pattern(step) for step in _steps(self._file.pre_tokenizer)]
        byte_level = bool(model.get("byte_level"))
        patterns = patterns if patterns or byte_level else [SENTENCEPIECE_WORDS]
        rank = pair_ranks(model["merges"], self._to_bytes)
        return MergeRules(patterns, rank, byte_level, bool(model.get("ignore_merges")), frozenset(self._added))

    def _split_pattern(self, step: Step) -> str:
        if step["type"] == "Digits":
            return r"\p{N}" if step["individual_digits"] else r"\p{N}+"
        if step["type"] == "Split" and "Regex" in step["pattern"] and step.get("behavior", "Isolated") == "Isolated":
            return str(step["pattern"]["Regex"]["pattern"]).replace(r"\z", r"\Z")
        raise ChatappError(f"{self.name} splits words with a {step['type']} step, whose merges cannot be shown.")


def _steps(component: tokenizers.Component | None) -> Iterator[Step]:
    """The settings of each step of a pipeline component, which the library exposes only as pickled JSON."""
    return iter(pipeline_steps(None if component is None else json.loads(component.__getstate__())))


def _piece_reader(decoders: list[Step]) -> Callable[[str], bytes]:
    """Build a function from a token's string to its bytes. The library decodes only to text, never to bytes."""
    kinds = {step["type"] for step in decoders}
    if "ByteLevel" in kinds:
        return from_alphabet

    def read(token: str) -> bytes:
        if "ByteFallback" in kinds and (byte := _BYTE_TOKEN.fullmatch(token)):
            return bytes.fromhex(byte[1])
        for step in decoders:
            if step["type"] == "Metaspace":
                token = token.replace(step["replacement"], " ")
            elif step["type"] == "Replace" and "String" in step["pattern"]:
                token = token.replace(step["pattern"]["String"], step["content"])
            elif step["type"] == "BPEDecoder":
                token = token.replace(step["suffix"], " ")
            elif step["type"] == "WordPiece":
                token = token.removeprefix(step["prefix"]) if token.startswith(step["prefix"]) else " " + token
        return (token if decoders else " " + token).encode()

    return read
