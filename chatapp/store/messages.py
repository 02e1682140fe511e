"""Writes and reads messages, with their replies and tokens."""

from collections.abc import Iterator, Sequence
from sqlite3 import Connection
from typing import Any

from msgspec.structs import replace

from chatapp.chat.parts import Part, Text, Thinking, written
from chatapp.chat.reply import Reply, Token
from chatapp.chat.tree import Message
from chatapp.safetext import well_formed
from chatapp.store import index
from chatapp.store.packing import PackedTokens
from chatapp.store.values import dump, parse, rows

# These fields of a reply change at every save. The others can be large, so they have a row of their own.
_OUTCOME = ("usage", "seconds", "finish", "error")
_SETUP = tuple(name for name in Reply.__struct_fields__ if name not in (*_OUTCOME, "typed", "tokens"))
_LONGEST_TAIL = 4096  # characters


def is_unfinished(message: Message) -> bool:
    return message.reply is not None and message.reply.finish is None


def setup_of(reply: Reply) -> tuple[Any, ...]:
    """The fields that seldom change while a reply streams. Comparing two of these tells whether one did."""
    return reply.typed, *(getattr(reply, name) for name in _SETUP)


def write_message(db: Connection, chat_key: int, message: Message, keep_setup: bool = False) -> bool:
    """Returns whether the message is new. `keep_setup` says that what `setup_of` gives is saved already."""
    reply, content, unfinished = message.reply, well_formed(message.content), is_unfinished(message)
    query = "SELECT key, start, tail FROM messages LEFT JOIN unfinished ON message = key WHERE chat = ? AND id = ?"
    key, start, tail = next(rows(db, tuple[int, int | None, str | None], query, chat_key, message.id), (0, None, None))
    is_new, goes_on = not key, bool(key and unfinished)
    if goes_on and (start is None or len(content) < start + len(tail or "")):
        return False  # an old copy of a reply that another process went on writing
    state = reply and dump({name: getattr(reply, name) for name in _OUTCOME}), _outline(message)
    if is_new:
        values = chat_key, message.id, message.parent, message.role, message.created, *state, content
        key = db.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", values).lastrowid or 0
    elif not goes_on:
        index.remove(db, "key", key)
        db.execute("DELETE FROM unfinished WHERE message = ?", (key,))
    # SQLite rewrites a whole row to change it. So the end of a long reply grows in `unfinished`, a row of its own.
    if not (goes_on and start and start > _LONGEST_TAIL >= len(content) - start):
        start = len(content)
        if not is_new:
            db.execute(
                "UPDATE messages SET (outcome, parts, content) = (?, ?, ?) WHERE key = ?", (*state, content, key)
            )
    if unfinished:
        db.execute("REPLACE INTO unfinished VALUES (?, ?, ?, ?, ?)", (key, start, *state, content[start:]))
    if not goes_on:
        index.add(db, key, content, unfinished)
    if reply:
        if not (goes_on and keep_setup):
            db.execute(
                "REPLACE INTO replies VALUES (?, ?)", (key, dump({name: getattr(reply, name) for name in _SETUP}))
            )
            _write_tokens(db, key, True, reply.typed, 0)
        # Generated tokens only grow, so every frame before the last saved one stays as it is.
        query = "SELECT start FROM tokens WHERE message = ? AND typed = 0 ORDER BY start DESC LIMIT 1"
        (start,) = next(rows(db, tuple[int], query, key), (0,))
        if start < len(reply.tokens):
            _write_tokens(db, key, False, reply.tokens[start:] if start else reply.tokens, start)
    return is_new


def _write_tokens(db: Connection, key: int, typed: bool, tokens: Sequence[Token], start: int) -> None:
    db.execute("DELETE FROM tokens WHERE message = ? AND typed = ? AND start >= ?", (key, typed, start))
    for count, frame in PackedTokens.of(tokens).frames:
        db.execute("INSERT INTO tokens VALUES (?, ?, ?, ?, ?)", (key, typed, start, count, frame))
        start += count


def read_messages(db: Connection, chat_key: int, known: list[int]) -> Iterator[Message]:
    """A chat's messages, oldest first, apart from those whose id is in `known`."""
    query = """SELECT key, id, parent, role, created, iif(tail IS NULL, m.parts, u.parts), content || ifnull(tail, ''),
        ifnull(u.outcome, m.outcome), ifnull(setup, '')
        FROM messages m LEFT JOIN unfinished u ON u.message = key LEFT JOIN replies r ON r.message = key
        WHERE chat = ? AND id NOT IN (SELECT value FROM json_each(?)) ORDER BY key"""
    found = rows(
        db, tuple[int, int, int | None, str, float, str | None, str, str | None, str], query, chat_key, dump(known)
    )
    for key, message_id, parent, role, created, outline, content, outcome, setup in found:
        reply = None
        if outcome is not None:
            ending = parse(outcome, Reply)
            reply = replace(parse(setup, Reply), **{name: getattr(ending, name) for name in _OUTCOME})
            query = "SELECT count, frame FROM tokens WHERE message = ? AND typed = ? ORDER BY start"
            reply.typed, reply.tokens = (
                PackedTokens([*rows(db, tuple[int, bytes], query, key, typed)]) for typed in (1, 0)
            )
        parts = _plain(content) if outline is None else tuple(_filled(outline, content))
        yield Message(role, parts, parent, reply, created, message_id)


def _plain(content: str) -> tuple[Part, ...]:
    return (Text(content),) if content else ()


def _outline(message: Message) -> str | None:
    """The parts as JSON, or None for plain text. Text that `content` has is left out, and only its length is kept."""
    if message.parts == _plain(message.content):
        return None
    lengths = [(len(getattr(part, "text", "")) if written(part) else 0, part) for part in message.parts]
    return dump([(length, replace(part, text="") if length else part) for length, part in lengths])


def _filled(outline: str, content: str) -> Iterator[Part]:
    at = 0
    for length, part in parse(outline, list[tuple[int, Part]]):
        start = at + len(part.opener if isinstance(part, Thinking) else "")
        whole = replace(part, text=content[start : start + length]) if length and hasattr(part, "text") else part
        at += len(written(whole))
        yield whole
