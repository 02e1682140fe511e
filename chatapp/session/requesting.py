"""Builds the engine's request for a turn of a chat."""

from datetime import datetime
from pathlib import Path
from typing import Any

from chatapp import limits
from chatapp.chat.settings import Settings
from chatapp.chat.tree import RAW, Chat, Message
from chatapp.engine.requests import Request
from chatapp.inputs import read_text
from chatapp.prompts.messages import with_system
from chatapp.session.turn import Turn

_EARLIER_VERSIONS = 3


def request_for(chat: Chat, turn: Turn, settings: Settings, vocabulary: str) -> Request:
    versions = [message.reply for message in _other_versions(chat, turn) if message.reply]
    earlier = tuple(
        tuple(token.id for token in reply.tokens)
        for reply in versions[-_EARLIER_VERSIONS:]
        if reply.vocabulary == vocabulary
    )
    if turn.role == RAW:
        return Request(settings, None, turn.start, turn.resume, earlier=earlier)
    messages: list[dict[str, Any]] = [
        {**message.extra, "role": message.role, "content": message.content}
        for message in (*chat.path_to(turn.parent), *turn.messages[:-1])
    ]
    return Request(
        settings,
        tuple(with_system(messages, settings.system)),
        turn.start,
        turn.resume,
        template=read_text(Path(settings.template), limits.SETTINGS_FILE_BYTES) if settings.template else None,
        now=datetime.fromtimestamp(chat.created),
        earlier=earlier,
    )


def _other_versions(chat: Chat, turn: Turn) -> list[Message]:
    """The replies to the same question or, where it has been edited, to its earlier wordings."""
    siblings = chat.children(turn.parent)
    return [reply for question in siblings for reply in chat.children(question.id)] if turn.question else siblings
