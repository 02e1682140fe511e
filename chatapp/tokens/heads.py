"""The tokens that a text can have before a given byte, whatever is written after the text.

Where a tokenizer ends a token at some byte, no merge has crossed that byte. So what follows it can change the tokens
before it only through the pre-split, which looks ahead at the kind of each character: `\\n\\n` is one word at the end
of a text, and two before a letter. Tokenizing the start of the text before a stand-in of the right kind, which merges
with nothing, therefore gives the same tokens as the whole text has there.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from chatapp.prefixes import common_length
from chatapp.tokens.tokenizer import Tokenizer

# Stand-ins for what follows. Each is a list of spellings, and the first that does not merge with the text is used.
_NOTHING = ("",)
_LETTER = ("\u07ca", "\u02ac", "\U00010428")  # Rare letters with different first bytes.
_SYMBOL = ("\u07f6", "\x01", "\U0001d100")
_BLANKS_TO_LINE_END = ("\v\n", "\f\n")
# Some pre-splits group digits in threes from the right.
_DIGITS = (("0",), ("00",))
# Pre-splits know these by their spelling, after an apostrophe.
_CONTRACTIONS = ("s", "t", "m", "d", "re", "ve", "ll")

# Text is tokenized again from this many tokens before the first cut: from a word's start, or else from further back.
_WORD_CONTEXT, _RUN_CONTEXT, _MOST_CONTEXT = 2, 8, 24
# With more candidates than this, trying each costs more than asking the model.
_MOST_TRIED = 200


class Head(NamedTuple):
    """The tokens before a cut: the first `keep` ids of the text as typed, and then `fresh`."""

    keep: int
    fresh: tuple[int, ...] = ()


class Tail:
    """The end of a tokenized text, as far back as healing can reach. Positions count the bytes of `data`."""

    def __init__(self, tokenizer: Tokenizer, ids: Sequence[int]) -> None:
        self._tokenizer = tokenizer
        self._pieces = _final_pieces(tokenizer, ids)
        self._first = len(ids) - len(self._pieces)
        self._ids = list(ids[self._first :])
        self._starts = [0, *accumulate(map(len, self._pieces))]
        self.data = b"".join(self._pieces)
        reach = range(max(len(self.data) - tokenizer.longest_piece, 0), len(self.data))
        self.cut_positions = [at for at in reach if tokenizer.prefix_matches(self.data[at:])]
        """Where the rest of the text is the start of some piece."""
        self._anchor: int | None = None
        self._heads: dict[int, list[Head]] = {}
        self._encoded: dict[str, list[int]] = {}

    def typed_head(self, at: int) -> Head | None:
        """The typed text's tokens before `at`, if one of them ends there."""
        index = self._token_at(at)
        return Head(self._first + index) if self._starts[index] == at else None

    def heads(self, at: int) -> list[Head]:
        """Each way that a text which starts like this one can be tokenized up to `at`. There may be others too."""
        if at not in self._heads:
            found = self._heads_in_character(at) if _continues_character(self.data[at]) else self._retokenized(at)
            self._heads[at] = [head for head in dict.fromkeys([self.typed_head(at), *found]) if head]
        return self._heads[at]

    def rules_out(self, head: Head, candidates: Sequence[int]) -> bool:
        """True if the tokenizer puts none of the candidates after this head. False if there are too many to try."""
        return len(candidates) <= _MOST_TRIED and not any(self._can_follow(head, each) for each in candidates)

    def _can_follow(self, head: Head, token_id: int) -> bool:
        """True also where it cannot be tried, as for a token that ends inside a character."""
        anchor = self._anchor_token()
        if head.keep < self._first + anchor:
            return True
        ids = [*self._ids[anchor : head.keep - self._first], *head.fresh, token_id]
        if (text := _decoded(self._tokenizer.join(ids))) is None:
            return True
        return ids in self._readings(text, None)

    def _retokenized(self, at: int) -> list[Head]:
        # After a stray byte the context is not text, but the last token alone may be.
        for start in (min(self._anchor_token(), self._token_at(at)), self._token_at(at)):
            if (text := _decoded(self.data[self._starts[start] : at])) is not None:
                following = self.data[at:].decode(errors="replace")[0]
                return [self._head(start, ids) for ids in self._readings(text, following)]
        return []

    def _heads_in_character(self, at: int) -> Iterator[Head]:
        """Half a character cannot be tokenized, so each token that ends at `at` is put after each earlier head."""
        for start in range(max(at - self._tokenizer.longest_piece, 0), at):
            token_id = self._tokenizer.token_id(self.data[start:at])
            if token_id is not None and token_id not in self._tokenizer.control_ids:
                for keep, fresh in self.heads(start):
                    yield self._head(keep - self._first, [*fresh, token_id])

    def _head(self, start: int, ids: list[int]) -> Head:
        """The head that has `ids` in place of the tail's tokens from `start` on."""
        shared = common_length(self._ids[start:], ids)
        return Head(self._first + start + shared, tuple(ids[shared:]))

    def _readings(self, text: str, following: str | None) -> Iterator[list[int]]:
        """The ways to tokenize `text` before the character `following`, or before any if that is None."""
        for stand_ins in _kinds_after(text, following):
            if (ids := self._tokens_before(text, stand_ins)) is not None:
                yield ids
        # A word may take the last blank of a run. Pre-splits disagree on which words do, so no stand-in suits all.
        if text[-2:].isspace() and (following is None or not following.isspace()):
            run, blank = self._tokens_before(text[:-1], _NOTHING), self._tokens_before(text[-1], _NOTHING)
            if run and blank:
                yield run + blank

    def _tokens_before(self, text: str, stand_ins: Sequence[str]) -> list[int] | None:
        """The tokens of `text` when a stand-in follows it. None if no token ends where the text does."""
        data = text.encode()
        for stand_in in filter(self._can_spell, stand_ins):
            ids = self._encode(text + stand_in)
            pieces = list(map(self._tokenizer.piece, ids))
            count = bisect_right(list(accumulate(map(len, pieces))), len(data))
            if b"".join(pieces[:count]) == data:
                return ids[:count]
        return None

    def _can_spell(self, text: str) -> bool:
        """A vocabulary with no byte tokens may refuse a rare character."""
        return all(self._tokenizer.token_id(bytes([byte])) is not None for byte in text.encode())

    def _anchor_token(self) -> int:
        """A token before every cut, from which the tokenizer gives the typed text's tokens again."""
        if self._anchor is None:
            self._anchor = next(filter(self._reproduces, anchors := self._likely_anchors()), anchors[0])
        return self._anchor

    def _likely_anchors(self) -> list[int]:
        pieces, cut = self._pieces, self._token_at(self.cut_positions[0])
        earlier = range(cut, max(cut - _MOST_CONTEXT, 0) - 1, -1)
        characters = [index for index in earlier if not _continues_character(pieces[index][0])]
        words = [
            index
            for index in earlier[_WORD_CONTEXT:-1]
            if pieces[index].startswith(b" ") and not pieces[index - 1][-1:].isspace()
        ]
        far = [index for index in characters if cut - index >= _RUN_CONTEXT]
        return [*words[:1], *far] or characters[-1:] or [cut]

    def _reproduces(self, start: int) -> bool:
        text = _decoded(self.data[self._starts[start] :])
        return text is not None and self._encode(text) == self._ids[start:]

    def _encode(self, text: str) -> list[int]:
        if text not in self._encoded:
            self._encoded[text] = self._tokenizer.encode(text, continues=True)
        return self._encoded[text]

    def _token_at(self, at: int) -> int:
        return bisect_right(self._starts, at) - 1


