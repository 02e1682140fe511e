"""Writes and reads messages. A write touches only the last part of the text and of the tokens."""

import json
from collections.abc import Iterator, Mapping
from sqlite3 import Connection
from typing import NamedTuple

from chatapp.chat.reply import GivenPrompt, Reply, Seconds, Usage
from chatapp.chat.tree import Message
from chatapp.store import index, parts
from chatapp.store.packing import FRAME_TOKENS, PackedTokens, frames, pack
from chatapp.store.parts import Owner
from chatapp.store.records import dump, read_healing, to_json

PART_CHARACTERS = 4096
_FINISHED = 100
# A reply's fields, apart from its tokens: those that are known early, and those that change to the end.
_SETUP = ("model", "vocabulary", "settings", "seed", "start", "healing", "prompt")
_OUTCOME = ("usage", "seconds", "finish", "error")


class _Progress(NamedTuple):
    """How far a message has come. Each figure only rises."""

    length: int = 0
    typed_count: int = 0
    token_count: int = 0
    stage: int = 0  # 0 with no reply; rises whenever the reply's setup, which may be large, is worth writing again


def _progress(message: Message) -> _Progress:
    if not (reply := message.reply):
        return _Progress(len(message.content))
    stage = _FINISHED if reply.finish else 1 + sum(map(bool, (reply.model, reply.healing, reply.prompt.text)))
    return _Progress(len(message.content), len(reply.typed), len(reply.tokens), stage)


def is_saved(db: Connection, chat_key: int, message_id: int) -> bool:
    return bool(db.execute("SELECT 1 FROM messages WHERE chat = ? AND id = ?", (chat_key, message_id)).fetchone())


def write_message(db: Connection, chat_key: int, message: Message) -> bool:
    """Write what is new in a message. Returns whether the message itself is new."""
    row = db.execute(
        "SELECT key, length, typed_count, token_count, stage FROM messages WHERE chat = ? AND id = ?",
        (chat_key, message.id),
    ).fetchone()
    owner = Owner(chat_key, row[0]) if row else _insert(db, chat_key, message)
    saved, now = _Progress(*row[1:]) if row else _Progress(), _progress(message)
    if now.length < saved.length or now.token_count < saved.token_count or now.stage < saved.stage:
        return False  # an old copy of a reply that another process went on writing
    if now.length > saved.length:
        for start in range(saved.length - saved.length % PART_CHARACTERS, now.length, PART_CHARACTERS):
            parts.write(db, owner, "text", message.content[start : start + PART_CHARACTERS], start // PART_CHARACTERS)
        index.add(db, owner, message.content, saved.length)
    if message.reply:
        _write_reply(db, owner, message.reply, saved, now)
    db.execute(
        "UPDATE messages SET (length, typed_count, token_count, stage) = (?, ?, ?, ?) WHERE key = ?",
        (*now, owner.message),
    )
    return not row


def _insert(db: Connection, chat_key: int, message: Message) -> Owner:
    values = chat_key, message.id, message.parent, message.role, message.created
    key = db.execute("INSERT INTO messages (chat, id, parent, role, created) VALUES (?, ?, ?, ?, ?)", values).lastrowid
    assert key is not None
    if message.extra:
        parts.write(db, Owner(chat_key, key), "extra", dump(message.extra))
    return Owner(chat_key, key)


def _write_reply(db: Connection, owner: Owner, reply: Reply, saved: _Progress, now: _Progress) -> None:
    if now.stage > saved.stage:
        parts.write(db, owner, "setup", dump({name: to_json(getattr(reply, name)) for name in _SETUP}))
    if now.typed_count != saved.typed_count:
        parts.write(db, owner, "typed", pack(reply.typed))
    if now.token_count > saved.token_count:
        first = saved.token_count // FRAME_TOKENS
        for number, frame in enumerate(frames(reply.tokens, first), first):
            parts.write(db, owner, "tokens", frame, number)
    parts.write(db, owner, "outcome", dump({name: to_json(getattr(reply, name)) for name in _OUTCOME}))


def read_messages(db: Connection, chat_key: int, found: Mapping[tuple[int, str], list[bytes]]) -> Iterator[Message]:
    """A chat's messages, oldest first. `found` holds its parts."""
    rows = db.execute(
        """SELECT key, id, parent, role, created, typed_count, token_count, stage
        FROM messages WHERE chat = ? ORDER BY key""",
        (chat_key,),
    )
    for key, message_id, parent, role, created, typed_count, token_count, stage in rows:
        reply = None
        if stage:
            reply = _read_reply(found[key, "setup"], found[key, "outcome"])
            reply.typed = PackedTokens(found[key, "typed"], typed_count)
            reply.tokens = PackedTokens(found[key, "tokens"], token_count)
        extra = json.loads(parts.text(found[key, "extra"])) if (key, "extra") in found else {}
        yield Message(role, parts.text(found[key, "text"]), parent, reply, extra, created, message_id)


def _read_reply(setup: list[bytes], outcome: list[bytes]) -> Reply:
    fields = json.loads(parts.text(setup)) | json.loads(parts.text(outcome))
    fields["prompt"]["controls"] = tuple(map(tuple, fields["prompt"]["controls"]))
    for name, kind in (("prompt", GivenPrompt), ("usage", Usage), ("seconds", Seconds)):
        fields[name] = kind(**fields[name])
    if fields["healing"]:
        fields["healing"] = read_healing(fields["healing"])
    return Reply(**fields)
