"""Wraps llama.cpp's tokenizer for a GGUF, and rejects every input that is known to crash it."""

import ctypes
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, repeat

from chatapp.errors import ChatappError
from chatapp.llamacpp.guard import guarded
from chatapp.llamacpp.header import string_array
from chatapp.llamacpp.library import api
from chatapp.llamacpp.model import Model

# llama_token_attr
UNKNOWN, UNUSED, _NORMAL, CONTROL, USER_DEFINED, BYTE, STRIPS_LEFT, STRIPS_RIGHT = 1, 2, 4, 8, 16, 32, 128, 256
# llama_vocab_type
_NO_VOCABULARY, SENTENCEPIECE, BYTE_PAIRS = 0, 1, 2
_BYTE_TOKENS = tuple(b"<0x%02X>" % byte for byte in range(256))

# Many pre-tokenizers run std::regex, which recurses once for each character of a word. So only a short text is
# tokenized on the caller's stack. A longer one goes in sections to a thread whose stack is large enough for any word.
_STACK_BYTES_A_CHARACTER = 1024
_SHORT_CHARACTERS = 2000
_SECTION_CHARACTERS = 65_536
# Where to cut a long text without changing its tokens, safest first: at a line's start, a word's end or punctuation.
_SECTION_ENDS = [r"(?s).*[^\s]\n(?=\w)", r"(?s).*\w(?= \w)", r"(?s).*[^\W_](?=[,.;:，。、\n\r])"]