def _kinds_after(text: str, following: str | None) -> Iterator[tuple[str, ...]]:
    """The stand-ins that can change the tokens of `text`, before the character `following` or before any."""
    yield _NOTHING
    if text[-1:].isspace():
        if following is None or following.isspace():
            yield _BLANKS_TO_LINE_END
        return
    # Some vocabularies look a whole word up before they merge, so it matters that the word goes on.
    if following is None or following.isalpha():
        yield _LETTER
    if following is None or not following.isalnum():
        yield _SYMBOL
    if text[-1:].isnumeric() and (following is None or following.isnumeric()):
        yield from _DIGITS
    if text.endswith("'"):
        yield from ((ending,) for ending in _CONTRACTIONS if following is None or following.lower() == ending[0])


def _final_pieces(tokenizer: Tokenizer, ids: Sequence[int]) -> list[bytes]:
    """The pieces that a remainder can reach, and the context before them. A control token ends the search."""
    pieces: list[bytes] = []
    length = context = 0
    for token_id in reversed(ids):
        piece = tokenizer.piece(token_id)
        if token_id in tokenizer.control_ids or not piece or context > _MOST_CONTEXT:
            break
        pieces.append(piece)
        length += len(piece)
        context += length > tokenizer.longest_piece
    return pieces[::-1]


def _decoded(data: bytes) -> str | None:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None


def _continues_character(byte: int) -> bool:
    return byte & 0xC0 == 0x80
