"""The format of the answers database: its schema, its migrations and its transactions."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from ...common.errors import InputError
from ...scheduler.storage.output_guard import OutputType, is_sqlite_database

# `open_transaction` rejects any other SQLite database.
ANSWERS_OUTPUT = OutputType(is_sqlite_database, "is not an answers database")
# How long a process waits for the transactions of the others.
LOCK_TIMEOUT_SECONDS = 120

# The statements that lead to each format version. Every version must have a table named `answers`:
# it distinguishes an answers database from other files that set `user_version`, like campaign.db.
_MIGRATIONS = {
    1: [
        # The last label of a row takes precedence. A NULL label means that the row was skipped.
        "CREATE TABLE answers (turn INTEGER PRIMARY KEY, row INTEGER, label TEXT)",
        # Each row's fingerprint, as JSON, from when it was first written to a sheet or answered.
        "CREATE TABLE rows (row INTEGER PRIMARY KEY, cells TEXT NOT NULL)",
    ],
    2: [
        "ALTER TABLE answers ADD COLUMN file_name TEXT",
        "ALTER TABLE answers ADD COLUMN user_name TEXT",
        "ALTER TABLE answers ADD COLUMN session_id TEXT",
        "ALTER TABLE answers ADD COLUMN saved_at REAL",
        # `rows` is a JSON array. A sheet reserves them while `is_out`.
        "CREATE TABLE sheets (id INTEGER PRIMARY KEY, path TEXT NOT NULL, rows TEXT NOT NULL,"
        " written_at REAL NOT NULL, is_out INTEGER NOT NULL)",
        # The row that each terminal is showing.
        "CREATE TABLE leases (session_id TEXT PRIMARY KEY, row INTEGER, expires_at REAL)",
    ],
}
FORMAT_VERSION = max(_MIGRATIONS)


@contextmanager
def open_transaction(path: Path, *, write: bool) -> Iterator[sqlite3.Connection]:
    """Yield a connection to a database of the current format, and commit unless the block raises.

    A write creates or migrates the file, and excludes other writers. A read never changes it: it
    migrates a copy in memory. Raise `InputError` if `path` is not a supported answers database.
    """
    try:
        with ExitStack() as stack:

            def connect(location: Path | str) -> sqlite3.Connection:
                connection = sqlite3.connect(
                    location, timeout=LOCK_TIMEOUT_SECONDS, autocommit=True
                )
                return stack.enter_context(closing(connection))

            connection = connect(path if write or path.exists() else ":memory:")
            # A deferred transaction that later writes fails at once if another process writes.
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            version = _read_version(connection, path)
            if version < FORMAT_VERSION and not write:
                file_connection, connection = connection, connect(":memory:")
                file_connection.backup(connection)
                connection.execute("BEGIN")
            for next_version in range(version + 1, FORMAT_VERSION + 1):
                for statement in _MIGRATIONS[next_version]:
                    connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {next_version}")
            yield connection
            connection.execute("COMMIT")
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
            raise _create_file_type_error(path) from None
        raise InputError(f"{path}: {error}") from None


def _read_version(connection: sqlite3.Connection, path: Path) -> int:
    """Return the format version, which is 0 for an empty database."""
    names = [name for (name,) in connection.execute("SELECT name FROM sqlite_master")]
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if not names:
        return 0
    if "answers" not in names or version < 1:
        raise _create_file_type_error(path)
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has answers format version {version}, but this Metaloom supports only up to "
            f"version {FORMAT_VERSION}; upgrade Metaloom"
        )
    return version


def _create_file_type_error(path: Path) -> InputError:
    return InputError(f"{path} is not an answers database; choose another --answers-db")
