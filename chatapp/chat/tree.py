"""A chat is a tree of messages. A finished message never changes: an edit is a new sibling."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Any

from chatapp.chat.reply import Reply
from chatapp.errors import ChatappError
from chatapp.safetext import one_line, well_formed

RAW = "raw"
_TITLE_LENGTH = 60


def title_from(text: str) -> str:
    title = one_line(text.lstrip()[: 4 * _TITLE_LENGTH])
    return title if len(title) <= _TITLE_LENGTH else title[:_TITLE_LENGTH].rsplit(" ", 1)[0] + "…"


def checked_title(typed: str) -> str:
    """A chat with no title counts as a draft that was never sent."""
    if not typed.strip():
        raise ChatappError("A title cannot be empty.")
    return well_formed(typed.strip())


@dataclass(eq=False)
class Message:
    """`role` is `user`, `assistant`, `raw` (a raw completion) or, in an imported chat, `system` or `tool`."""

    role: str
    content: str  # only ever grows, and only while its reply streams
    parent: int | None = None
    reply: Reply | None = None  # None where no model of ours wrote it
    extra: dict[str, Any] = field(default_factory=dict)  # an OpenAI message's other keys, such as `tool_calls`
    created: float = field(default_factory=time.time)
    # Random, so that processes which share a chat never collide; 53 bits survive any JSON reader.
    id: int = field(default_factory=lambda: secrets.randbits(53))


@dataclass(eq=False)
class Chat:
    title: str = ""
    model: str = ""  # the name or path it was last used with
    settings: dict[str, Any] = field(default_factory=dict)  # its own, as JSON values; `system` is among them
    draft: str = ""
    reply_start: str = ""  # the unsent "Reply starts with" field
    raw: bool = False  # one text with no template; each completion is a root message
    leaf: int | None = None
    created: float = field(default_factory=time.time)
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    messages: dict[int, Message] = field(default_factory=dict, init=False)  # oldest first
    _children: dict[int | None, list[Message]] = field(default_factory=dict, init=False, repr=False)

    def add(self, message: Message) -> Message:
        """Add a message under its parent, which must be there already, and make it the leaf."""
        self.messages[message.id] = message
        self._children.setdefault(message.parent, []).append(message)
        self.leaf = message.id
        return message

    def path_to(self, message_id: int | None) -> list[Message]:
        path = []
        while message_id is not None:
            path.append(self.messages[message_id])
            message_id = path[-1].parent
        return path[::-1]

    def branch(self) -> list[Message]:
        """The messages on screen, from the first to the leaf."""
        return self.path_to(self.leaf)

    def children(self, parent: int | None) -> list[Message]:
        return self._children.get(parent, [])

    def show(self, message: Message) -> None:
        """Move to the branch through `message`, following the newest child from there on."""
        while children := self.children(message.id):
            message = children[-1]
        self.leaf = message.id
