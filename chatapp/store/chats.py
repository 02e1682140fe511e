"""Saved chats: one SQLite file that any number of processes share."""

import math
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from sqlite3 import Connection
from threading import Event
from typing import Any
from weakref import WeakKeyDictionary

from chatapp import folders
from chatapp.chat.tree import Chat, Draft, Message, checked_title
from chatapp.safetext import well_formed
from chatapp.store import index, listing, scrubbing
from chatapp.store.database import Database
from chatapp.store.drafts import Holder, read_drafts, write_draft
from chatapp.store.errors import ChatDeletedError, DamagedError, StoreError
from chatapp.store.listing import ChatSummary, Time
from chatapp.store.messages import is_unfinished, read_messages, setup_of, write_message
from chatapp.store.values import dump, parse, rows

__all__ = ["ChatDeletedError", "ChatSummary", "Store", "StoreError"]


@dataclass
class _Seen:
    """What a Store last read or wrote of an open chat. Writing only what differs keeps other processes' changes."""

    columns: dict[str, Any] = field(default_factory=dict)
    streaming: dict[int, object] = field(default_factory=dict)  # the saved setup of each reply that we are writing
    version: object = None  # the file's `data_version` at the last refresh


class Store:
    """Use it from one thread. Wherever a chat's id is asked for, a unique prefix in any letter case will do."""

    def __init__(self, path: Path | None = None) -> None:
        self._database = Database(path or folders.data_folder() / "chats.sqlite")
        self.path = self._database.path
        self._holder = Holder(self.path.parent)
        self._seen: WeakKeyDictionary[Chat, _Seen] = WeakKeyDictionary()
        self._closed = Event()
        with self._database.reading():
            pass

    def close(self) -> None:
        """Release every draft, and stop a running `scrub`."""
        self._closed.set()
        self._holder.close()
        self._database.close()

    def save(self, chat: Chat, messages: Iterable[Message] = (), draft: Draft | None = None) -> None:
        """Write the chat's changed fields, and `messages` with any ancestors that are not saved yet.

        `draft` replaces this Store's draft of the chat. A chat with no message and no draft is not kept.
        """
        with self._database.writing() as db:
            self._open_key(db, chat)
            key, seen = _write_chat(db, chat, messages, self._seen.get(chat, _Seen()))
            if draft is not None:
                self._holder.write(db, key, draft)
            if not _has_messages(db, key) and not read_drafts(db, key):
                db.execute("DELETE FROM chats WHERE key = ?", (key,))
                seen = _Seen()
        self._seen[chat] = seen

    def add(self, chats: list[Chat]) -> None:
        """Save whole chats with their drafts, all or none. One whose id is taken gets a new id."""
        written = {}
        with self._database.writing() as db:
            for chat in chats:
                while _key(db, chat.id):
                    chat.id = Chat().id
                key, written[chat] = _write_chat(db, chat, chat.messages.values(), _Seen())
                write_draft(db, key, None, chat.draft)
        self._seen.update(written)

    def load(self, chat_id: str) -> Chat:
        """Its `draft` joins those of all windows. Loading claims none of them."""
        with self._database.reading() as db:
            key = _find(db, chat_id)
            chat = _read_fields(db, key)
            _read_tree(db, key, chat, [], chat.leaf)
            chat.draft = Draft.joined(draft for _, _, draft in read_drafts(db, key))
        self._seen[chat] = _Seen(_columns(chat))
        return chat

    def refresh(self, chat: Chat) -> bool:
        """Take in what other processes have saved of this chat. Returns whether anything changed."""
        seen = self._seen.get(chat, _Seen())
        with self._database.reading() as db:
            version = db, db.execute("PRAGMA data_version").fetchone()
            if version == seen.version or not (key := self._open_key(db, chat)) or not seen.columns:
                return False
            stored = _read_fields(db, key)
            known = [each.id for each in chat.messages.values() if each.id in seen.streaming or not is_unfinished(each)]
            changed = _read_tree(db, key, chat, known, stored.leaf)
        ours, theirs = _columns(chat), _columns(stored)
        taken = [name for name in ("title", "settings") if ours[name] == seen.columns[name] != theirs[name]]
        ancestors = [None, *(each.id for each in chat.path_to(stored.leaf)[:-1])]
        if stored.leaf not in (None, seen.columns["leaf"]) and chat.leaf in ancestors:
            taken.append("leaf")
        for name in taken:
            setattr(chat, name, getattr(stored, name))
            seen.columns[name] = theirs[name]
        seen.version = version
        return changed or bool(taken)

    def claim_draft(self, chat: Chat) -> Draft:
        """Join the chat's drafts that no other running Store holds, and keep the result as this Store's draft."""
        with self._database.reading() as db:
            drafts = self._holder.claimable(db, _key(db, chat.id))
        if drafts:
            with suppress(StoreError), self._database.writing() as db:
                drafts = self._holder.claimable(db, key := _key(db, chat.id))  # another window may have been quicker
                db.executemany("DELETE FROM drafts WHERE key = ?", [(each,) for each in drafts])
                self._holder.write(db, key, Draft.joined(drafts.values()))
        return Draft.joined(drafts.values())

    def release_draft(self, chat: Chat) -> None:
        """Let other windows claim this Store's draft. If that cannot be written, closing the Store does it."""
        if self._holder.is_holding:
            with suppress(StoreError), self._database.writing() as db:
                values = _key(db, chat.id), self._holder.name
                db.execute("UPDATE drafts SET holder = NULL WHERE chat = ? AND holder = ?", values)

    def unsent_chat(self) -> Chat | None:
        """The newest chat, if it has no messages and a draft that no other running Store holds."""
        with self._database.reading() as db:
            newest = listing.newest(db, 1).items()
            ids = [each.id for key, each in newest if not _has_messages(db, key) and self._holder.claimable(db, key)]
        return self.load(ids[0]) if ids else None

    def exists(self, chat_id: str) -> bool:
        """`chat_id` must be a whole id."""
        with self._database.reading() as db:
            return bool(_key(db, chat_id))

    def summary(self, chat_id: str) -> ChatSummary:
        with self._database.reading() as db:
            return listing.newest(db, 1, [key := _find(db, chat_id)])[key]

    def recent(self, limit: int | None = 200) -> list[ChatSummary]:
        """The chats with the newest messages first; all of them if `limit` is None."""
        return self.search("", limit)

    def search(self, query: str, limit: int | None = 200) -> list[ChatSummary]:
        """The chats whose title, or one message on any branch, holds every word of `query`; newest first."""
        with self._database.reading() as db:
            return listing.search(db, query, limit)

    def sent_texts(self, limit: int = 200) -> list[str]:
        """The user's messages, newest first."""
        with self._database.reading() as db:
            query = "SELECT content FROM messages WHERE role = 'user' ORDER BY key DESC LIMIT ?"
            return [text for (text,) in rows(db, tuple[str], query, limit)]

    def rename(self, chat_id: str, title: str) -> None:
        with self._database.writing() as db:
            db.execute("UPDATE chats SET title = ? WHERE key = ?", (checked_title(title), _find(db, chat_id)))
        self._expire()

    def delete(self, chat_id: str) -> None:
        """Remove the chat. Traces of its text can stay in the file until `scrub` has run."""
        with self._database.writing() as db:
            index.remove(db, "chat", key := _find(db, chat_id))
            db.execute("DELETE FROM chats WHERE key = ?", (key,))
            db.execute("INSERT INTO owed_scrubs DEFAULT VALUES")
        self._expire()

    def scrub(self, patience: float = math.inf) -> None:
        """Remove the traces of deleted chats, if there may be any. This is slow, and any thread may call it.

        It gives way to every save and starts again, until it is done, the Store closes or `patience` seconds pass.
        """
        with closing(Database(self.path)) as database:
            scrubbing.scrub(database, self._closed, patience)

    def _expire(self) -> None:
        """`data_version` ignores this connection's own changes, so make the next `refresh` look anyway."""
        for seen in self._seen.values():
            seen.version = None

    def _open_key(self, db: Connection, chat: Chat) -> int:
        """The key of an open chat, or 0 if it is not saved yet."""
        key = _key(db, chat.id)
        if not key and self._seen.get(chat, _Seen()).columns.get("id") == chat.id:
            raise ChatDeletedError("This chat has been deleted, so it is no longer saved: export it to keep it.")
        return key


