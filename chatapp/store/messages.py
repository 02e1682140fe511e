"""Writes and reads the rows of messages. A write touches only the last part of the text and of the tokens."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from sqlite3 import Connection
from typing import NamedTuple

from chatapp.chat.reply import Reply
from chatapp.chat.tree import Message
from chatapp.safetext import well_formed
from chatapp.store import index
from chatapp.store.packing import FRAME_TOKENS, PackedTokens, frames, pack
from chatapp.store.records import OUTCOME, SETUP, dump, to_json
from chatapp.store.shapes import record

PART_CHARACTERS = 4096
_FINISHED = 4
_read_setup = record(dict, **SETUP)
_read_outcome = record(dict, **OUTCOME)


class _Saved(NamedTuple):
    key: int
    length: int = 0
    token_count: int = 0
    stage: int = -1


def is_saved(db: Connection, chat_key: int, message_id: int) -> bool:
    return bool(db.execute("SELECT 1 FROM messages WHERE chat = ? AND id = ?", (chat_key, message_id)).fetchone())


def write_message(db: Connection, chat_key: int, message: Message) -> bool:
    """Write what is new in a message. Returns whether the message itself is new."""
    row = db.execute(
        """SELECT key, length, coalesce(token_count, 0), coalesce(stage, -1)
        FROM messages LEFT JOIN outcomes ON message = key WHERE chat = ? AND id = ?""",
        (chat_key, message.id),
    ).fetchone()
    saved = _Saved(*row) if row else _insert(db, chat_key, message)
    content = message.content
    if len(content) > saved.length:
        starts = range(saved.length - saved.length % PART_CHARACTERS, len(content), PART_CHARACTERS)
        parts = ((saved.key, i // PART_CHARACTERS, well_formed(content[i : i + PART_CHARACTERS])) for i in starts)
        db.executemany("REPLACE INTO texts VALUES (?, ?, ?)", parts)
        db.execute("UPDATE messages SET length = ? WHERE key = ?", (len(content), saved.key))
        index.add(db, saved.key, content, saved.length)
    if message.reply:
        _write_reply(db, saved, message.reply)
    return not row


def _insert(db: Connection, chat_key: int, message: Message) -> _Saved:
    extra = dump(message.extra) if message.extra else None
    values = chat_key, message.id, message.parent, message.role, message.created, extra
    key = db.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, 0, ?)", values).lastrowid
    assert key is not None
    return _Saved(key)


def _stage(reply: Reply) -> int:
    """A number that rises whenever the setup, which may be large, is worth writing again."""
    return _FINISHED if reply.finish else bool(reply.typed) + bool(reply.healing) + bool(reply.prompt.text)


def _write_reply(db: Connection, saved: _Saved, reply: Reply) -> None:
    stage, count = _stage(reply), len(reply.tokens)
    if stage < saved.stage or count < saved.token_count:
        return  # an old copy of a reply that another process went on writing
    if stage > saved.stage:
        setup = dump({name: to_json(getattr(reply, name)) for name in SETUP})
        db.execute("REPLACE INTO setups VALUES (?, ?, ?, ?)", (saved.key, setup, len(reply.typed), pack(reply.typed)))
    if count > saved.token_count:
        first = saved.token_count // FRAME_TOKENS
        parts = ((saved.key, part, frame) for part, frame in enumerate(frames(reply.tokens, first), first))
        db.executemany("REPLACE INTO tokens VALUES (?, ?, ?)", parts)
    outcome = dump({name: to_json(getattr(reply, name)) for name in OUTCOME})
    db.execute("REPLACE INTO outcomes VALUES (?, ?, ?, ?)", (saved.key, count, stage, outcome))


def read_messages(db: Connection, chat_key: int) -> Iterator[Message]:
    """A chat's messages, oldest first."""
    texts, tokens = defaultdict(list), defaultdict(list)
    for parts, column, table in ((texts, "text", "texts"), (tokens, "frame", "tokens")):
        query = f"SELECT key, {column} FROM messages JOIN {table} ON message = key WHERE chat = ? ORDER BY id, part"
        for key, part in db.execute(query, (chat_key,)):
            parts[key].append(part)
    rows = db.execute(
        """SELECT key, id, parent, role, created, extra, setup, typed_count, typed, token_count, outcome
        FROM messages LEFT JOIN setups ON setups.message = key LEFT JOIN outcomes ON outcomes.message = key
        WHERE chat = ? ORDER BY key""",
        (chat_key,),
    )
    for key, message_id, parent, role, created, extra, setup, typed_count, typed, token_count, outcome in rows:
        reply = setup and Reply(
            typed=PackedTokens([typed], typed_count),
            tokens=PackedTokens(tokens[key], token_count),
            **_read_setup(json.loads(setup)),
            **_read_outcome(json.loads(outcome)),
        )
        yield Message(role, "".join(texts[key]), parent, reply, json.loads(extra) if extra else {}, created, message_id)


def newest_user_texts(db: Connection) -> Iterator[str]:
    rows = db.execute(
        "SELECT key, text FROM messages CROSS JOIN texts ON message = key WHERE role = 'user' ORDER BY key DESC, part"
    )
    for _, parts in groupby(rows, itemgetter(0)):
        yield "".join(text for _, text in parts)
