"""The `Tokenizer` base class. A back end supplies the pieces and `_encode`, and everything else is built on those."""

import hashlib
import re
from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from chatapp.errors import ChatappError
from chatapp.safetext import well_formed
from chatapp.tokens.labels import label
from chatapp.tokens.merge_rules import MergeRules
from chatapp.tokens.prefixes import PrefixIndex
from chatapp.tokens.spellings import spellings_pattern

type TextOrId = str | int  # the two ways to name a token

_ASCII_SPACE = " \t\n\v\f\r"


class Tokenizer(ABC):
    """A back end sets `name`, `pieces` and `control_ids`, and writes `_encode`. The rest has defaults."""

    name: str
    pieces: Sequence[bytes]  # each id's bytes: its text for a control token, and empty for an id with no token
    control_ids: frozenset[int]

    bos_id: int | None = None
    eos_id: int | None = None
    pad_id: int | None = None
    unknown_id: int | None = None
    adds_bos: bool = False
    chat_template: str | None = None
    end_ids: frozenset[int] = frozenset()  # every id that ends generation
    unused_ids: frozenset[int] = frozenset()  # filler tokens that only round up the vocabulary's size

    # Byte-fallback tokens such as <0x0A>, which encode characters that have no token.
    _byte_ids: frozenset[int] = frozenset()
    # Control tokens that swallow the white space on one side, as Phi-3's do.
    _strip_left_ids: frozenset[int] = frozenset()
    _strip_right_ids: frozenset[int] = frozenset()
    # False if `adds_space` applies only at the very start, and not after each control token too.
    _adds_space_after_controls = True
    # True if `_encode` never returns a control id, and raises UnicodeEncodeError on a lone surrogate. `encode` then
    # skips both checks, which would double the time of the fastest libraries.
    _needs_no_checks = False

    @abstractmethod
    def _encode(self, text: str) -> list[int]:
        """Tokenize well-formed text. Control tokens in it count as ordinary text, and no BOS or EOS is added."""

    @cached_property
    def merge_rules(self) -> MergeRules:
        """The rules from which `explain_merges` replays this vocabulary's merges."""
        raise ChatappError(f"{self.name} is not a byte-pair vocabulary, so it has no merges to show.")

    def save(self, folder: str | Path, prefix: str | None = None) -> list[Path]:
        """Write files that `open_tokenizer` loads again, and return their paths."""
        raise ChatappError(f"{self.name} is already a file that can be copied: only tiktoken vocabularies are saved.")

    # The vocabulary

    @property
    def size(self) -> int:
        return len(self.pieces)

    def piece(self, token_id: int) -> bytes:
        if not 0 <= token_id < self.size:
            raise ChatappError(f"{self.name} has no token {token_id}: its ids run from 0 to {self.size - 1}.")
        return self.pieces[token_id]

    def label(self, token_id: int) -> str:
        """The token's piece, made safe to print. This never fails, even for an id out of range."""
        if not 0 <= token_id < self.size:
            return f"<unknown id {token_id}>"
        return label(self.piece(token_id)) or f"<unused id {token_id}>"

    def describe(self, ids: Iterable[int]) -> str:
        """For debugging: `9906:Hello 1917:·world`."""
        return " ".join(f"{token_id}:{self.label(token_id)}" for token_id in ids)

    def token(self, token_id: int) -> str:
        """A string that `token_id` turns back into this id: its text where that is unambiguous, or else `<|123|>`."""
        text = self.piece(token_id).decode(errors="replace")
        return text if self.token_id(text) == token_id else f"<|{token_id}|>"

    def token_id(self, token: str | bytes) -> int | None:
        """Look up a token by its text, its bytes or the form `<|123|>`."""
        if isinstance(token, bytes):
            found = self._control_ids_by_spelling.get(token.decode(errors="surrogateescape"))
            return self._index.find(token) if found is None else found
        if numbered := re.fullmatch(r"<\|([0-9]{1,10})\|>", token):
            return int(numbered[1]) if int(numbered[1]) < self.size else None
        return self.token_id(token.encode(errors="surrogatepass"))

    def vocabulary(self) -> dict[str, int]:
        """Map each token's string, as `token` writes it, to its id."""
        return {self.token(token_id): token_id for token_id, piece in enumerate(self.pieces) if piece}

    def control_id(self, spelling: str) -> int | None:
        return self._control_ids_by_spelling.get(spelling)

    def prefix_matches(self, prefix: bytes | str) -> Sequence[int]:
        """Every id whose piece starts with `prefix`, except for control, unused and padding tokens."""
        return self._index.matches(well_formed(prefix).encode() if isinstance(prefix, str) else prefix)

    @cached_property
    def longest_piece(self) -> int:
        """The length in bytes of the longest piece that `prefix_matches` can return."""
        return self._index.longest

    @cached_property
    def fingerprint(self) -> str:
        """A hash that is equal for two tokenizers if their ids have the same pieces."""
        lengths = array("I", map(len, self.pieces)).tobytes()
        return hashlib.sha256(lengths + b"".join(self.pieces)).hexdigest()[:16]

    @cached_property
    def adds_space(self) -> bool:
        """Whether a space is put before a run of text, as SentencePiece does."""
        return self.join(self._encode("a")).startswith(b" ")

    def assign_roles(
        self,
        *,
        bos: TextOrId | None = None,
        eos: TextOrId | None = None,
        pad: TextOrId | None = None,
        unknown: TextOrId | None = None,
    ) -> None:
        """Set the special tokens. One that is not given keeps its value or, if it has none, becomes `<|endoftext|>`."""

        def chosen(token: TextOrId | None, present: int | None) -> int | None:
            if token is None:
                return self.control_id("<|endoftext|>") if present is None else present
            found = token if isinstance(token, int) else self.token_id(token)
            if found is None or not 0 <= found < self.size:
                raise ChatappError(f"{self.name} has no token {token!r}.")
            return found

        self.bos_id, self.eos_id = chosen(bos, self.bos_id), chosen(eos, self.eos_id)
        self.pad_id, self.unknown_id = chosen(pad, self.pad_id), chosen(unknown, self.unknown_id)
        if self.eos_id is not None:
            self.end_ids |= {self.eos_id}
        if pad is not None:
            vars(self).pop("_index", None)  # The index leaves out the padding id, which has changed.

    @cached_property
    def _index(self) -> PrefixIndex:
        padding = set() if self.pad_id is None else {self.pad_id}
        return PrefixIndex(self.pieces, self.control_ids | self.unused_ids | padding, self._byte_ids)

    @cached_property
    def _control_ids_by_spelling(self) -> dict[str, int]:
        return {self.piece(token_id).decode(errors="replace"): token_id for token_id in sorted(self.control_ids)}

    @cached_property
    def _control_pattern(self) -> re.Pattern[str]:
        return spellings_pattern(self._control_ids_by_spelling)

    # Text to ids

    def encode(
        self, text: str, *, bos: bool = False, eos: bool = False, special: bool = False, continues: bool = False
    ) -> list[int]:
        """Tokenize text. Control tokens in it count as ordinary text unless `special`. Lone surrogates become U+FFFD.

        Pass `continues` if the text follows earlier text: no space is added, and the pieces join to exactly its bytes.
        """
        if special:
            ids = self.encode_parts(self.split_controls(text), continues=continues)
        elif continues:
            ids = self._encode_exactly(well_formed(text))
        else:
            try:
                ids = self._encode(text) if self._needs_no_checks else self._encode_text(text)
            except UnicodeEncodeError:
                ids = self._encode_text(text)
        if bos:
            ids.insert(0, self._needed(self.bos_id, "beginning-of-sequence"))
        if eos:
            ids.append(self._needed(self.eos_id, "end-of-sequence"))
        return ids

    def encode_batch(self, texts: Iterable[str], **options: bool) -> list[list[int]]:
        return [self.encode(text, **options) for text in texts]

    def split_controls(self, text: str) -> list[str | int]:
        """Split text at its control tokens: `a<|endoftext|>b` becomes `["a", 100257, "b"]`. No run is empty."""
        ids = self._control_ids_by_spelling
        return [ids[part] if at % 2 else part for at, part in enumerate(self._control_pattern.split(text)) if part]

    def encode_parts(self, parts: Sequence[str | int], *, continues: bool = False) -> list[int]:
        """Tokenize a list of texts and control ids, with the vocabulary's rules for spaces beside control tokens."""
        ids: list[int] = []
        for at, part in enumerate(parts):
            if isinstance(part, int):
                ids.append(part)
                continue
            if not continues and at and parts[at - 1] in self._strip_right_ids:
                part = part.lstrip(_ASCII_SPACE)
            if not continues and at + 1 < len(parts) and parts[at + 1] in self._strip_left_ids:
                part = part.rstrip(_ASCII_SPACE)
            ids += self.encode(part, continues=continues or (at > 0 and not self._adds_space_after_controls))
        return ids

    def post_process(self, first: Sequence[int], second: Sequence[int] | None = None) -> list[int]:
        """Add the tokens that the file prescribes, such as BOS or `[SEP]`, to one sequence or to a pair."""
        start = [self.bos_id] if self.adds_bos and self.bos_id is not None else []
        return [*start, *first] if second is None else [*start, *first, *start, *second]

    def _encode_text(self, text: str) -> list[int]:
        text = well_formed(text)
        ids = self._encode(text)
        if self.control_ids.isdisjoint(ids):
            return ids
        # Some vocabularies can merge ordinary text into a control token, which we then replace with ordinary tokens.
        # The unknown token is kept if the text does not contain it, since it then stands for a character.
        kept = {self.unknown_id} if self.unknown_id is not None and self.token(self.unknown_id) not in text else set()
        plain = {found: self._index.spell(self.piece(found)) for found in self.control_ids.intersection(ids) - kept}
        return [each for token_id in ids for each in plain.get(token_id, (token_id,))]

    def _encode_exactly(self, text: str) -> list[int]:
        ids = self._encode_without_space(text)
        if self.join(ids) == text.encode():
            return ids
        # The back end changed the text, as a normalizer does. Tokenize the changed words greedily instead.
        ids = []
        for word in re.findall(r" ?\S+|\s+?(?= \S)|\s+", text):
            usual = self._encode_without_space(word)
            ids += usual if self.join(usual) == word.encode() else self._index.spell(word.encode())
        return ids

    def _encode_without_space(self, text: str) -> list[int]:
        if not self.adds_space:
            return self._encode_text(text)
        if text.startswith(" ") and text[1:2].strip():
            return self._encode_text(text[1:])
        # A dummy character takes SentencePiece's leading space, and its ids are then dropped. U+10FFFF merges with
        # nothing, but needs byte-fallback tokens. If "a" merges with the text, `_encode_exactly` repairs the word.
        dummy = "\U0010ffff" if self._index.find(b"\xf4") is not None else "a"
        return self._encode_text(dummy + text)[len(self._encode_text(dummy)) :]

    def _needed(self, token_id: int | None, role: str) -> int:
        if token_id is None:
            raise ChatappError(f"{self.name} has no {role} token.")
        return token_id

    # Ids to text

    def join(self, ids: Iterable[int]) -> bytes:
        """Concatenate the pieces of these ids."""
        return b"".join(map(self.piece, ids))

    def decode(
        self,
        ids: Iterable[int],
        *,
        skip_controls: bool = False,
        until_eos: bool = False,
        until_pad: bool = False,
        continues: bool = False,
    ) -> str:
        """Turn ids into text. `until_eos` stops after the first EOS, and `until_pad` before the first padding token.

        SentencePiece's leading space is dropped. Pass `continues` to keep it, if the ids follow earlier ones.
        """
        kept = list(ids)
        if until_eos and self.eos_id in kept:
            del kept[kept.index(self.eos_id) + 1 :]
        if until_pad and self.pad_id in kept:
            # If one token is both EOS and padding, its first occurrence counts as the EOS.
            del kept[kept.index(self.pad_id) + (until_eos and self.pad_id == self.eos_id) :]
        if skip_controls:
            kept = [token_id for token_id in kept if token_id not in self.control_ids]
        pieces = list(map(self.piece, kept))
        if self.adds_space and not continues:
            first = next((at for at, token_id in enumerate(kept) if token_id not in self.control_ids), None)
            if first is not None:
                pieces[first] = pieces[first].removeprefix(b" ")
        return b"".join(pieces).decode(errors="replace")
