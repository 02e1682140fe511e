"""Where typed text can be cut, so that the model may choose a token that covers its end."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from chatapp.tokens.tokenizer import Tokenizer

type Strategy = Literal["weighted", "suffix"]

# A head is tokenized afresh from the start of a word between these numbers of tokens before the cut.
_LEAST_CONTEXT, _MOST_CONTEXT = 2, 24


@dataclass(frozen=True)
class Cut:
    """The pieces of `ids[:keep] + head`, then `remainder`, are exactly the bytes of `ids`."""

    keep: int
    head: tuple[int, ...]
    remainder: bytes
    candidates: Sequence[int]


def healing_cuts(tokenizer: Tokenizer, ids: Sequence[int], strategy: Strategy = "weighted") -> list[Cut]:
    """The cuts of a text's own tokens, longest remainder first. None crosses a control token.

    `weighted` gives each one at a character or token boundary. `suffix` gives the first at a token boundary.
    """
    pieces = _final_pieces(tokenizer, ids)
    first = len(ids) - len(pieces)
    data = b"".join(pieces)
    starts = [0, *accumulate(map(len, pieces))]
    cuts = []
    for index, piece in enumerate(pieces):
        if len(data) - starts[index + 1] >= tokenizer.longest_piece:
            continue
        for at in range(starts[index], starts[index] + (len(piece) if strategy == "weighted" else 1)):
            in_character = _continues_character(data[at])
            if (in_character and at != starts[index]) or not (candidates := tokenizer.prefix_matches(data[at:])):
                continue
            if strategy == "suffix":
                return [Cut(first + index, (), data[at:], candidates)]
            # Where the context cannot be tokenized, as after a stray byte, the token alone may be.
            for anchor in (_anchor(pieces, index), index):
                if (fresh := _tokenized_afresh(tokenizer, data[starts[anchor] : at])) is not None:
                    typed = {(starts[each], ids[first + each]): each + 1 for each in range(anchor, index)}
                    keep, head = _after_last_shared(tokenizer, typed, anchor, starts[anchor], fresh)
                    cuts.append(Cut(first + keep, head, data[at:], candidates))
                    break
    return cuts


def text_healing_cuts(
    tokenizer: Tokenizer, text: str, strategy: Strategy = "weighted", *, continues: bool = False
) -> tuple[list[int], list[Cut]]:
    """The text's ids, and their cuts."""
    ids = tokenizer.encode(text, continues=continues)
    return ids, healing_cuts(tokenizer, ids, strategy)


def classic_healing(tokenizer: Tokenizer, typed: str | Sequence[int]) -> tuple[int, Sequence[int]]:
    """The index of the token to generate from, and the ids allowed there. With nothing to heal: the end, and none."""
    ids = tokenizer.encode(typed) if isinstance(typed, str) else typed
    cuts = healing_cuts(tokenizer, ids, "suffix")
    return (cuts[0].keep, cuts[0].candidates) if cuts else (len(ids), ())


def _final_pieces(tokenizer: Tokenizer, ids: Sequence[int]) -> list[bytes]:
    """Those that a remainder can reach, and the context before them."""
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


def _anchor(pieces: Sequence[bytes], index: int) -> int:
    """An earlier token that begins a word or, failing that, a character."""
    earliest = max(index - _MOST_CONTEXT, 0)
    for at in range(index - _LEAST_CONTEXT, earliest, -1):
        if pieces[at].startswith(b" ") and not pieces[at - 1][-1:].isspace():
            return at
    return next((at for at in range(earliest, index) if not _continues_character(pieces[at][0])), index)


def _tokenized_afresh(tokenizer: Tokenizer, data: bytes) -> list[int] | None:
    """None for half a character, and for bytes that the vocabulary cannot spell."""
    try:
        ids = tokenizer.encode(data.decode(), continues=True)
    except UnicodeDecodeError:
        return None
    return ids if tokenizer.join(ids) == data else None


def _after_last_shared(
    tokenizer: Tokenizer, typed: dict[tuple[int, int], int], keep: int, start: int, fresh: list[int]
) -> tuple[int, tuple[int, ...]]:
    """How many typed tokens stay, and the fresh ones that follow. `typed` gives that number by start and id.

    Up to the last token that both have, the typed ones are right: the fresh ones lacked the text before the anchor.
    """
    shared = 0
    for count, token_id in enumerate(fresh, 1):
        if (start, token_id) in typed:
            keep, shared = typed[start, token_id], count
        start += len(tokenizer.piece(token_id))
    return keep, tuple(fresh[shared:])


def _continues_character(byte: int) -> bool:
    return byte & 0xC0 == 0x80
