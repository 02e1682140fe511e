"""The store's tables. MIGRATIONS only grows: a store's `user_version` counts those that it has had."""

APPLICATION_ID = int.from_bytes(b"chat")
PAGE_BYTES = 4096

# Only `cells` and `blocks` may hold what a user or a model wrote; parts.py says why.
MIGRATIONS = [
    [
        """CREATE TABLE chats (
            key INTEGER PRIMARY KEY,
            id TEXT NOT NULL UNIQUE,
            created REAL NOT NULL,
            updated REAL NOT NULL,
            leaf INTEGER,
            raw INTEGER NOT NULL DEFAULT 0
        )""",
        "CREATE INDEX chats_by_update ON chats (updated)",
        """CREATE TABLE messages (
            key INTEGER PRIMARY KEY,
            chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
            id INTEGER NOT NULL,
            parent INTEGER,
            role TEXT NOT NULL,
            created REAL NOT NULL,
            length INTEGER NOT NULL DEFAULT 0,
            typed_count INTEGER NOT NULL DEFAULT 0,
            token_count INTEGER NOT NULL DEFAULT 0,
            stage INTEGER NOT NULL DEFAULT 0,
            UNIQUE (chat, id)
        )""",
        """CREATE TABLE parts (
            chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
            message INTEGER NOT NULL,
            name TEXT NOT NULL,
            number INTEGER NOT NULL,
            size INTEGER NOT NULL,
            cell INTEGER NOT NULL,
            PRIMARY KEY (chat, message, name, number)
        ) WITHOUT ROWID""",
        "CREATE TABLE cells (key INTEGER PRIMARY KEY, data BLOB NOT NULL)",
        "CREATE TABLE free_cells (capacity INTEGER, cell INTEGER, PRIMARY KEY (capacity, cell)) WITHOUT ROWID",
        """CREATE TRIGGER free_cell AFTER DELETE ON parts BEGIN
            UPDATE cells SET data = zeroblob(length(data)) WHERE key = old.cell;
            INSERT INTO free_cells SELECT length(data), key FROM cells WHERE key = old.cell;
        END""",
        "CREATE TABLE blocks (key INTEGER PRIMARY KEY, bits BLOB NOT NULL, entries BLOB NOT NULL)",
        """CREATE TABLE chat_blocks (
            chat INTEGER REFERENCES chats ON DELETE CASCADE,
            block INTEGER,
            PRIMARY KEY (chat, block)
        ) WITHOUT ROWID""",
    ],
]