def _columns(chat: Chat) -> dict[str, Any]:
    texts = {"title": well_formed(chat.title), "model": well_formed(chat.model), "settings": dump(chat.settings)}
    return {"id": chat.id, "leaf": chat.leaf, "raw": chat.raw} | texts


def _read_fields(db: Connection, key: int) -> Chat:
    query = "SELECT id, created, leaf, raw, title, model, settings FROM chats WHERE key = ?"
    for chat_id, created, leaf, raw, title, model, settings in rows(
        db, tuple[str, Time, int | None, int, str, str, str], query, key
    ):
        return Chat(title, model, parse(settings, dict[str, Any]), Draft(), bool(raw), leaf, created, chat_id)
    raise DamagedError


def _read_tree(db: Connection, key: int, chat: Chat, known: list[int], stored_leaf: int | None) -> bool:
    """Add or update the chat's messages that are not in `known`. Returns whether any changed."""
    changed, leaf = False, chat.leaf
    for stored in list(read_messages(db, key, known)):
        if stored.parent is not None and stored.parent not in chat.messages:
            raise DamagedError
        if (message := chat.messages.get(stored.id)) is None:
            chat.add(stored)
            chat.leaf, changed = leaf, True
        elif (message.parts, message.reply) != (stored.parts, stored.reply):
            message.parts, message.reply, changed = stored.parts, stored.reply, True
    if stored_leaf is not None and stored_leaf not in chat.messages:
        raise DamagedError
    return changed


