"""A GGUF's own tokenizer. No input that is known to abort llama.cpp is passed on."""

import ctypes
import mmap
import re
import struct
import threading
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, repeat

from chatapp.errors import ChatappError
from chatapp.llamacpp.library import api
from chatapp.llamacpp.model import Model

# llama_token_attr
UNKNOWN, UNUSED, _NORMAL, CONTROL, USER_DEFINED, BYTE, STRIPS_LEFT, STRIPS_RIGHT = 1, 2, 4, 8, 16, 32, 128, 256
# llama_vocab_type
_NO_VOCABULARY, SENTENCEPIECE, BYTE_PAIRS = 0, 1, 2

# Many pre-tokenizers run std::regex, which recurses once for each character of a word. So only a short text is
# tokenized on the caller's stack. A longer one goes in sections to a thread whose stack is large enough for any word.
_STACK_BYTES_A_CHARACTER = 1024
_SHORT_CHARACTERS = 2000
_SECTION_CHARACTERS = 65_536
# Places where pre-tokenizers end a word, surest first: a line's start, a word's end, a letter before punctuation.
_SECTION_ENDS = [r"(?s).*[^\s]\n(?=\w)", r"(?s).*\w(?= \w)", r"(?s).*[^\W_](?=[,.;:，。、\n\r])"]
_stack_size_lock = threading.Lock()
_HEADER_BYTES = 1 << 27


class Vocabulary:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._pointer = model.vocabulary_pointer
        self.kind = int(api.llama_vocab_type(self._pointer))
        if self.kind == _NO_VOCABULARY:
            raise ChatappError(f"{model.path} holds no tokenizer.")
        _check_pre_tokenizer(model)
        self.size = model.vocabulary_size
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
        """The byte-pair merges as the file spells them. The C API hides them, and the gguf package takes seconds."""
        key = b"tokenizer.ggml.merges"
        entry = struct.pack(f"<Q{len(key)}sII", len(key), key, 9, 8)  # An array of strings.
        with self._model.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            start = data.find(entry, 0, _HEADER_BYTES)
            if start < 0:
                return []
            data.seek(start + len(entry))
            count = int.from_bytes(data.read(8), "little")
            return [data.read(int.from_bytes(data.read(8), "little")).decode(errors="replace") for _ in range(count)]

    @cached_property
    def is_byte_level(self) -> bool:
        """Whether tokens are spelt in GPT-2's alphabet of bytes, not in characters with `▁` for a space."""
        spelt = b"".join(api.llama_vocab_get_text(self._pointer, token_id) for token_id in self._tokenize(" "))
        return self.kind == BYTE_PAIRS and "▁".encode() not in spelt

    def tokenize(self, text: str) -> list[int]:
        """The ids of well-formed text, with control spellings as text and nothing added."""
        if self._spellable is not None:
            self._check_spellable(text, self._spellable)
        if len(text) <= _SHORT_CHARACTERS:
            return self._tokenize(text)
        if self.is_byte_level:
            return self._tokenize_on_a_deep_stack(text)
        return list(chain.from_iterable(map(self._tokenize, self._parts_at_added_tokens(text))))

    def _parts_at_added_tokens(self, text: str) -> Iterator[str]:
        """llama.cpp takes quadratic time over many user-defined tokens. A cut just before one changes no id."""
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

    def _tokenize_on_a_deep_stack(self, text: str) -> list[int]:
        ids: list[int] = []
        failures: list[BaseException] = []

        def work() -> None:
            try:
                for section in _sections(text):
                    ids.extend(self._tokenize(section))
            except BaseException as failure:
                failures.append(failure)

        thread = threading.Thread(target=work, daemon=True)
        with _stack_size_lock:
            usual = threading.stack_size(_stack_bytes(len(text)))
            try:
                thread.start()
            finally:
                threading.stack_size(usual)
        thread.join()
        if failures:
            raise failures[0]
        return ids

    def _tokenize(self, text: str) -> list[int]:
        data = text.encode()
        room = len(data) + 1
        while True:
            ids = (ctypes.c_int32 * (1 << room.bit_length()))()  # Rounded, as ctypes makes a class for each length.
            count = api.llama_tokenize(self._pointer, data, len(data), ids, room, False, False)
            if count >= 0:
                return ids[:count]
            room = -count

    @cached_property
    def _spellable(self) -> frozenset[bytes] | None:
        """The pieces of a SentencePiece vocabulary that lacks byte tokens, where any other character would abort."""
        lacks_bytes = self.kind == SENTENCEPIECE and len(self.ids_with(BYTE)) < 256
        return frozenset(self.pieces()) if lacks_bytes else None

    def _check_spellable(self, text: str, pieces: frozenset[bytes]) -> None:
        for character in {" ", *text} if text else ():
            data = character.encode()
            if data not in pieces and not all(bytes([byte]) in pieces for byte in data):
                raise ChatappError(f"The vocabulary of {self._model.path} has no token for {character!r}.")

    def _checked(self, token_id: int) -> int:
        if not 0 <= token_id < self.size:
            raise ChatappError(f"The model has no token {token_id}; its last is {self.size - 1}.")
        return token_id


def _check_pre_tokenizer(model: Model) -> None:
    """llama.cpp loads these two mismatches, and then aborts on a space or answers with the id -1."""
    name = model.metadata.get("tokenizer.ggml.pre")
    if (name == "whitespace" and model.metadata["tokenizer.ggml.model"] == "gpt2") or (
        name == "soprano" and "tokenizer.ggml.unknown_token_id" not in model.metadata
    ):
        raise ChatappError(f"The {name} pre-tokenizer does not fit the vocabulary of {model.path}: convert it again.")


def _id_or_none(token_id: int) -> int | None:
    return token_id if token_id >= 0 else None


def _stack_bytes(characters: int) -> int:
    """In whole mebibytes, as some systems want a multiple of the page size."""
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
