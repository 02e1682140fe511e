"""Each window keeps its own draft of a chat. It holds a lock file while it runs, so others leave that draft alone."""

import secrets
from contextlib import nullcontext, suppress
from pathlib import Path
from sqlite3 import Connection

lazy from filelock import FileLock, Timeout

from chatapp.chat.tree import Draft
from chatapp.safetext import well_formed
from chatapp.store.values import dump, parse, rows


def read_drafts(db: Connection, chat_key: int) -> list[tuple[int, str | None, Draft]]:
    """The key, holder and value of each of the chat's drafts, oldest first."""
    query = "SELECT key, holder, text, reply_start, edits FROM drafts WHERE chat = ? ORDER BY key"
    found = rows(db, tuple[int, str | None, str, str, str], query, chat_key)
    return [
        (key, holder, Draft(text, start, parse(edits, dict[int, str]))) for key, holder, text, start, edits in found
    ]


def write_draft(db: Connection, chat_key: int, holder: str | None, draft: Draft) -> None:
    """Replace the holder's draft of this chat. With no holder, add one that any window may claim."""
    db.execute("DELETE FROM drafts WHERE chat = ? AND holder = ?", (chat_key, holder))
    if draft:
        values = chat_key, holder, well_formed(draft.text), well_formed(draft.reply_start), dump(draft.edits)
        db.execute("INSERT INTO drafts VALUES (NULL, ?, ?, ?, ?, ?)", values)


class Holder:
    """One `Store`, as the owner of drafts. The system releases its lock if the process dies."""

    def __init__(self, folder: Path) -> None:
        self.name = secrets.token_hex(8)
        self._folder = folder
        self._lock: FileLock | None = None

    @property
    def is_holding(self) -> bool:
        return self._lock is not None

    def write(self, db: Connection, chat_key: int, draft: Draft) -> None:
        if draft and self._lock is None:
            # Locks are only made in a write transaction, so this never removes one that is about to be taken.
            for path in self._folder.glob("draft-*.lock"):
                if not _is_locked(path):
                    path.unlink(missing_ok=True)
            lock = FileLock(self._folder / f"draft-{self.name}.lock", mode=0o600, thread_local=False)
            lock.acquire()
            self._lock = lock
        write_draft(db, chat_key, self.name, draft)

    def claimable(self, db: Connection, chat_key: int) -> dict[int, Draft]:
        """The chat's drafts that no other running window holds, by their keys."""
        return {
            key: draft
            for key, holder, draft in read_drafts(db, chat_key)
            if holder in (None, self.name) or not _is_locked(self._folder / f"draft-{holder}.lock")
        }

    def close(self) -> None:
        if self._lock:
            self._lock.release()
            with suppress(OSError):
                Path(self._lock.lock_file).unlink()
            self._lock = None


def _is_locked(path: Path) -> bool:
    try:
        with FileLock(path, blocking=False) if path.exists() else nullcontext():
            return False
    except OSError as error:
        return isinstance(error, Timeout)
