"""Saved chats: one SQLite file that any number of processes share."""

import json
import time
from collections.abc import Iterable
from pathlib import Path
from sqlite3 import Connection
from typing import Any
from weakref import WeakKeyDictionary

from chatapp import folders
from chatapp.chat.tree import Chat, Message, checked_title
from chatapp.engine.local.snapshots import forget_chat, revive_chat
from chatapp.store import index, listing, parts
from chatapp.store.database import Database
from chatapp.store.errors import ChatDeletedError, StoreError
from chatapp.store.listing import ChatSummary
from chatapp.store.messages import is_saved, read_messages, write_message
from chatapp.store.parts import Owner
from chatapp.store.records import dump

__all__ = ["ChatDeletedError", "ChatSummary", "Store", "StoreError"]

type _Fields = dict[str, Any]
_TEXTS = ("title", "model", "draft", "reply_start")
_COLUMNS = ("id", "leaf", "raw")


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
        with self._database.writing() as db:
            fields = _write_chat(db, chat, messages, self._seen.get(chat, {}))
        self._seen[chat] = fields

    def add(self, chats: list[Chat]) -> None:
        """Save whole chats, all or none. One whose id is taken gets a new id."""
        written = {}
        with self._database.writing() as db:
            for chat in chats:
                while _key(db, chat.id):
                    chat.id = Chat().id
                written[chat] = _write_chat(db, chat, chat.messages.values(), {})
        self._seen.update(written)
        for chat in chats:
            revive_chat(chat.id)

    def load(self, chat_id: str) -> Chat:
        with self._database.reading() as db:
            chat = _read_chat(db, _find(db, chat_id)[0])
        self._seen[chat] = _fields(chat)
        return chat

    def summary(self, chat_id: str) -> ChatSummary:
        with self._database.reading() as db:
            return listing.summary(db, Owner(_find(db, chat_id)[0]))

    def recent(self, limit: int | None = 200) -> list[ChatSummary]:
        """The chats with the newest messages first; all of them if `limit` is None."""
        with self._database.reading() as db:
            return listing.recent(db, limit)

    def search(self, query: str, limit: int | None = 200) -> list[ChatSummary]:
        """The chats whose title, or any message on any branch, holds `query` in any letter case; newest first."""
        with self._database.reading() as db:
            return listing.search(db, query, limit) if query.strip() else listing.recent(db, limit)

    def sent_texts(self, limit: int = 200) -> list[str]:
        """The user's messages, newest first."""
        with self._database.reading() as db:
            return listing.sent_texts(db, limit)

    def rename(self, chat_id: str, title: str) -> None:
        with self._database.writing() as db:
            _write_field(db, _find(db, chat_id)[0], "title", checked_title(title))

    def delete(self, chat_id: str) -> None:
        """Remove the chat, and overwrite its text in the file, the log and the index. Its KV snapshots go too."""
        with self._database.writing() as db:
            key, chat_id = _find(db, chat_id)
            _remove(db, key)
        forget_chat(chat_id)
        self._database.empty_log()

    def discard_if_empty(self, chat_id: str) -> None:
        """Remove a chat that was only a draft. If it is gone, or another process added a message, do nothing."""
        with self._database.writing() as db:
            key = _key(db, chat_id)
            if key and not db.execute("SELECT 1 FROM messages WHERE chat = ?", (key,)).fetchone():
                _remove(db, key)


def _fields(chat: Chat) -> _Fields:
    return {name: getattr(chat, name) for name in _COLUMNS + _TEXTS} | {"settings": dump(chat.settings)}


def _read_chat(db: Connection, key: int) -> Chat:
    chat_id, created, leaf, raw = db.execute(
        "SELECT id, created, leaf, raw FROM chats WHERE key = ?", (key,)
    ).fetchone()
    found = parts.read_all(db, key)
    texts: _Fields = {name: parts.text(found[0, name]) for name in _TEXTS}
    settings = json.loads(parts.text(found[0, "settings"]))
    chat = Chat(id=chat_id, created=created, raw=bool(raw), settings=settings, **texts)
    for message in read_messages(db, key, found):
        if message.id in chat.messages or (message.parent is not None and message.parent not in chat.messages):
            raise ValueError("the messages do not form a tree")
        chat.add(message)
    chat.leaf = None if leaf is None else chat.messages[leaf].id
    return chat


def _write_chat(db: Connection, chat: Chat, messages: Iterable[Message], seen: _Fields) -> _Fields:
    key, fields = _key(db, chat.id), _fields(chat)
    if key is None:
        if seen.get("id") == chat.id and seen["leaf"] is not None:
            raise ChatDeletedError("This chat has been deleted, so it is no longer saved: export it to keep it.")
        db.execute("INSERT INTO chats (id, created, updated) VALUES (?, ?, ?)", (chat.id, chat.created, time.time()))
        key, seen = _find(db, chat.id)[0], {}
    changes = {name: value for name, value in fields.items() if name not in seen or seen[name] != value}
    if "title" in changes and not seen.get("title") and parts.read_text(db, Owner(key), "title"):
        del changes["title"]  # a first title is made from the first message, and yields to one given meanwhile
    for name, value in changes.items():
        _write_field(db, key, name, value)
    added = False
    for message in messages:
        for each in (*_unsaved_path(db, key, chat, message.parent), message):
            added |= write_message(db, key, each)
    for each in _unsaved_path(db, key, chat, chat.leaf):
        added |= write_message(db, key, each)
    if added:
        db.execute("UPDATE chats SET updated = ? WHERE key = ?", (time.time(), key))
    return fields


def _write_field(db: Connection, key: int, name: str, value: Any) -> None:
    if name in _COLUMNS:
        db.execute(f"UPDATE chats SET {name} = ? WHERE key = ?", (value, key))
    else:
        parts.write(db, Owner(key), name, value)
    if name == "title":
        index.add(db, Owner(key), value)


def _unsaved_path(db: Connection, key: int, chat: Chat, message_id: int | None) -> list[Message]:
    path = []
    while message_id is not None and not is_saved(db, key, message_id):
        path.append(chat.messages[message_id])
        message_id = path[-1].parent
    return path[::-1]


def _remove(db: Connection, key: int) -> None:
    index.forget(db, key)
    db.execute("DELETE FROM chats WHERE key = ?", (key,))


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
