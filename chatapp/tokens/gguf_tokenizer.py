"""The tokenizer for the vocabulary inside a GGUF file. It uses llama.cpp."""

import re
from collections.abc import Sequence
from functools import cached_property

from chatapp.errors import ChatappError
from chatapp.llamacpp import vocabulary as llama
from chatapp.llamacpp.model import Model
from chatapp.tokens.alphabet import from_alphabet
from chatapp.tokens.merge_rules import MergeRules, pair_ranks
from chatapp.tokens.presplit import LLAMA_CPP_SPLITS, SENTENCEPIECE_WORDS
from chatapp.tokens.tokenizer import Tokenizer

# gpt-oss's turn markers. llama.cpp classes them as text so that they print, but user text must never produce them.
_DEMOTED_CONTROLS = frozenset({b"<|start|>", b"<|end|>", b"<|channel|>", b"<|message|>", b"<|constrain|>"})
_FILLER = re.compile(rb"\[PAD\d+\]|<unused\d+>")


class GgufTokenizer(Tokenizer):
    def __init__(self, model: Model) -> None:
        self._vocabulary = vocabulary = llama.Vocabulary(model)
        self._metadata = model.metadata
        self.name = model.path.name
        added = {token_id: vocabulary.piece(token_id) for token_id in vocabulary.ids_with(llama.USER_DEFINED)}
        demoted = {token_id for token_id, piece in added.items() if piece in _DEMOTED_CONTROLS}
        fillers = {token_id for token_id, piece in added.items() if _FILLER.fullmatch(piece)}
        self.control_ids = vocabulary.ids_with(llama.CONTROL | llama.UNKNOWN) | demoted
        self._added_ids = frozenset(added)
        self.unused_ids = vocabulary.ids_with(llama.UNUSED) | fillers
        self.bos_id, self.eos_id, self.pad_id = vocabulary.bos_id, vocabulary.eos_id, vocabulary.pad_id
        self.unknown_id = min(vocabulary.ids_with(llama.UNKNOWN), default=None)
        if (named := self._named_id("unknown")) is not None:
            self.unknown_id = named
        named_ends = {found for role in ("eot", "eom") if (found := self._named_id(role)) is not None}
        self.end_ids = frozenset(filter(vocabulary.ends_generation, self.control_ids | added.keys() | named_ends))
        self.adds_bos = vocabulary.adds_bos
        self.chat_template = self._metadata.get("tokenizer.chat_template")
        self._byte_ids = vocabulary.ids_with(llama.BYTE)
        self._strip_left_ids = vocabulary.ids_with(llama.STRIPS_LEFT)
        self._strip_right_ids = vocabulary.ids_with(llama.STRIPS_RIGHT)
        self._adds_space_after_controls = vocabulary.kind != llama.BYTE_PAIRS or not self.adds_space
        self.assign_roles()

    def _named_id(self, role: str) -> int | None:
        value = self._metadata.get(f"tokenizer.ggml.{role}_token_id", "")
        return int(value) if value.isdecimal() and int(value) < self.size else None

    @cached_property
    def pieces(self) -> Sequence[bytes]:  # type: ignore[override]
        return self._vocabulary.pieces()

    @property
    def size(self) -> int:
        return self._vocabulary.size

    def piece(self, token_id: int) -> bytes:
        # A command that shows a few tokens should not wait for the whole table.
        if "pieces" not in vars(self) and 0 <= token_id < self.size:
            return self._vocabulary.piece(token_id)
        return super().piece(token_id)

    def _encode(self, text: str) -> list[int]:
        return self._vocabulary.tokenize(text)

    def post_process(self, first: Sequence[int], second: Sequence[int] | None = None) -> list[int]:
        vocabulary = self._vocabulary
        end_id = self.eos_id if vocabulary.adds_eos else vocabulary.separator_id if vocabulary.adds_separator else None
        if end_id is None:
            return super().post_process(first, second)
        return [*super().post_process(first), end_id, *([] if second is None else [*second, end_id])]

    @cached_property
    def merge_rules(self) -> MergeRules:
        vocabulary = self._vocabulary
        if vocabulary.kind == llama.SENTENCEPIECE:
            # SentencePiece merges two neighbours if the result is a token, starting with the highest score.
            ids = sorted(set(range(self.size)) - self.control_ids, key=lambda at: (-vocabulary.score(at), at))
            tiers = {score: rank for rank, score in enumerate(dict.fromkeys(map(vocabulary.score, ids)))}
            ranks = {self.pieces[at]: tiers[vocabulary.score(at)] for at in ids if at not in self._byte_ids}
            return MergeRules([SENTENCEPIECE_WORDS], lambda a, b: ranks.get(a + b), False, False, self._added_ids)
        if vocabulary.kind != llama.BYTE_PAIRS:
            return super().merge_rules
        is_gemma = self._metadata["tokenizer.ggml.model"] == "gemma4"
        name = "gemma4" if is_gemma else self._metadata.get("tokenizer.ggml.pre", "default")
        if name not in LLAMA_CPP_SPLITS:
            raise ChatappError(f"The {name} pre-split of {self.name} is not known here: use its tokenizer.json.")
        patterns, whole_words = LLAMA_CPP_SPLITS[name]
        to_bytes = from_alphabet if vocabulary.is_byte_level else lambda token: token.replace("▁", " ").encode()
        pairs = (merge.split(" ", 1) for merge in vocabulary.merges() if " " in merge)
        return MergeRules(patterns, pair_ranks(pairs, to_bytes), vocabulary.is_byte_level, whole_words, self._added_ids)
