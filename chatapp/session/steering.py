"""The ways to take a reply over. Each gives a turn or a message that becomes a new branch beside the old one."""

from bisect import bisect_right

from msgspec.structs import replace

from chatapp.chat.alignment import reply_ends
from chatapp.chat.openai import reworded
from chatapp.chat.reply import Reply, Seconds, Token
from chatapp.chat.tree import RAW, Message
from chatapp.engine.requests import Resume
from chatapp.errors import ChatappError
from chatapp.prefixes import common_length
from chatapp.prompts.thinking import OPENER
from chatapp.session.turn import Turn


def regenerated(message: Message) -> Turn:
    """Another answer to a question, or another version of a reply with the same reply start."""
    if not message.is_reply:
        return Turn(message.id)
    start = message.reply.start if message.reply else ""
    # A bare opener came from the template, which may not write it this time.
    return edited(message, "" if message.role != RAW and start.strip() == OPENER else start)


def edited(message: Message, text: str) -> Turn:
    """A reply goes on from `text`, healed. A question is asked again as `text`."""
    if message.is_reply:
        return Turn(message.parent, start=text, role=message.role, cut_from=message.reply)
    if not text.strip():
        raise ChatappError("The message is empty.")
    return Turn(message.parent, reworded(message, text))


def rewritten(message: Message, text: str) -> Message:
    """The message with another text, and nothing generated. A reply keeps its tokens up to the first change."""
    sibling, reply = reworded(message, text), message.reply
    if reply is None:
        return sibling
    ends, unchanged = reply_ends(message.content, reply), common_length(message.content, text)
    count = bisect_right(ends, unchanged)
    # Tokens that add no whole character belong to the changed one after them, or end the turn.
    while count and ends[count - 1] == (ends[count - 2] if count > 1 else 0):
        count -= 1
    if count <= len(reply.typed):
        start = text[: ends[count - 1]] if count else ""
        reply = replace(reply, start=start, typed=reply.typed[:count], healing=None)
    tokens = reply.tokens[: max(0, count - len(reply.typed))]
    if any(token.logprob is not None for token in (*reply.typed, *tokens)):
        usage = replace(reply.usage, generated=len(tokens))
        sibling.reply = replace(reply, tokens=tokens, usage=usage, seconds=Seconds(), finish="edited", error=None)
    return sibling


def continued(message: Message, vocabulary: str | None) -> Turn:
    """Go on from the reply's own tokens. Where those mean nothing to this model, go on from its text."""
    reply = message.reply
    if not message.is_reply:
        raise ChatappError("Only a reply can be continued.")
    if reply is None or not reply.tokens or reply.vocabulary != vocabulary or reply.finish == "edited":
        return edited(message, message.content)
    tokens = tuple(reply.tokens)
    if reply.finish == "end":
        # The model would only end again, so take its next best choice.
        rivals = [token._replace(top=tokens[-1].top) for token in tokens[-1].top if token.id != tokens[-1].id]
        tokens = (*tokens[:-1], *rivals[:1])
    return _resumed(message, reply, tokens)


def picked(message: Message, index: int, alternative: Token, vocabulary: str | None) -> Turn:
    """Go on from `alternative` in place of the token at `index`, which counts the typed tokens and then the rest."""
    reply = message.reply
    if reply is None or reply.vocabulary != vocabulary:
        needed = reply.model if reply else "the model that wrote it"
        raise ChatappError(f"This reply's tokens belong to another vocabulary: load {needed}, or edit the reply.")
    chosen = alternative._replace(top=(*reply.typed, *reply.tokens)[index].top)
    if index < len(reply.typed):
        start = message.content[: reply_ends(message.content, reply)[index - 1]] if index else ""
        return _resumed(message, replace(reply, start=start, typed=reply.typed[:index], healing=None), (chosen,))
    return _resumed(message, reply, (*reply.tokens[: index - len(reply.typed)], chosen))


def pickable(reply: Reply) -> list[tuple[int, Token]]:
    """The tokens that a model chose, here or in the reply that this was cut from, with their index for `picked`."""
    tokens = enumerate((*reply.typed, *reply.tokens))
    return [(index, token) for index, token in tokens if token.top or index >= len(reply.typed)]


def _resumed(message: Message, reply: Reply, tokens: tuple[Token, ...]) -> Turn:
    resume = Resume(tuple(reply.typed), tokens, reply.healing)
    return Turn(message.parent, start=reply.start, resume=resume, role=message.role)
