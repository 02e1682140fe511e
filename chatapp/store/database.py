"""Opens the SQLite file, runs transactions on it, and turns its failures into sentences."""

import errno
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from sqlite3 import Connection
lazy import shutil

from chatapp.folders import make_private
from chatapp.limits import MB
from chatapp.store import schema
from chatapp.store.errors import DamagedError, StoreError
from chatapp.store.values import rows
lazy from chatapp.store import version1

LOCK_WAIT_SECONDS = 10.0
_CAUSES = {
    sqlite3.SQLITE_FULL: "the disk is full, so free some space",
    sqlite3.SQLITE_IOERR: "the disk is full or failing",
    sqlite3.SQLITE_READONLY: "it or its folder is read-only",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened, so check its permissions and its folder's",
    sqlite3.SQLITE_BUSY: "another program keeps it locked",
}


class Database:
    """A file that cannot be written is still read, and each later write tries again."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.marker = Path(f"{self.path}-scrub")  # removing this file makes a running scrub give way
        self._connection: Connection | None = None
        self._copy: Connection | None = None  # in memory, of a format 1 store that cannot be upgraded
        self._damaged = False

    def close(self) -> None:
        for connection in filter(None, (self._connection, self._copy)):
            connection.close()
        self._connection = self._copy = None

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.explained("read"), ExitStack() as stack:
            try:
                db = self._connection or self._copy or self._writable()
            except (OSError, sqlite3.OperationalError) as error:
                if _code(error) == sqlite3.SQLITE_BUSY:
                    raise  # another process is still upgrading it
                db = self._read_only(stack)
            db.execute("BEGIN")
            with db:
                yield db

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.explained("save to"):
            if self._damaged:
                raise DamagedError
            with self._writable() as db:
                self._exclusively(db, "BEGIN IMMEDIATE")
                self._version(db)  # a newer chatapp may have upgraded it meanwhile
                # A scrub puts the whole file in the log. Copying that back is its job, and too slow for a save.
                db.execute(f"PRAGMA wal_autocheckpoint = {0 if owed_scrub(db) else 1000}")
                yield db

    def check_room(self) -> None:
        """Refuse to begin a rewrite of the whole file that would fill the disk."""
        if shutil.disk_usage(self.path.parent).free < (needed := 2 * self.path.stat().st_size):
            raise OSError(errno.ENOSPC, f"the disk is full, and rewriting it needs {needed // MB + 1:,} MB")

    def checkpoint(self, mode: str = "PASSIVE") -> bool:
        """Copy the write-ahead log into the file, and return whether all of it was copied. PASSIVE blocks no writer."""
        is_busy, logged, copied = self._writable().execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
        return not is_busy and logged == copied

    def empty_log(self) -> None:
        """Remove the old copies of pages that the write-ahead log holds."""
        self.checkpoint()
        self._writable().execute("PRAGMA busy_timeout = 0")  # TRUNCATE would keep writers out while it waited
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while not (self.checkpoint() and self.checkpoint("TRUNCATE")):
            if time.monotonic() > deadline:
                raise StoreError(f"The chat is deleted, but {self.path}-wal keeps its text until its reader closes it.")
            time.sleep(0.005)

    def _exclusively(self, db: Connection, statement: str) -> None:
        """Run a statement that needs the write lock. SQLite's own waiting could not ask a scrub to give way."""
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        db.execute("PRAGMA busy_timeout = 0")
        try:
            while True:
                with suppress(OSError):
                    self.marker.unlink()
                try:
                    db.execute(statement)
                    return
                except sqlite3.OperationalError as error:
                    if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                time.sleep(0.002)
        finally:
            db.execute(f"PRAGMA busy_timeout = {LOCK_WAIT_SECONDS * 1000:.0f}")

    def _writable(self) -> Connection:
        if self._connection is None:
            make_private(self.path.parent)
            # Never open a file that exists: closing it would drop this process's locks on it.
            with suppress(FileExistsError):
                self.path.touch(mode=0o600, exist_ok=False)
            with ExitStack() as on_failure:
                db = on_failure.enter_context(closing(self._connect("mode=rw")))
                if self._version(db) < schema.VERSION:
                    self._upgrade(db)
                db.executescript("""PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
                    PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY""")
                on_failure.pop_all()
            self.close()
            self._connection = db
        return self._connection

    def _upgrade(self, db: Connection) -> None:
        """Make or replace the tables in one transaction, so that a kill or a full disk changes nothing."""
        self.check_room()
        self._exclusively(db, "PRAGMA journal_mode = WAL")
        db.execute("PRAGMA secure_delete = OFF")  # the scrub that follows clears the old pages
        with db, closing(self._connect("mode=ro")) as old:
            self._exclusively(db, "BEGIN IMMEDIATE")
            if (version := self._version(db)) == 0:
                schema.create(db)
            elif version == 1:
                for table in version1.TABLES:
                    db.execute(f"DROP TABLE {table}")
                schema.create(db)
                version1.copy(old, db)  # `old` sees the dropped tables until this commits
                db.execute("INSERT INTO owed_scrubs DEFAULT VALUES")

    def _read_only(self, stack: ExitStack) -> Connection:
        version = 0
        if self.path.exists() and self.path.stat().st_size:
            # Reading a WAL file makes two files beside it, unless they are there or it is declared immutable.
            log = Path(f"{self.path}-wal")
            options = "mode=ro" if log.exists() and log.stat().st_size else "immutable=1"
            db = stack.enter_context(closing(self._connect(options)))
            db.execute("BEGIN")
            if (version := self._version(db)) == schema.VERSION:
                db.commit()
                return db
        with ExitStack() as unless_kept:
            copy = unless_kept.enter_context(closing(sqlite3.connect(":memory:", isolation_level=None)))
            with copy:
                copy.execute("BEGIN")
                schema.create(copy)
                if version:
                    version1.copy(db, copy)
            self._copy = copy
            unless_kept.pop_all()
        return copy

    def _connect(self, options: str) -> Connection:
        uri = f"{self.path.as_uri()}?{options}"
        return sqlite3.connect(uri, timeout=LOCK_WAIT_SECONDS, isolation_level=None, uri=True)

    def _version(self, db: Connection) -> int:
        query = "SELECT *, EXISTS (SELECT 1 FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        [(application, version, has_tables)] = rows(db, tuple[int, int, int], query)
        if has_tables and application != schema.APPLICATION_ID:
            raise StoreError(f"{self.path} is another program's database and was left untouched: move it away.")
        if version > schema.VERSION:
            raise StoreError(f"{self.path} is from a newer chatapp and was left untouched: upgrade chatapp.")
        return version

    @contextmanager
    def explained(self, action: str) -> Iterator[None]:
        """Turn a failure of the disk or the file into a `StoreError`. Any other is a fault of ours, and passes."""
        try:
            yield
        except OSError as error:
            raise StoreError(f"Cannot {action} {self.path}: {error.strerror}.") from error
        except (sqlite3.DatabaseError, DamagedError) as error:
            code = _code(error)
            is_corrupt = code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            self._damaged |= is_corrupt
            # Python gives no code for stored text that is not UTF-8.
            if is_corrupt or isinstance(error, DamagedError) or str(error).startswith("Could not decode to UTF-8"):
                raise StoreError(
                    f"{self.path} is damaged and was left untouched: restore a backup, or move it away."
                ) from error
            if not isinstance(error, sqlite3.OperationalError):
                raise
            if code == sqlite3.SQLITE_READONLY and self._connection:
                self.close()  # SQLite opened it for reading only, and would never try again
            raise StoreError(f"Cannot {action} {self.path}: {_CAUSES.get(code, error)}.") from error


def owed_scrub(db: Connection) -> int | None:
    """The number of the latest deletion whose traces may still be in the file."""
    return next(rows(db, tuple[int | None], "SELECT max(key) FROM owed_scrubs"))[0]


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
