"""Saved chats: one SQLite file that any number of processes share."""

import json
import time
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from sqlite3 import Connection
from typing import Any
from weakref import WeakKeyDictionary

from chatapp import folders
from chatapp.chat.tree import Chat, Message
from chatapp.engine.snapshots import forget_chat
from chatapp.safetext import one_line, well_formed
from chatapp.store import index
from chatapp.store.database import DamageError, Database
from chatapp.store.errors import ChatDeletedError, StoreError
from chatapp.store.messages import is_saved, newest_user_texts, read_messages, write_message
from chatapp.store.records import dump

__all__ = ["ChatDeletedError", "ChatSummary", "Store", "StoreError"]

_SUMMARY = "SELECT id, title, updated, substr(draft, 1, 80) FROM chats"
_Fields = dict[str, Any]


@dataclass(frozen=True)
class ChatSummary:
    id: str
    title: str
    updated: float
    draft: str = ""  # its first 80 characters
    message_id: int | None = None  # the message that a search matched; None where only the title did
    snippet: str = ""  # one line around the match


class Store:
    """Use it from one thread. Wherever a chat's id is asked for, a unique prefix in any letter case will do."""

    def __init__(self, path: Path | None = None) -> None:
        self._database = Database(path or folders.data_folder() / "chats.sqlite")
        self.path = self._database.path
        # Each open chat's fields as last read or written. Writing only what differs keeps other processes' changes.
        self._seen: WeakKeyDictionary[Chat, _Fields] = WeakKeyDictionary()

    def close(self) -> None:
        self._database.close()

    def save(self, chat: Chat, messages: Iterable[Message] = ()) -> None:
        """Write the chat's changed fields and what is new in `messages`, with any ancestors that are not saved yet."""
        fields = _fields(chat)
        with self._database.writing() as db:
            _write_chat(db, chat, messages, fields, self._seen.get(chat, {}))
        self._seen[chat] = fields

    def add(self, chats: list[Chat]) -> None:
        """Save whole chats, all or none. One whose id is taken gets a new id."""
        with self._database.writing() as db:
            for chat in chats:
                while _key(db, chat.id):
                    chat.id = Chat().id
                _write_chat(db, chat, chat.messages.values(), _fields(chat), {})
        self._seen.update({chat: _fields(chat) for chat in chats})

    def load(self, chat_id: str) -> Chat:
        with self._database.reading() as db:
            key, chat_id = _find(db, chat_id)
            title, model, settings, draft, reply_start, raw, leaf, created = db.execute(
                "SELECT title, model, settings, draft, reply_start, raw, leaf, created FROM chats WHERE key = ?", (key,)
            ).fetchone()
            try:
                chat = Chat(title, model, json.loads(settings), draft, reply_start, bool(raw), None, created, chat_id)
                for message in read_messages(db, key):
                    if message.parent is not None and message.parent not in chat.messages:
                        raise DamageError
                    chat.add(message)
                chat.leaf = None if leaf is None else chat.messages[leaf].id
            except (ValueError, TypeError, KeyError) as error:
                raise DamageError from error
        self._seen[chat] = _fields(chat)
        return chat

    def recent(self, limit: int | None = 200) -> list[ChatSummary]:
        """The chats with the newest messages first; all of them if `limit` is None."""
        with self._database.reading() as db:
            rows = db.execute(f"{_SUMMARY} ORDER BY updated DESC LIMIT ?", (-1 if limit is None else limit,))
            return [ChatSummary(*row) for row in rows]

    def search(self, query: str, limit: int | None = 200) -> list[ChatSummary]:
        """The chats whose title, or any message on any branch, holds `query` in any letter case; newest first."""
        if not query.strip():
            return self.recent(limit)
        folded = index.fold(query)
        with self._database.reading() as db:
            rows = db.execute(f"{_SUMMARY} WHERE instr(folded_title, ?)", (folded,))
            found = {row[0]: row for row in rows}
            for match in islice(index.matches(db, folded), limit):
                row = db.execute(f"{_SUMMARY} WHERE key = ?", (match.chat_key,)).fetchone()
                found[row[0]] = (*row, match.message_id, _snippet(match.content, folded))
        return [ChatSummary(*row) for row in sorted(found.values(), key=lambda row: -row[2])[:limit]]

    def sent_texts(self, limit: int = 200) -> list[str]:
        """The user's messages, newest first."""
        with self._database.reading() as db:
            return list(islice(newest_user_texts(db), limit))

    def rename(self, chat_id: str, title: str) -> None:
        with self._database.writing() as db:
            _update(db, _find(db, chat_id)[0], _title_fields(title))

    def delete(self, chat_id: str) -> None:
        """Remove the chat, and overwrite its text in the file, the log and the index. Its KV snapshots go too."""
        with self._database.writing() as db:
            key, chat_id = _find(db, chat_id)
            blocks = index.blocks_of(db, key)
            db.execute("DELETE FROM chats WHERE key = ?", (key,))
            index.rebuild(db, blocks)
        forget_chat(chat_id)
        self._database.empty_log()

    def discard_if_empty(self, chat_id: str) -> None:
        """Remove a chat that was only a draft. If it is gone, or another process added a message, do nothing."""
        with self._database.writing() as db:
            db.execute(
                "DELETE FROM chats WHERE id = ? AND NOT EXISTS (SELECT 1 FROM messages WHERE chat = chats.key)",
                (chat_id,),
            )


