"""Narrows a search for any substring, in any letter case, to a few messages.

Case-folded text is appended to blocks of a fixed size, and each block has a Bloom filter of its short byte runs.
A search reads the filters, and scans the blocks whose filter has every run of the query. Unlike SQLite's trigram
index, this serves queries of one or two characters, never pauses a save to merge, and can forget a chat at once.
"""

from collections.abc import Iterator
from sqlite3 import Connection
from zlib import crc32

from chatapp.safetext import well_formed
from chatapp.store.parts import Owner
from chatapp.store.schema import PAGE_BYTES

# All of these are part of the file format.
_BLOCK_BYTES = 2 * (PAGE_BYTES - 4)  # exactly two overflow pages, which SQLite never moves and zeroes when freed
_FILTER_BYTES = 4000  # the rest of a block's row fills one page
_BITS = 31_991  # a prime
_RUNS = {1: 6, 2: 6, 3: 2, 4: 2, 6: 1}  # a run's length, and how many bits it sets: a short query has few runs
_PROBE_BYTES = 32  # how much of a query is looked for; entries overlap enough that it is never split
_ENTRY, _TEXT, _PADDING = b"\xfd", b"\xfe", b"\xff"  # an entry is its owner, then text; UTF-8 has none of these bytes

_UNFILTERED_BYTES = 2 * _BLOCK_BYTES  # a longer paste would make its save wait, so its blocks are always scanned
_NO_BITS, _ALL_BITS = bytes(_FILTER_BYTES), b"\xff" * _FILTER_BYTES


def fold(text: str) -> str:
    return well_formed(text).casefold()


def _positions(data: bytes) -> set[int]:
    positions: set[int] = set()
    for length, bits in _RUNS.items():
        hashes = [crc32(run) for run in {data[i : i + length] for i in range(len(data) - length + 1)}]
        for step in range(bits):
            positions.update([(value + step * (value >> 15)) % _BITS for value in hashes])
    return positions


def _with_runs(bits: bytes, data: bytes) -> bytes:
    changed = bytearray(bits)
    for position in _positions(data):
        changed[position >> 3] |= 1 << (position & 7)
    return bytes(changed)


def _write(db: Connection, key: int, bits: bytes, entries: bytes) -> None:
    values = bits, entries.ljust(_BLOCK_BYTES, _PADDING), key
    if not db.execute("UPDATE blocks SET bits = ?, entries = ? WHERE key = ?", values).rowcount:
        db.execute("INSERT INTO blocks (bits, entries, key) VALUES (?, ?, ?)", values)


def _read(db: Connection, key: int) -> bytes:
    entries: bytes = db.execute("SELECT entries FROM blocks WHERE key = ?", (key,)).fetchone()[0]
    return entries.partition(_PADDING)[0]


def add(db: Connection, owner: Owner, text: str, start: int = 0) -> None:
    """Index a title or a message from the character `start` on."""
    header = b"%b%d %d%b" % (_ENTRY, *owner, _TEXT)
    before = fold(text[max(0, start - _PROBE_BYTES) : start]).encode()
    data, done = before + fold(text[start:]).encode(), len(before)
    last = db.execute("SELECT key, bits FROM blocks ORDER BY key DESC LIMIT 1").fetchone()
    key, bits = last or (1, _NO_BITS)
    entries = _read(db, key) if last else b""
    goes_on = start > 0 and entries.startswith(header, entries.rfind(_ENTRY))
    while done < len(data):
        overlap = data[max(0, done - _PROBE_BYTES) : done]
        entries += b"" if goes_on else header + overlap
        if taken := data[done : done + max(0, _BLOCK_BYTES - len(entries))]:
            bits = _ALL_BITS if len(data) > _UNFILTERED_BYTES else _with_runs(bits, overlap + taken)
            _write(db, key, bits, entries + taken)
            db.execute("INSERT OR IGNORE INTO chat_blocks VALUES (?, ?)", (owner.chat, key))
        key, bits, entries, goes_on, done = key + 1, _NO_BITS, b"", False, done + len(taken)


def forget(db: Connection, chat_key: int) -> None:
    own = b"%d " % chat_key
    for (key,) in db.execute("SELECT block FROM chat_blocks WHERE chat = ?", (chat_key,)).fetchall():
        kept = _ENTRY.join(entry for entry in _read(db, key).split(_ENTRY) if not entry.startswith(own))
        if kept:
            _write(db, key, _with_runs(_NO_BITS, kept), kept)
        else:
            db.execute("DELETE FROM blocks WHERE key = ?", (key,))


def candidates(db: Connection, folded_query: str) -> Iterator[Owner]:
    """Each title and message that may hold the query, once, newest first."""
    probe = folded_query.encode()[:_PROBE_BYTES]
    masks = [(position >> 3, 1 << (position & 7)) for position in _positions(probe)]
    seen = set()
    for key, bits in db.execute("SELECT key, bits FROM blocks ORDER BY key DESC"):
        for byte, mask in masks:
            if not bits[byte] & mask:
                break
        else:
            entries = _read(db, key)
            for entry in reversed(entries.split(_ENTRY)) if probe in entries else ():
                owner, _, text = entry.partition(_TEXT)
                if probe in text and owner not in seen:
                    seen.add(owner)
                    yield Owner(*map(int, owner.split()))
