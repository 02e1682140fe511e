"""Opens the SQLite file, runs transactions on it, and turns its failures into sentences."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from chatapp.folders import make_private
from chatapp.store.errors import StoreError
from chatapp.store.schema import APPLICATION_ID, MIGRATIONS, PAGE_BYTES

LOCK_WAIT_SECONDS = 10.0


class Database:
    """Where the file cannot be written it is still read, and each later use tries for writing again."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._connection: sqlite3.Connection | None = None
        self._damaged = False
        with self.reading():
            pass

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._explained("read"), ExitStack() as stack:
            try:
                connection = self._writable()
            except OSError, sqlite3.OperationalError:
                connection = stack.enter_context(closing(self._read_only()))
            with _transaction(connection, "DEFERRED"):
                yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        if self._damaged:
            raise self._damage()
        with self._explained("save to"), _transaction(self._writable(), "IMMEDIATE") as connection:
            self._version(connection)  # a newer chatapp may have migrated it meanwhile
            yield connection

    def empty_log(self) -> None:
        """Remove the old copies of pages that the write-ahead log holds."""
        with self._explained("clear the log of"):
            if all(self._writable().execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] for _ in _attempts()):
                raise StoreError(f"The chat is deleted, but {self.path}-wal keeps its text until its reader closes it.")

    def _writable(self) -> sqlite3.Connection:
        if self._connection is None:
            make_private(self.path.parent)
            # Never open a file that exists: closing it would drop this process's locks on it.
            with suppress(FileExistsError):
                self.path.touch(mode=0o600, exist_ok=False)
            with ExitStack() as on_failure:
                connection = on_failure.enter_context(closing(self._connect("mode=rw")))
                self._prepare(connection)
                on_failure.pop_all()
            self._connection = connection
        return self._connection

    def _prepare(self, connection: sqlite3.Connection) -> None:
        version = self._version(connection)
        connection.execute(f"PRAGMA page_size = {PAGE_BYTES}")
        _use_log(connection)
        for pragma in ("synchronous = NORMAL", "secure_delete = ON", "foreign_keys = ON", "temp_store = MEMORY"):
            connection.execute(f"PRAGMA {pragma}")
        if version < len(MIGRATIONS):
            with _transaction(connection, "IMMEDIATE"):
                _migrate(connection, self._version(connection))

    def _read_only(self) -> sqlite3.Connection:
        if self.path.exists() and self.path.stat().st_size:
            # Reading a WAL file makes two files beside it, unless they are there or it is declared immutable.
            log = Path(f"{self.path}-wal")
            with ExitStack() as on_failure:
                connection = self._connect("mode=ro" if log.exists() and log.stat().st_size else "immutable=1")
                on_failure.callback(connection.close)
                if self._version(connection):
                    on_failure.pop_all()
                    return connection
        empty = sqlite3.connect(":memory:", isolation_level=None)
        _migrate(empty, 0)
        return empty

    def _connect(self, options: str) -> sqlite3.Connection:
        return sqlite3.connect(
            f"{self.path.as_uri()}?{options}", timeout=LOCK_WAIT_SECONDS, isolation_level=None, uri=True
        )

    def _version(self, connection: sqlite3.Connection) -> int:
        application, version, has_tables = connection.execute(
            "SELECT *, EXISTS (SELECT 1 FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if has_tables and application != APPLICATION_ID:
            raise StoreError(f"{self.path} is another program's database and was left untouched: move it away.")
        if version > len(MIGRATIONS):
            raise StoreError(f"{self.path} is from a newer chatapp and was left untouched: upgrade chatapp.")
        return int(version)

    def _damage(self) -> StoreError:
        return StoreError(f"{self.path} is damaged and was left untouched: restore a backup, or move it away.")

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"Cannot {action} {self.path}: {error.strerror}.") from error
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            # A stored value that this program cannot have written or, in a save, one that it cannot store.
            if action == "read":
                raise self._damage() from error
            raise StoreError(f"Cannot {action} {self.path}: {error}.") from error
        except sqlite3.Error as error:
            code = _code(error)
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                self._damaged = True
                raise self._damage() from error
            if code == sqlite3.SQLITE_READONLY:
                self.close()  # SQLite opened it for reading only, and would never try again
            raise StoreError(f"Cannot {action} {self.path}: {_CAUSES.get(code, error)}.") from error


_CAUSES = {
    sqlite3.SQLITE_FULL: "the disk is full, so free some space",
    sqlite3.SQLITE_IOERR: "the disk is full or failing",
    sqlite3.SQLITE_READONLY: "it or its folder is read-only",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened, so check its permissions and its folder's",
    sqlite3.SQLITE_BUSY: "another program keeps it locked",
}


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


@contextmanager
def _transaction(connection: sqlite3.Connection, kind: str) -> Iterator[sqlite3.Connection]:
    connection.execute(f"BEGIN {kind}")
    with connection:
        yield connection


def _attempts() -> Iterator[None]:
    """For the two steps where SQLite refuses a rival at once instead of waiting: switching to WAL, and a checkpoint."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        yield
        if time.monotonic() > deadline:
            return
        time.sleep(0.005)


def _use_log(connection: sqlite3.Connection) -> None:
    for _ in _attempts():
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY:
                raise
            refusal = error
    raise refusal


def _migrate(connection: sqlite3.Connection, version: int) -> None:
    for migration in MIGRATIONS[version:]:
        for statement in migration:
            connection.execute(statement)
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