def _write_chat(db: Connection, chat: Chat, messages: Iterable[Message], seen: _Seen) -> tuple[int, _Seen]:
    if not (key := _key(db, chat.id)):
        db.execute("INSERT INTO chats (id, created, updated) VALUES (?, ?, ?)", (chat.id, chat.created, time.time()))
        key, seen = _key(db, chat.id), _Seen()
    now = _Seen(_columns(chat), dict(seen.streaming), seen.version)
    for name, value in now.columns.items() - seen.columns.items():
        # A first title is made from the first message, and yields to one that was given meanwhile.
        only_if = "AND title = ''" if name == "title" and not seen.columns.get("title") else ""
        db.execute(f"UPDATE chats SET {name} = ? WHERE key = ? {only_if}", (value, key))
    added = False
    for message in messages:
        added |= _write_path(db, key, chat, message.parent, now)
        added |= _write(db, key, message, now)
    if _write_path(db, key, chat, chat.leaf, now) or added:
        db.execute("UPDATE chats SET updated = ? WHERE key = ?", (time.time(), key))
    return key, now


def _write_path(db: Connection, key: int, chat: Chat, message_id: int | None, seen: _Seen) -> bool:
    """Write this message and its ancestors, as far as they are not saved yet."""
    path, query = [], "SELECT 1 FROM messages WHERE chat = ? AND id = ?"
    while message_id is not None and not db.execute(query, (key, message_id)).fetchone():
        path.append(chat.messages[message_id])
        message_id = path[-1].parent
    for message in reversed(path):
        _write(db, key, message, seen)
    return bool(path)


def _write(db: Connection, key: int, message: Message, seen: _Seen) -> bool:
    saved = seen.streaming.pop(message.id, ())
    if message.reply and is_unfinished(message):
        seen.streaming[message.id] = setup_of(message.reply)
    return write_message(db, key, message, seen.streaming.get(message.id) == saved)


def _has_messages(db: Connection, key: int) -> bool:
    return bool(db.execute("SELECT 1 FROM messages WHERE chat = ?", (key,)).fetchone())


def _key(db: Connection, chat_id: str) -> int:
    """The chat's key, or 0 if there is no such chat."""
    return next(rows(db, tuple[int], "SELECT key FROM chats WHERE id = ?", chat_id), (0,))[0]


def _find(db: Connection, typed: str) -> int:
    prefix = index.fold(typed.strip())
    query = "SELECT key, id FROM chats WHERE id BETWEEN ? AND ? ORDER BY id LIMIT 2"
    found = list(rows(db, tuple[int, str], query, prefix, prefix + "\U0010ffff"))
    if not found or not prefix:
        raise StoreError(f"There is no chat {typed[:40]!r}: `chatapp chats list` shows the ids.")
    if len(found) > 1 and found[0][1] != prefix:
        raise StoreError(f"Several chats have an id that starts with {typed!r}: give more of it.")
    return found[0][0]
