"""Finds any substring in the messages, in any letter case.

Consecutive messages form a block, and each block has a Bloom filter of the short byte runs in its case-folded text.
A search reads the text of only those blocks whose filter has every run of the query. Unlike SQLite's trigram index,
this serves queries of one or two characters, never pauses a save to merge, and keeps nothing of a deleted chat.
"""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from sqlite3 import Connection
from typing import NamedTuple
from zlib import crc32

from chatapp.safetext import well_formed

# These are part of the file format.
_FILTER_BYTES = 4000  # one row to a page
_BITS = 31_991  # a prime
_RUNS = {1: 3, 2: 3, 3: 2, 5: 1, 8: 1}  # a run's length, and how many bits it sets: a short query has few runs

_BLOCK_BYTES = 8000
_SATURATING_BYTES = 4 * _BLOCK_BYTES  # so much text would set nearly every bit
_PROBES = 64


class Match(NamedTuple):
    chat_key: int
    message_id: int
    content: str


def fold(text: str) -> str:
    return well_formed(text).casefold()


def _positions(data: bytes) -> set[int]:
    positions: set[int] = set()
    for length, bits in _RUNS.items():
        hashes = {crc32(data[i : i + length]) for i in range(len(data) - length + 1)}
        for shift in range(0, 5 * bits, 5):
            positions.update([(value >> shift) % _BITS for value in hashes])
    return positions


def _with_text(bits: bytes, data: bytes) -> bytes:
    if len(data) > _SATURATING_BYTES:
        return b"\xff" * _FILTER_BYTES
    changed = bytearray(bits)
    for position in _positions(data):
        changed[position >> 3] |= 1 << (position & 7)
    return bytes(changed)


def add(db: Connection, message_key: int, content: str, start: int) -> None:
    """Index a message's content from the character `start` on."""
    block = db.execute("SELECT * FROM blocks WHERE first <= ? ORDER BY first DESC LIMIT 1", (message_key,)).fetchone()
    first, last, size, bits = block or (0, 0, _BLOCK_BYTES, b"")
    if message_key > last and size >= _BLOCK_BYTES:
        first, size, bits = message_key, 0, bytes(_FILTER_BYTES)
    data = fold(content[max(0, start - max(_RUNS) + 1) :]).encode()
    values = first, max(last, message_key), size + len(data), _with_text(bits, data)
    db.execute("REPLACE INTO blocks VALUES (?, ?, ?, ?)", values)


def blocks_of(db: Connection, chat_key: int) -> list[tuple[int, int]]:
    return db.execute(
        """SELECT first, last FROM blocks WHERE first IN
        (SELECT (SELECT max(first) FROM blocks WHERE first <= key) FROM messages WHERE chat = ?)""",
        (chat_key,),
    ).fetchall()


def rebuild(db: Connection, blocks: list[tuple[int, int]]) -> None:
    """Make these blocks' filters afresh from the messages that are left in them."""
    for first, last in blocks:
        db.execute("DELETE FROM blocks WHERE first = ?", (first,))
        if data := "\n".join(fold(message.content) for message in _messages(db, first, last)).encode():
            values = first, last, len(data), _with_text(bytes(_FILTER_BYTES), data)
            db.execute("INSERT INTO blocks VALUES (?, ?, ?, ?)", values)


def matches(db: Connection, folded_query: str) -> Iterator[Match]:
    """The newest matching message of each chat, newest first."""
    probes = [(position >> 3, 1 << (position & 7)) for position in _positions(folded_query.encode()[:_PROBES])]
    found = set()
    for first, last, bits in db.execute("SELECT first, last, bits FROM blocks ORDER BY first DESC"):
        for byte, bit in probes:
            if not bits[byte] & bit:
                break
        else:
            for message in _messages(db, first, last):
                if message.chat_key not in found and folded_query in message.content.casefold():
                    found.add(message.chat_key)
                    yield message


def _messages(db: Connection, first: int, last: int) -> Iterator[Match]:
    rows = db.execute(
        """SELECT chat, id, text FROM messages CROSS JOIN texts ON message = key
        WHERE key BETWEEN ? AND ? ORDER BY key DESC, part""",
        (first, last),
    )
    for (chat_key, message_id), parts in groupby(rows, itemgetter(0, 1)):
        yield Match(chat_key, message_id, "".join([part[2] for part in parts]))
