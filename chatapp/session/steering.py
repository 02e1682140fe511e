"""The ways to take a reply over. Each gives a turn that becomes a new branch beside the message."""

from chatapp.chat.reply import Reply, Token
from chatapp.chat.tree import RAW, Message
from chatapp.engine.requests import Resume
from chatapp.errors import ChatappError
from chatapp.session.turn import Turn


def is_reply(message: Message) -> bool:
    return message.role in ("assistant", RAW)


def regenerated(message: Message) -> Turn:
    """Another answer to a question, or another version of a reply, with the same reply start."""
    if not is_reply(message):
        return Turn(message.id)
    start = message.reply.start if message.reply else ""
    # A bare opener is the template's, which may not write it this time.
    return edited(message, "" if message.role != RAW and start.strip() == "<think>" else start)


def edited(message: Message, text: str) -> Turn:
    """A reply goes on from `text`, healed. A question is asked again as `text`."""
    if is_reply(message):
        return Turn(message.parent, start=text, role=message.role)
    if not text.strip():
        raise ChatappError("The message is empty.")
    return Turn(message.parent, Message(message.role, text, message.parent, extra=message.extra))


def continued(message: Message, vocabulary: str | None) -> Turn:
    """Go on from the reply's own ids or, where they mean nothing to this model, from its text."""
    reply = message.reply
    if not is_reply(message):
        raise ChatappError("Only a reply can be continued.")
    if reply is None or not reply.tokens or reply.vocabulary != vocabulary:
        return edited(message, message.content)
    tokens = tuple(reply.tokens)
    if reply.finish == "end":
        # The model would only end again, so take its next best choice.
        rivals = [token._replace(top=tokens[-1].top) for token in tokens[-1].top if token.id != tokens[-1].id]
        tokens = (*tokens[:-1], *rivals[:1])
    return _resumed(message, reply, tokens)


def picked(message: Message, index: int, alternative: Token, vocabulary: str | None) -> Turn:
    """Go on from `alternative` in place of the reply's token at `index`."""
    reply = message.reply
    if reply is None or reply.vocabulary != vocabulary:
        needed = reply.model if reply else "the model that wrote it"
        raise ChatappError(f"This reply's tokens belong to another vocabulary: load {needed}, or edit the reply.")
    return _resumed(message, reply, (*reply.tokens[:index], alternative._replace(top=reply.tokens[index].top)))


def _resumed(message: Message, reply: Reply, tokens: tuple[Token, ...]) -> Turn:
    resume = Resume(tuple(reply.typed), tokens, reply.healing)
    return Turn(message.parent, start=reply.start, resume=resume, role=message.role)
