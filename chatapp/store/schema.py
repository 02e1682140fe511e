"""The store's tables. docs/storage.md describes their columns."""

from sqlite3 import Connection

APPLICATION_ID = int.from_bytes(b"chat")
VERSION = 2
_TABLES = """
CREATE TABLE chats (
    key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, created REAL NOT NULL, updated REAL NOT NULL,
    leaf INTEGER, raw INTEGER NOT NULL DEFAULT 0,
    title TEXT NOT NULL DEFAULT '', model TEXT NOT NULL DEFAULT '', settings TEXT NOT NULL DEFAULT '{}'
);
CREATE INDEX chats_by_update ON chats (updated);
CREATE TABLE drafts (
    key INTEGER PRIMARY KEY, chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE, holder TEXT,
    text TEXT NOT NULL, reply_start TEXT NOT NULL, edits TEXT NOT NULL, UNIQUE (chat, holder)
);
CREATE TABLE messages (
    key INTEGER PRIMARY KEY, chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
    id INTEGER NOT NULL, parent INTEGER, role TEXT NOT NULL, created REAL NOT NULL,
    outcome TEXT, parts TEXT, content TEXT NOT NULL, UNIQUE (chat, id)
);
CREATE TABLE replies (message INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE, setup TEXT NOT NULL);
CREATE TABLE unfinished (
    message INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    start INTEGER NOT NULL, outcome TEXT NOT NULL, parts TEXT, tail TEXT NOT NULL
);
CREATE TABLE tokens (
    message INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE, typed INTEGER NOT NULL,
    start INTEGER NOT NULL, count INTEGER NOT NULL, frame BLOB NOT NULL, PRIMARY KEY (message, typed, start)
);
CREATE VIRTUAL TABLE search USING fts5(
    terms, content = '', tokenize = ascii, prefix = '1 2 3', detail = none, columnsize = 0
);
CREATE TABLE owed_scrubs (key INTEGER PRIMARY KEY AUTOINCREMENT)
"""


def create(db: Connection) -> None:
    # `executescript` would commit the caller's transaction.
    for statement in (*_TABLES.split(";"), f"PRAGMA application_id = {APPLICATION_ID}"):
        db.execute(statement)
    db.execute(f"PRAGMA user_version = {VERSION}")
