"""Reads a store of format 1, where all content was in named, numbered `parts` whose bytes were in `cells`."""

from sqlite3 import Connection
from typing import Any

import msgspec

from chatapp.chat.openai import from_openai
from chatapp.chat.reply import Reply
from chatapp.chat.tree import Draft
from chatapp.store.drafts import write_draft
from chatapp.store.errors import DamagedError
from chatapp.store.messages import write_message
from chatapp.store.packing import FRAME_TOKENS, PackedTokens
from chatapp.store.values import decoding, parse, rows

TABLES = ("chat_blocks", "blocks", "parts", "free_cells", "cells", "messages", "chats")


def copy(old: Connection, new: Connection) -> None:
    """Copy every chat into empty tables of the current format."""
    for key, *columns in rows(old, tuple[Any, ...], "SELECT key, id, created, updated, leaf, raw FROM chats"):
        title, model, settings, *draft = _texts(old, key, 0, "title", "model", "settings", "draft", "reply_start")
        new.execute("INSERT INTO chats VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (key, *columns, title, model, settings))
        write_draft(new, key, None, Draft(draft[0], draft[1]))
    query = "SELECT key, chat, id, parent, role, created, typed_count, token_count, stage FROM messages ORDER BY key"
    found = rows(old, tuple[int, int, int, int | None, str, float, int, int, int], query)
    for key, chat, message_id, parent, role, created, typed_count, token_count, has_reply in found:
        text, extra, setup, outcome = _texts(old, chat, key, "text", "extra", "setup", "outcome")
        message = from_openai(parse(extra or "{}", dict[str, Any]) | {"role": role, "content": text})
        message.id, message.parent, message.created = message_id, parent, created
        if has_reply:
            fields = parse(setup, dict[str, Any]) | parse(outcome, dict[str, Any])
            with decoding():
                message.reply = msgspec.convert(fields | {"healing": _unhexed(fields.get("healing"))}, Reply)
            message.reply.typed = PackedTokens([(typed_count, each) for each in _parts(old, chat, key, "typed")])
            frames = enumerate(_parts(old, chat, key, "tokens"))
            counted = [(min(FRAME_TOKENS, token_count - i * FRAME_TOKENS), frame) for i, frame in frames]
            message.reply.tokens = PackedTokens(counted)
        write_message(new, chat, message)


def _parts(db: Connection, chat: int, message: int, name: str) -> list[bytes]:
    query = """SELECT size, data FROM parts CROSS JOIN cells ON key = cell
        WHERE (chat, message, name) = (?, ?, ?) ORDER BY number"""
    return [data[:size] for size, data in rows(db, tuple[int, bytes], query, chat, message, name)]


def _texts(db: Connection, chat: int, message: int, *names: str) -> list[str]:
    with decoding():
        return [b"".join(_parts(db, chat, message, name)).decode() for name in names]


def _unhexed(value: Any, name: str = "") -> Any:
    """A healing decision as msgspec reads it. Format 1 wrote bytes in hexadecimal, and a token as an object."""
    if isinstance(value, dict):
        fields = {key: _unhexed(item, key) for key, item in value.items()}
        return (
            (fields.get("id"), fields["hex"], fields.get("logprob"), fields.get("top", ()))
            if "hex" in value
            else fields
        )
    if isinstance(value, str) and name in ("hex", "remainder"):
        try:
            return bytes.fromhex(value)
        except ValueError as error:
            raise DamagedError from error
    return [_unhexed(item) for item in value] if isinstance(value, list) else value