class Vocabulary:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._pointer = model.vocabulary_pointer
        self.kind = int(api.llama_vocab_type(self._pointer))
        self.size = model.vocabulary_size
        if self.kind == _NO_VOCABULARY or not self.size:
            raise ChatappError(f"{model.path} holds no tokenizer.")
        _check_pre_tokenizer(model)
        self.adds_bos = bool(api.llama_vocab_get_add_bos(self._pointer))
        self.adds_eos = bool(api.llama_vocab_get_add_eos(self._pointer))
        self.bos_id = _id_or_none(api.llama_vocab_bos(self._pointer))
        self.eos_id = _id_or_none(api.llama_vocab_eos(self._pointer))
        self.pad_id = _id_or_none(api.llama_vocab_pad(self._pointer))
        self.separator_id = _id_or_none(api.llama_vocab_sep(self._pointer))
        self.adds_separator = bool(api.llama_vocab_get_add_sep(self._pointer))
        attributes = map(api.llama_vocab_get_attr, repeat(self._pointer), range(self.size))
        self._unusual = {token_id: flags for token_id, flags in enumerate(attributes) if flags != _NORMAL}

    def ids_with(self, attributes: int) -> frozenset[int]:
        return frozenset(token_id for token_id, flags in self._unusual.items() if flags & attributes)

    def ends_generation(self, token_id: int) -> bool:
        return bool(api.llama_vocab_is_eog(self._pointer, self._checked(token_id)))

    def score(self, token_id: int) -> float:
        return float(api.llama_vocab_get_score(self._pointer, self._checked(token_id)))

    def piece(self, token_id: int) -> bytes:
        size = -api.llama_token_to_piece(self._pointer, self._checked(token_id), None, 0, 0, True)
        buffer = ctypes.create_string_buffer(size)
        api.llama_token_to_piece(self._pointer, token_id, buffer, size, 0, True)
        return buffer.raw

    def pieces(self) -> list[bytes]:
        read, pointer, room = api.llama_token_to_piece, self._pointer, 64
        buffer = ctypes.create_string_buffer(room)
        return [
            buffer.raw[:size] if (size := read(pointer, token_id, buffer, room, 0, True)) >= 0 else self.piece(token_id)
            for token_id in range(self.size)
        ]

    def merges(self) -> list[str]:
        """The byte-pair merges as the file writes them, such as `Ġ t`."""
        return [merge.decode(errors="replace") for merge in string_array(self._model.path, b"tokenizer.ggml.merges")]

    def _texts(self, ids: Iterable[int]) -> set[bytes]:
        """Tokens as the file writes them: `▁a` and `<0x0A>`, where their pieces have a space and a newline."""
        return {api.llama_vocab_get_text(self._pointer, token_id) for token_id in ids}

    @cached_property
    def is_byte_level(self) -> bool:
        """Whether the file writes tokens in GPT-2's byte alphabet, as opposed to plain text with `▁` for a space."""
        return self.kind == BYTE_PAIRS and "▁".encode() not in b"".join(self._texts(self._tokenize(" ")))

    def tokenize(self, text: str) -> list[int]:
        """Tokenize well-formed text. Control tokens in it count as ordinary text, and no BOS or EOS is added."""
        if text and (tokens := self._tokens_if_incomplete):
            for character in {" ", *text}:
                data = character.replace(" ", "▁").encode()
                if data not in tokens and any(tokens.isdisjoint((bytes([byte]), _BYTE_TOKENS[byte])) for byte in data):
                    raise ChatappError(f"The vocabulary of {self._model.path} has no token for {character!r}.")
        if len(text) <= _SHORT_CHARACTERS:
            return self._tokenize(text)
        parts = _sections(text) if self.is_byte_level else self._parts_at_added_tokens(text)
        return guarded(lambda: list(chain.from_iterable(map(self._tokenize, parts))), _stack_bytes(len(text)))

    def _parts_at_added_tokens(self, text: str) -> Iterator[str]:
        """Cut before user-defined tokens, which changes no id. llama.cpp takes quadratic time over many of them."""
        start = 0
        for match in self._added_pattern.finditer(text):
            if match.start() - start > _SHORT_CHARACTERS and not text[match.start() - 1].isspace():
                yield text[start : match.start()]
                start = match.start()
        yield text[start:]

    @cached_property
    def _added_pattern(self) -> re.Pattern[str]:
        spellings = (self.piece(token_id).decode(errors="replace") for token_id in self.ids_with(USER_DEFINED))
        return re.compile("|".join(map(re.escape, sorted(spellings, key=len, reverse=True))) or r"\A(?!)")

    def _tokenize(self, text: str) -> list[int]:
        data = text.encode()
        room = len(data) + 1
        while True:
            ids = (ctypes.c_int32 * (1 << room.bit_length()))()  # Rounded, as ctypes makes a class for each length.
            count = api.llama_tokenize(self._pointer, data, len(data), ids, room, False, False)
            if count < 0:
                room = -count
            elif -1 in (found := ids[:count]):
                raise ChatappError(f"The vocabulary of {self._model.path} needs an unknown token for this text.")
            else:
                return found

    @cached_property
    def _tokens_if_incomplete(self) -> set[bytes]:
        """All tokens of a SentencePiece vocabulary that lacks a byte token. A character with no token would abort."""
        is_complete = self.kind != SENTENCEPIECE or self._texts(self.ids_with(BYTE)).issuperset(_BYTE_TOKENS)
        return self._texts(range(0 if is_complete else self.size))

    def _checked(self, token_id: int) -> int:
        if not 0 <= token_id < self.size:
            raise ChatappError(f"The model has no token {token_id}; its last is {self.size - 1}.")
        return token_id


def _check_pre_tokenizer(model: Model) -> None:
    """Refuse two mismatches that llama.cpp loads without complaint. It would abort on a space, or return the id -1."""
    name = model.metadata.get("tokenizer.ggml.pre")
    has_unknown = "tokenizer.ggml.unknown_token_id" in model.metadata
    kind = model.metadata["tokenizer.ggml.model"]
    if (name == "whitespace" and kind in ("gpt2", "hybriddna")) or (name == "soprano" and not has_unknown):
        raise ChatappError(f"The {name} pre-tokenizer does not fit the vocabulary of {model.path}: convert it again.")


def _id_or_none(token_id: int) -> int | None:
    return token_id if token_id >= 0 else None


def _stack_bytes(characters: int) -> int:
    """The stack size for tokenizing this much text, in whole MiB, since some systems require whole pages."""
    return ((min(characters, _SECTION_CHARACTERS) * _STACK_BYTES_A_CHARACTER >> 20) + 2) << 20


def _sections(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _SECTION_CHARACTERS:
        limit = start + _SECTION_CHARACTERS
        matches = (re.compile(pattern).match(text, start, limit) for pattern in _SECTION_ENDS)
        end = next((match.end() for match in matches if match), limit)
        yield text[start:end]
        start = end
    yield text[start:]
