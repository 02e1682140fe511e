"""Removes the last traces of deleted chats.

Even with `secure_delete`, SQLite leaves copies of rows that it has moved, and only VACUUM clears them. VACUUM blocks
every writer, and its last step cannot be interrupted. So it runs in a process of its own, which exits as soon as a
writer removes a marker file. SQLite discards the unfinished transaction, and the scrub starts again in a quiet moment.
"""

import sqlite3
import sys
import time
from pathlib import Path
from threading import Event
lazy import subprocess

from chatapp.store.database import Database, owed_scrub
from chatapp.store.errors import StoreError

QUIET_SECONDS = 1.0  # longer than the time between the saves of a streaming reply
_PROGRAM = Path(__file__).with_name("vacuum.py")


def scrub(database: Database, stop: Event, patience: float) -> None:
    deadline, pause = time.monotonic() + patience, 0.0
    with database.explained("erase deleted text from"):
        while owed := _owed(database):
            database.checkpoint()
            database.check_room()
            database.marker.touch(mode=0o600)
            if stop.wait(pause):
                break
            if database.marker.exists() and _vacuum(database, stop):
                database.empty_log()
                with database.writing() as db:
                    db.execute("DELETE FROM owed_scrubs WHERE key <= ?", (owed,))
            elif time.monotonic() > deadline:
                raise StoreError(
                    f"{database.path} is in use, so it keeps traces of deleted chats until chatapp next opens."
                )
            pause = QUIET_SECONDS


def _owed(database: Database) -> int | None:
    with database.reading() as db:
        return owed_scrub(db)


def _vacuum(database: Database, stop: Event) -> bool:
    """False if it gave way to a writer."""
    command = [sys.executable, "-PS", str(_PROGRAM), f"{database.path.as_uri()}?mode=rw", str(database.marker)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while (code := process.poll()) is None:
            if stop.wait(0.005):
                database.marker.unlink(missing_ok=True)
                return False
    if code not in (0, sqlite3.SQLITE_BUSY):
        error = sqlite3.OperationalError(f"VACUUM ended with status {code}")
        error.sqlite_errorcode = max(code, 0)
        raise error
    return code == 0
