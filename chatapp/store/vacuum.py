"""A program that rewrites the store without its deleted text. `scrubbing.py` runs it, and says why.

Its arguments are the store's URI and a marker file. It exits with 0, or with SQLite's error code.
"""

import os
import sqlite3
import sys
import threading
import time
from pathlib import Path


def _exit_when_gone(marker: Path) -> None:
    while marker.exists():
        time.sleep(0.005)
    os._exit(sqlite3.SQLITE_BUSY)


if __name__ == "__main__":
    threading.Thread(target=_exit_when_gone, args=[Path(sys.argv[2])], daemon=True).start()
    try:
        db = sqlite3.connect(sys.argv[1], uri=True, isolation_level=None)
        # The UPDATE only starts the log. Starting it waits for the disk, which a save that stops us should not do.
        # FTS5 keeps the terms of deleted rows until `optimize` merges its segments.
        db.executescript("""PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0;
            UPDATE owed_scrubs SET key = key; INSERT INTO search (search) VALUES ('optimize'); VACUUM""")
    except sqlite3.Error as error:
        os._exit(error.sqlite_errorcode & 0xFF)
    os._exit(0)
