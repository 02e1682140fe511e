"""Lines a message's tokens up with its text."""

import codecs
from collections.abc import Iterable

from chatapp.chat.reply import Healing, Reply, Token


def unhealed_start(start: str, healing: Healing | None) -> str:
    """The reply start up to where the first generated token begins: `The capital of` for `The capital of Fran`."""
    # The remainder is cut off by its length, because it may begin with a space that only SentencePiece added.
    return start.encode()[: -len(healing.remainder) or None].decode(errors="ignore") if healing else start


def token_ends(text: str, tokens: Iterable[Token]) -> list[int]:
    """The offset in `text` at which each token ends.

    A token that adds no whole character ends where the one before it does. That is so for the first bytes of a
    character, and for the token that ends a turn.
    """
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    ends, end = [], 0
    for token in tokens:
        spelt = decoder.decode(token.piece)
        # A stop string can cut a piece short, and SentencePiece adds a space that the text lacks.
        spellings = (spelt[: len(text) - end], spelt.removeprefix(" "))
        end += next((len(spelling) for spelling in spellings if text.startswith(spelling, end)), 0)
        ends.append(end)
    return ends


def reply_ends(text: str, reply: Reply) -> list[int]:
    """`token_ends` for the reply's typed tokens and then its generated ones."""
    start = unhealed_start(reply.start, reply.healing)
    typed = token_ends(start, reply.typed)
    if max(typed, default=0) == len(start):
        return token_ends(text, (*reply.typed, *reply.tokens))
    # A normalizer rewrote the typed text, so its tokens do not spell it. The generated ones still follow it.
    return [*typed, *(len(start) + end for end in token_ends(text[len(start) :], reply.tokens))]