def _title_fields(title: str) -> _Fields:
    return {"title": well_formed(title), "folded_title": index.fold(title)}


def _fields(chat: Chat) -> _Fields:
    texts = {name: well_formed(getattr(chat, name)) for name in ("id", "model", "draft", "reply_start")}
    return texts | _title_fields(chat.title) | {"settings": dump(chat.settings), "raw": chat.raw, "leaf": chat.leaf}


def _write_chat(db: Connection, chat: Chat, messages: Iterable[Message], fields: _Fields, seen: _Fields) -> None:
    key = _key(db, chat.id)
    if key is None:
        if seen.get("id") == chat.id and seen["leaf"] is not None:
            raise ChatDeletedError("This chat has been deleted, so it is no longer saved: export it to keep it.")
        values = fields | {"created": chat.created, "updated": time.time()}
        db.execute(f"INSERT INTO chats ({', '.join(values)}) VALUES (:{', :'.join(values)})", values)
        key, seen = _find(db, chat.id)[0], fields
    changes = {name: value for name, value in fields.items() if name not in seen or seen[name] != value}
    if "title" in changes and not seen.get("title"):
        # A chat's first title is made from its first message, and yields to one that it was given meanwhile.
        changes |= _title_fields(
            db.execute("SELECT title FROM chats WHERE key = ?", (key,)).fetchone()[0] or chat.title
        )
    added = False
    for message in messages:
        for each in (*_unsaved_path(db, key, chat, message.parent), message):
            added |= write_message(db, key, each)
    for each in _unsaved_path(db, key, chat, chat.leaf):
        added |= write_message(db, key, each)
    _update(db, key, changes | ({"updated": time.time()} if added else {}))


def _unsaved_path(db: Connection, key: int, chat: Chat, message_id: int | None) -> list[Message]:
    path = []
    while message_id is not None and not is_saved(db, key, message_id):
        path.append(chat.messages[message_id])
        message_id = path[-1].parent
    return path[::-1]


def _update(db: Connection, key: int, changes: _Fields) -> None:
    if changes:
        db.execute(f"UPDATE chats SET {' = ?, '.join(changes)} = ? WHERE key = ?", (*changes.values(), key))


def _key(db: Connection, chat_id: str) -> int | None:
    row = db.execute("SELECT key FROM chats WHERE id = ?", (chat_id,)).fetchone()
    return row[0] if row else None


def _find(db: Connection, typed: str) -> tuple[int, str]:
    prefix = index.fold(typed.strip())
    rows: list[tuple[int, str]] = db.execute(
        "SELECT key, id FROM chats WHERE id BETWEEN ? AND ? ORDER BY id LIMIT 2", (prefix, prefix + "\U0010ffff")
    ).fetchall()
    if not rows or not prefix:
        raise StoreError(f"There is no chat {typed[:40]!r}: `chatapp chats list` shows the ids.")
    if len(rows) > 1 and rows[0][1] != prefix:
        raise StoreError(f"Several chats have an id that starts with {typed!r}: give more of it.")
    return rows[0]


def _snippet(content: str, folded_query: str) -> str:
    folded = content.casefold()
    at = folded.find(folded_query)
    if len(folded) != len(content):  # folding lengthens some characters, such as ß
        at = bisect_left(range(at), at, key=lambda end: len(content[:end].casefold()))
    start, end = max(0, at - 24), at + min(len(folded_query), 80) + 56
    return ("…" if start else "") + one_line(content[start:end]) + ("…" if end < len(content) else "")
