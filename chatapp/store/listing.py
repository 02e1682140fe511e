"""Lists and searches chats without loading them."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from sqlite3 import Connection
from typing import Annotated

from msgspec import Meta

from chatapp.safetext import one_line
from chatapp.store import index
from chatapp.store.values import dump, rows

type Time = Annotated[float, Meta(ge=0, le=3e10)]  # as far as every system's calendar goes


@dataclass(frozen=True)
class ChatSummary:
    id: str
    title: str
    updated: float
    draft: str = ""  # its first 80 characters
    message_id: int | None = None  # the newest message that a search matched; None where only the title did
    snippet: str = ""  # one line around the match


def newest(db: Connection, limit: int | None, keys: list[int] | None = None) -> dict[int, ChatSummary]:
    """Summaries by their chat's key, newest first: of all chats, or of those in `keys`."""
    query = f"""SELECT key, id, title, updated,
        ifnull((SELECT text FROM drafts WHERE chat = chats.key AND text != '' ORDER BY key), '') FROM chats
        {"" if keys is None else "WHERE key IN (SELECT value FROM json_each(?1))"}
        ORDER BY updated DESC, key DESC LIMIT ?2"""
    found = rows(db, tuple[int, str, str, Time, str], query, dump(keys), -1 if limit is None else limit)
    return {key: ChatSummary(chat_id, title, updated, draft[:80]) for key, chat_id, title, updated, draft in found}


def search(db: Connection, query: str, limit: int | None) -> list[ChatSummary]:
    if not (words := index.fold(query).split()):
        return list(newest(db, limit).values())
    matches: dict[int, tuple[int | None, str]] = {}
    for key, message_id, content in index.candidates(db, words):
        if key not in matches and _holds(content, words):
            matches[key] = message_id, _snippet(content, words)
            if len(matches) == limit:
                break
    titles = rows(db, tuple[int, str], "SELECT key, title FROM chats")
    matches = {key: (None, "") for key, title in titles if _holds(title, words)} | matches
    found = newest(db, limit, list(matches)).items()
    return [replace(summary, message_id=matches[key][0], snippet=matches[key][1]) for key, summary in found]


def _holds(text: str, words: list[str]) -> bool:
    return all(map(text.casefold().__contains__, words))


def _snippet(text: str, words: list[str]) -> str:
    """The text around the whole phrase if it is there, or else around the longest word."""
    folded, phrase = text.casefold(), " ".join(words)
    match = phrase if phrase in folded else max(words, key=len)
    at = folded.find(match)
    if len(folded) != len(text):  # folding lengthens some characters, such as ß
        at = bisect_left(range(at), at, key=lambda end: len(text[:end].casefold()))
    start, end = max(0, at - 24), at + min(len(match), 80) + 56
    return ("…" if start else "") + one_line(text[start:end]) + ("…" if end < len(text) else "")
