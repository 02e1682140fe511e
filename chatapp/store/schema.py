"""The store's tables. MIGRATIONS only grows: a store's `user_version` counts those that it has had."""

APPLICATION_ID = int.from_bytes(b"chat")

# SQLite rewrites a whole row to change one value. So what is large, or grows, has rows of its own.
MIGRATIONS = [
    [
        """CREATE TABLE chats (
            key INTEGER PRIMARY KEY,
            id TEXT NOT NULL UNIQUE,
            created REAL NOT NULL,
            updated REAL NOT NULL,
            title TEXT NOT NULL,
            folded_title TEXT NOT NULL,
            leaf INTEGER,
            raw INTEGER NOT NULL,
            model TEXT NOT NULL,
            draft TEXT NOT NULL,
            reply_start TEXT NOT NULL,
            settings TEXT NOT NULL
        )""",
        "CREATE INDEX chats_by_update ON chats (updated)",
        """CREATE TABLE messages (
            key INTEGER PRIMARY KEY AUTOINCREMENT,
            chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
            id INTEGER NOT NULL,
            parent INTEGER,
            role TEXT NOT NULL,
            created REAL NOT NULL,
            length INTEGER NOT NULL,
            extra TEXT,
            UNIQUE (chat, id)
        )""",
        """CREATE TABLE texts (
            message INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
            part INTEGER NOT NULL,
            text TEXT NOT NULL,
            UNIQUE (message, part)
        )""",
        """CREATE TABLE tokens (
            message INTEGER NOT NULL REFERENCES messages ON DELETE CASCADE,
            part INTEGER NOT NULL,
            frame BLOB NOT NULL,
            UNIQUE (message, part)
        )""",
        """CREATE TABLE setups (
            message INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
            setup TEXT NOT NULL,
            typed_count INTEGER NOT NULL,
            typed BLOB NOT NULL
        )""",
        """CREATE TABLE outcomes (
            message INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
            token_count INTEGER NOT NULL,
            stage INTEGER NOT NULL,
            outcome TEXT NOT NULL
        )""",
        """CREATE TABLE blocks (
            first INTEGER PRIMARY KEY,
            last INTEGER NOT NULL,
            size INTEGER NOT NULL,
            bits BLOB NOT NULL
        )""",
    ],
]
