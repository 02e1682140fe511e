"""What every vocabulary can do, written once over the little that a back end supplies."""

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

# A noncharacter, which no vocabulary merges with what follows. Put first, it takes the space that SentencePiece adds.
_LEAD_IN = "\U0010ffff"
_ASCII_SPACE = " \t\n\v\f\r"


class Tokenizer(ABC):
    """A back end sets `name`, `pieces` and `control_ids`, and writes `_encode`. All else has a default."""

    name: str
    pieces: Sequence[bytes]
    """By id. A control token's piece is its spelling, and a gap's is empty."""
    control_ids: frozenset[int]

    bos_id: int | None = None
    eos_id: int | None = None
    pad_id: int | None = None
    unknown_id: int | None = None
    adds_bos: bool = False
    chat_template: str | None = None
    end_ids: frozenset[int] = frozenset()
    """Every id that ends generation."""
    unused_ids: frozenset[int] = frozenset()
    """Tokens that only fill the table out."""

    # Tokens such as <0x0A>, which stand in for a byte where no ordinary token has it.
    _byte_ids: frozenset[int] = frozenset()
    # Control tokens that swallow the white space on one side, as Phi-3's do.
    _strip_left_ids: frozenset[int] = frozenset()
    _strip_right_ids: frozenset[int] = frozenset()
    # False where only the text's first run gets the space of `adds_space`.
    _adds_space_after_controls = True
    # True where `_encode` never gives a control id and raises UnicodeEncodeError on a lone surrogate. The fastest
    # libraries tokenize a text in about the time that it takes to check for both.
    _needs_no_checks = False

    @abstractmethod
    def _encode(self, text: str) -> list[int]:
        """The ids of well-formed text, with control spellings as text and no BOS or EOS."""

    def merge_rules(self) -> MergeRules:
        """What `explain_merges` needs."""
        raise ChatappError(f"{self.name} is not a byte-pair vocabulary, so it has no merges to show.")

    def save(self, folder: str | Path, prefix: str | None = None) -> list[Path]:
        """Write files that `open_tokenizer` loads again, and give their paths."""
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
        """The piece made safe to show, for any id at all."""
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
        """The id of a piece, of a control spelling or of `<|123|>`."""
        if isinstance(token, bytes):
            found = self._control_ids_by_spelling.get(token.decode(errors="surrogateescape"))
            return self._index.find(token) if found is None else found
        if numbered := re.fullmatch(r"<\|([0-9]{1,10})\|>", token):
            return int(numbered[1]) if int(numbered[1]) < self.size else None
        return self.token_id(token.encode(errors="surrogatepass"))

    def vocabulary(self) -> dict[str, int]:
        """Each id but the gaps, under the string that `token` gives it."""
        return {self.token(token_id): token_id for token_id, piece in enumerate(self.pieces) if piece}

    def control_id(self, spelling: str) -> int | None:
        return self._control_ids_by_spelling.get(spelling)

    def prefix_matches(self, prefix: bytes | str) -> Sequence[int]:
        """Every id whose piece starts with `prefix`, but no control, unused or padding id."""
        return self._index.matches(well_formed(prefix).encode() if isinstance(prefix, str) else prefix)

    @cached_property
    def longest_piece(self) -> int:
        """In bytes, of those that `prefix_matches` can give."""
        return self._index.longest

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two tokenizers whose ids mean the same pieces."""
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
        """Each role goes to the token given, or stays as the back end read it, or else goes to `<|endoftext|>`."""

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
            vars(self).pop("_index", None)  # It was built around the former padding id.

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
        """Control spellings stay text unless `special`, and lone surrogates become U+FFFD.

        With `continues` the text goes on from earlier text: no space is added, and the pieces are exactly its bytes.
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
        """The runs of text, none empty, and the id of each control spelling between them."""
        ids = self._control_ids_by_spelling
        return [ids[part] if at % 2 else part for at, part in enumerate(self._control_pattern.split(text)) if part]

    def encode_parts(self, parts: Sequence[str | int], *, continues: bool = False) -> list[int]:
        """Runs of text between control ids, each tokenized as the vocabulary does in that place."""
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
        """One sequence, or a pair joined, with the tokens that the file itself adds, such as BOS or `[SEP]`."""
        start = [self.bos_id] if self.adds_bos and self.bos_id is not None else []
        return [*start, *first] if second is None else [*start, *first, *start, *second]

    def _encode_text(self, text: str) -> list[int]:
        text = well_formed(text)
        ids = self._encode(text)
        if self.control_ids.isdisjoint(ids):
            return ids
        # Some vocabularies can merge their way to a control token. The unknown token may also stand for a character.
        meant = {self.unknown_id} if self.unknown_id is not None and self.token(self.unknown_id) not in text else set()
        spelt = {found: self._index.spell(self.piece(found)) for found in self.control_ids.intersection(ids) - meant}
        return [each for token_id in ids for each in spelt.get(token_id, (token_id,))]

    def _encode_exactly(self, text: str) -> list[int]:
        ids = self._encode_without_space(text)
        if self.join(ids) == text.encode():
            return ids
        # The back end changed something, as a normalizer does. The words that it changes are spelt from the table.
        ids = []
        for word in re.findall(r" ?\S+|\s+?(?= \S)|\s+", text):
            own = self._encode_without_space(word)
            ids += own if self.join(own) == word.encode() else self._index.spell(word.encode())
        return ids

    def _encode_without_space(self, text: str) -> list[int]:
        if not self.adds_space:
            return self._encode_text(text)
        if text.startswith(" ") and text[1:2].strip():
            return self._encode_text(text[1:])
        return self._encode_text(self._lead_in + text)[len(self._encode_text(self._lead_in)) :]

    @cached_property
    def _lead_in(self) -> str:
        """A vocabulary with no byte tokens makes do with a letter, and what merges with it is spelt from the table."""
        return _LEAD_IN if self._index.find(b"\xf4") is not None else "a"

    def _needed(self, token_id: int | None, role: str) -> int:
        if token_id is None:
            raise ChatappError(f"{self.name} has no {role} token.")
        return token_id

    # Ids to text

    def join(self, ids: Iterable[int]) -> bytes:
        """The pieces, end to end."""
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
        """`until_eos` cuts after the first EOS, and `until_pad` before the first padding.

        The space of `adds_space` is dropped, unless the ids go on from earlier ones, which `continues` says.
        """
        kept = list(ids)
        if until_eos and self.eos_id in kept:
            del kept[kept.index(self.eos_id) + 1 :]
        if until_pad and self.pad_id in kept:
            # Where one token has both roles, its first use is the EOS.
            del kept[kept.index(self.pad_id) + (until_eos and self.pad_id == self.eos_id) :]
        if skip_controls:
            kept = [token_id for token_id in kept if token_id not in self.control_ids]
        pieces = list(map(self.piece, kept))
        if self.adds_space and not continues:
            first = next((at for at, token_id in enumerate(kept) if token_id not in self.control_ids), None)
            if first is not None:
                pieces[first] = pieces[first].removeprefix(b" ")
        return b"".join(pieces).decode(errors="replace")
