"""The FTS5 index, which narrows a search for any substring to a few messages.

A word is indexed as the four characters from each place in it: `paris` gives `pari aris ris is s`. Any part of the word
then begins one of these terms. FTS5's own trigram tokenizer cannot find a part of fewer than three characters.
"""

from collections.abc import Iterator
from sqlite3 import Connection

from chatapp.safetext import well_formed
from chatapp.store.values import rows

# All of these are part of the file format.
_TERM_LENGTH = 4
_LONGEST_INDEXED = 50_000  # characters; indexing more would make a save wait
_UNINDEXED = "unindexed"  # the only term of a long or unfinished message, which every search then reads
# The tokenizer splits at ASCII symbols, so private-use characters stand in for them.
_SYMBOLS = {code: 0xE000 + code for code in range(128) if not (chr(code).isalnum() or chr(code).isspace())}


def fold(text: str) -> str:
    return well_formed(text).casefold()


def _terms(content: str, unfinished: int) -> str:
    if unfinished or len(content) > _LONGEST_INDEXED:
        return _UNINDEXED
    words = set(fold(content).translate(_SYMBOLS).split())
    return " ".join({word[i : i + _TERM_LENGTH] for word in words for i in range(len(word))})


def add(db: Connection, key: int, content: str, unfinished: bool) -> None:
    db.execute("INSERT INTO search (rowid, terms) VALUES (?, ?)", (key, _terms(content, unfinished)))


def remove(db: Connection, column: str, value: int) -> None:
    """Remove the messages whose `column` has this value. Call it before they change: FTS5 needs their old terms."""
    query = f"SELECT key, content, key IN (SELECT message FROM unfinished) FROM messages WHERE {column} = ?"
    removals = (
        (key, _terms(text, state))
        for key, text, state in rows(db, tuple[int, str, int], f"{query} ORDER BY key", value)
    )
    db.executemany("INSERT INTO search (search, rowid, terms) VALUES ('delete', ?, ?)", removals)


def candidates(db: Connection, words: list[str]) -> Iterator[tuple[int, int, str]]:
    """The chat key, id and content of each message that may hold all these folded words, newest first."""
    terms = [
        f'"{word[i : i + _TERM_LENGTH]}"{"*" if len(word) < _TERM_LENGTH else ""}'
        for word in (word[:32].translate(_SYMBOLS) for word in words[:16])
        for i in range(max(1, len(word) - _TERM_LENGTH + 1))
    ]
    query = """SELECT chat, id, content || ifnull(tail, '')
        FROM search CROSS JOIN messages ON key = search.rowid LEFT JOIN unfinished ON message = key
        WHERE search MATCH ? ORDER BY search.rowid DESC"""
    return rows(db, tuple[int, int, str], query, f"({' AND '.join(terms)}) OR {_UNINDEXED}")
