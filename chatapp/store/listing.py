"""Lists and searches chats without loading them."""

from bisect import bisect_left
from dataclasses import dataclass
from sqlite3 import Connection

from chatapp.safetext import one_line
from chatapp.store import index, parts
from chatapp.store.parts import Owner


@dataclass(frozen=True)
class ChatSummary:
    id: str
    title: str
    updated: float
    draft: str = ""  # its first 80 characters
    message_id: int | None = None  # the newest message that a search matched; None where only the title did
    snippet: str = ""  # one line around the match


def recent(db: Connection, limit: int | None) -> list[ChatSummary]:
    rows = db.execute(
        "SELECT key FROM chats ORDER BY updated DESC, key DESC LIMIT ?", (-1 if limit is None else limit,)
    )
    return [summary(db, Owner(key)) for (key,) in rows]


def search(db: Connection, query: str, limit: int | None) -> list[ChatSummary]:
    folded = index.fold(query)
    found: dict[int, ChatSummary] = {}
    for owner in index.candidates(db, folded):
        if owner.chat not in found and len(found) == limit:
            break
        if owner.chat not in found or found[owner.chat].message_id is None:
            text = parts.read_text(db, owner, "text" if owner.message else "title")
            if folded in text.casefold():
                found[owner.chat] = summary(db, owner, _snippet(text, folded) if owner.message else "")
    return sorted(found.values(), key=lambda each: -each.updated)


def sent_texts(db: Connection, limit: int) -> list[str]:
    rows = db.execute("SELECT chat, key FROM messages WHERE role = 'user' ORDER BY key DESC LIMIT ?", (limit,))
    return [parts.read_text(db, Owner(*row), "text") for row in rows]


def summary(db: Connection, owner: Owner, snippet: str = "") -> ChatSummary:
    chat_id, updated, message_id = db.execute(
        "SELECT id, updated, (SELECT id FROM messages WHERE key = ?) FROM chats WHERE key = ?",
        (owner.message, owner.chat),
    ).fetchone()
    title, draft = (parts.read_text(db, Owner(owner.chat), name) for name in ("title", "draft"))
    return ChatSummary(chat_id, title, updated, draft[:80], message_id, snippet)


def _snippet(text: str, folded_query: str) -> str:
    folded = text.casefold()
    at = folded.find(folded_query)
    if len(folded) != len(text):  # folding lengthens some characters, such as ß
        at = bisect_left(range(at), at, key=lambda end: len(text[:end].casefold()))
    start, end = max(0, at - 24), at + min(len(folded_query), 80) + 56
    return ("…" if start else "") + one_line(text[start:end]) + ("…" if end < len(text) else "")
