"""As much of a healing decision as a vocabulary alone can tell."""

from codecs import utf_8_decode
from collections.abc import Sequence

from chatapp.chat.reply import CutShare, Healing, Token
from chatapp.tokens import Cut, Tokenizer


def tokens_of(tokenizer: Tokenizer, ids: Sequence[int]) -> tuple[Token, ...]:
    return tuple(Token(token_id, tokenizer.piece(token_id)) for token_id in ids)


def unfinished_character(tokenizer: Tokenizer, ids: Sequence[int]) -> bytes:
    """The first bytes of the character that `ids` end inside, if they do."""
    tail = tokenizer.join(ids[-3:])
    return tail[utf_8_decode(tail, "ignore", False)[1] :]


def one_for_each_remainder(cuts: Sequence[Cut]) -> list[Cut]:
    """Cuts with the same remainder have the same candidates, so the user is shown them as one."""
    return list({cut.remainder: cut for cut in cuts}.values())


def nothing_to_heal(strategy: str, text: str) -> Healing:
    if not text:
        return Healing(strategy, reason="Nothing was typed into the reply, so there is nothing to heal.")
    if strategy == "off":
        return Healing(strategy, reason="Healing is off, so the text is tokenized as it stands.")
    return Healing(strategy, reason="No ordinary piece starts with the end of the text, so there is nothing to heal.")


def vocabulary_healing(
    tokenizer: Tokenizer, strategy: str, text: str, ids: Sequence[int], cuts: Sequence[Cut], why_no_shares: str | None
) -> Healing:
    if not cuts:
        return nothing_to_heal(strategy, text)
    return Healing(
        strategy,
        backed_over=tokens_of(tokenizer, ids[min(cut.keep for cut in cuts) :]),
        cuts=tuple(CutShare(cut.remainder, len(cut.candidates), None) for cut in one_for_each_remainder(cuts)),
        reason=why_no_shares,
    )
