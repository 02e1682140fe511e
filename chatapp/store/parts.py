"""Keeps the named, numbered parts of a chat's content (title, text, tokens) so that deleting them leaves no trace.

Even with `secure_delete`, SQLite leaves old copies of rows behind when it moves them between pages, and only a VACUUM
of the whole file clears those. It never moves a row that is appended and keeps its size. So each part lives in such a
row, a cell, which is zeroed when the part goes and is then used again.
"""

from collections import defaultdict
from sqlite3 import Connection
from typing import NamedTuple

from chatapp.safetext import well_formed

_SELECT = "SELECT message, name, size, data FROM parts CROSS JOIN cells ON key = cell"


class Owner(NamedTuple):
    """The keys of a chat and of one of its messages, or 0 for the chat itself."""

    chat: int
    message: int = 0


def write(db: Connection, owner: Owner, name: str, value: str | bytes, number: int = 0) -> None:
    db.execute("DELETE FROM parts WHERE (chat, message, name, number) = (?, ?, ?, ?)", (*owner, name, number))
    data = well_formed(value).encode() if isinstance(value, str) else value
    if not data:
        return
    padded = data.ljust(_capacity(len(data)), b"\0")
    if free := db.execute("SELECT cell FROM free_cells WHERE capacity = ? LIMIT 1", (len(padded),)).fetchone():
        cell = free[0]
        db.execute("DELETE FROM free_cells WHERE capacity = ? AND cell = ?", (len(padded), cell))
        db.execute("UPDATE cells SET data = ? WHERE key = ?", (padded, cell))
    else:
        cell = db.execute("INSERT INTO cells (data) VALUES (?)", (padded,)).lastrowid
    db.execute("INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?)", (*owner, name, number, len(data), cell))


def _capacity(size: int) -> int:
    """Eight sizes to each doubling: a free cell soon fits again, and little of it is padding."""
    step = 1 << max(4, size.bit_length() - 4)
    return -(-size // step) * step


def read_text(db: Connection, owner: Owner, name: str) -> str:
    rows = db.execute(f"{_SELECT} WHERE (chat, message, name) = (?, ?, ?) ORDER BY number", (*owner, name))
    return text([data[:size] for _, _, size, data in rows])


def read_all(db: Connection, chat_key: int) -> defaultdict[tuple[int, str], list[bytes]]:
    """A chat's parts, in order, by their message's key and their name."""
    found = defaultdict(list)
    for message, name, size, data in db.execute(f"{_SELECT} WHERE chat = ? ORDER BY 1, 2, number", (chat_key,)):
        found[message, name].append(data[:size])
    return found


def text(parts: list[bytes]) -> str:
    return b"".join(parts).decode()
