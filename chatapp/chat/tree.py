"""A chat is a tree of messages. A finished message never changes: an edit is a new sibling."""

import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from chatapp.chat.parts import Part, Text, text_parts, written
from chatapp.chat.reply import Reply
from chatapp.errors import ChatappError
from chatapp.safetext import one_line, well_formed

RAW = "raw"
_TITLE_LENGTH = 60


def title_from(text: str) -> str:
    title = one_line(text.lstrip()[: 4 * _TITLE_LENGTH])
    return title if len(title) <= _TITLE_LENGTH else title[:_TITLE_LENGTH].rsplit(" ", 1)[0] + "…"


def checked_title(typed: str) -> str:
    """An empty title is refused, because it marks a chat that is only a draft."""
    if not typed.strip():
        raise ChatappError("A title cannot be empty.")
    return well_formed(typed.strip())


class Message(msgspec.Struct, eq=False):
    """`role` is `user`, `assistant`, `raw` (a raw completion) or, in an imported chat, `system` or `tool`."""

    role: str
    parts: tuple[Part, ...] = ()
    parent: int | None = None
    reply: Reply | None = None  # None where no model of ours wrote it
    created: float = msgspec.field(default_factory=time.time)
    # Random, so that processes which share a chat never collide; 53 bits survive any JSON reader.
    id: int = msgspec.field(default_factory=lambda: secrets.randbits(53))

    @classmethod
    def of(cls, role: str, text: str, parent: int | None = None, reply: Reply | None = None) -> Message:
        return cls(role, text_parts(role, well_formed(text)), parent, reply)

    @property
    def content(self) -> str:
        """The text exactly as it was written, thinking included. While a reply streams, this only grows."""
        return "".join(map(written, self.parts))

    @property
    def answer(self) -> str:
        """The text without its thinking."""
        is_reply = self.role == "assistant"
        return "".join(part.text for part in self.parts if isinstance(part, Text)) if is_reply else self.content

    @property
    def is_reply(self) -> bool:
        return self.role in ("assistant", RAW)


class Draft(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What the user has typed in a chat and not sent."""

    text: str = ""
    reply_start: str = ""
    edits: dict[int, str] = {}  # unfinished edits, by the id of their message

    def __bool__(self) -> bool:
        return bool(self.text or self.reply_start or self.edits)

    @classmethod
    def joined(cls, drafts: Iterable[Draft]) -> Draft:
        """One draft that holds the text of several, such as those left by two windows on one chat."""

        def join(texts: Iterable[str]) -> str:
            return "\n\n".join(dict.fromkeys(filter(None, texts)))

        every = list(drafts)
        edited = {message_id for draft in every for message_id in draft.edits}
        edits = {message_id: join(draft.edits.get(message_id, "") for draft in every) for message_id in edited}
        return cls(join(draft.text for draft in every), join(draft.reply_start for draft in every), edits)


@dataclass(eq=False)
class Chat:
    title: str = ""
    model: str = ""  # the name or path it was last used with
    settings: dict[str, Any] = field(default_factory=dict)  # those set for this chat alone, as JSON values
    draft: Draft = field(default_factory=Draft)  # as it was loaded or last saved
    raw: bool = False  # one text with no template; each completion is a root message
    leaf: int | None = None  # the last message of the branch on screen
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

    def append(self, message: Message) -> Message:
        """Add a message at the end of the branch on screen."""
        message.parent = self.leaf
        return self.add(message)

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
