"""A session's answers, sheets and leases, in a SQLite file that several processes may share."""

import getpass
import json
import sqlite3
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ...common.errors import InputError
from ...common.text import escape_surrogates
from .answers_database import open_transaction
from .labeling_table import LabelingTable

# A terminal that is killed or left alone holds its row for this long.
LEASE_SECONDS = 600


class StoredAnswer(NamedTuple):
    """One answer. Format 1 stored neither its source nor its time."""

    row: int
    label: str | None  # None if the row was skipped
    source: str | None  # the name of its file, or else of the user who gave it
    saved_at: float | None  # in seconds since 1970


class StoredSheet(NamedTuple):
    """A file of questions. It reserves its rows while it `is_out`."""

    id: int
    path: Path
    rows: list[int]
    written_at: float
    is_out: bool


class LabelStore:
    """The answers for `table`, stored at `path`. The file is created on the first write.

    Every method raises `InputError` if `path` is not an answers database of a supported format,
    or if a stored row has changed.
    """

    def __init__(self, path: Path, table: LabelingTable) -> None:
        self.path, self._table = path, table
        self._session_id, self._opened_at = uuid.uuid4().hex, time.time()
        self._user_name = None
        with suppress(OSError):  # a container's user may have no name
            self._user_name = escape_surrogates(getpass.getuser())
        self._validated_rows: set[int] = set()
        self._locked_connection: sqlite3.Connection | None = None
        self._has_lease = False

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Make the calls in the block one transaction, which excludes other writers."""
        with self._connect(write=True) as connection:
            self._locked_connection = connection
            try:
                yield
            finally:
                self._locked_connection = None

    def read_answers(self) -> list[StoredAnswer]:
        """Return every answer from first to last, including the superseded ones."""
        query = (
            "SELECT row, label, coalesce(file_name, user_name), saved_at FROM answers ORDER BY turn"
        )
        with self._connect(write=False) as connection:
            return list(map(StoredAnswer._make, connection.execute(query)))

    def add_answers(self, answers: Mapping[int, str | None], path: Path | None = None) -> None:
        """Store `answers`, by row index, atomically. `path` is the file that they come from."""
        origin = path and escape_surrogates(path.name), self._user_name, self._session_id
        with self._connect(write=True) as connection:
            self._add_fingerprints(connection, answers)
            connection.executemany(
                "INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                [(row, label, *origin, time.time()) for row, label in answers.items()],
            )

    def delete_last_answer(self) -> int | None:
        """Delete the last answer of this session or of this user's earlier ones; return its row."""
        if not self.path.exists():
            return None
        statement = """
            DELETE FROM answers WHERE turn = (
                SELECT max(turn) FROM answers
                WHERE session_id = ? OR saved_at IS NULL OR (saved_at < ? AND user_name IS ?)
            ) RETURNING row"""
        parameters = self._session_id, self._opened_at, self._user_name
        with self._connect(write=True) as connection:
            deleted_rows = connection.execute(statement, parameters).fetchall()
        return int(deleted_rows[0][0]) if deleted_rows else None

    def read_sheets(self) -> list[StoredSheet]:
        """Return every sheet from first to last, including those that came back."""
        with self._connect(write=False) as connection:
            records = connection.execute("SELECT * FROM sheets ORDER BY id").fetchall()
        return [
            StoredSheet(sheet_id, Path(path), json.loads(rows), written_at, bool(is_out))
            for sheet_id, path, rows, written_at, is_out in records
        ]

    def add_sheet(self, path: Path, rows: list[int]) -> None:
        """Reserve `rows` for the sheet at `path`."""
        record = escape_surrogates(path.resolve()), json.dumps(rows), time.time()
        with self._connect(write=True) as connection:
            self._add_fingerprints(connection, rows)
            connection.execute("INSERT INTO sheets VALUES (NULL, ?, ?, ?, TRUE)", record)

    def close_sheets(self, sheets: Iterable[StoredSheet]) -> None:
        """End the reservations of `sheets`."""
        if ids := [(sheet.id,) for sheet in sheets]:
            with self._connect(write=True) as connection:
                connection.executemany("UPDATE sheets SET is_out = FALSE WHERE id = ?", ids)

    def read_leased_rows(self) -> set[int]:
        """Return the rows that other sessions are showing at a terminal."""
        query = "SELECT row FROM leases WHERE session_id != ? AND expires_at > ?"
        with self._connect(write=False) as connection:
            return {row for (row,) in connection.execute(query, (self._session_id, time.time()))}

    def set_lease(self, row: int | None) -> None:
        """Replace this session's lease with one on `row`, or with none."""
        if row is None and not self._has_lease:
            return
        with self._connect(write=True) as connection:
            connection.execute(
                "DELETE FROM leases WHERE session_id = ? OR expires_at < ?",
                (self._session_id, time.time()),
            )
            if row is not None:
                record = self._session_id, row, time.time() + LEASE_SECONDS
                connection.execute("INSERT INTO leases VALUES (?, ?, ?)", record)
        self._has_lease = row is not None

    def _add_fingerprints(self, connection: sqlite3.Connection, rows: Iterable[int]) -> None:
        records = [(row, json.dumps(self._table.get_fingerprint(row))) for row in rows]
        connection.executemany("INSERT OR IGNORE INTO rows VALUES (?, ?)", records)

    @contextmanager
    def _connect(self, *, write: bool) -> Iterator[sqlite3.Connection]:
        if self._locked_connection:
            yield self._locked_connection
            return
        with open_transaction(self.path, write=write) as connection:
            self._validate_new_rows(connection)
            yield connection

    def _validate_new_rows(self, connection: sqlite3.Connection) -> None:
        """Check the rows that any process has stored since the last call. None is ever deleted."""
        [(row_count,)] = connection.execute("SELECT count(*) FROM rows")
        if row_count == len(self._validated_rows):
            return
        stored_rows = {row for (row,) in connection.execute("SELECT row FROM rows")}
        for row in sorted(stored_rows - self._validated_rows):
            [(cells,)] = connection.execute("SELECT cells FROM rows WHERE row = ?", (row,))
            if not self._table.is_row_unchanged(row, json.loads(cells)):
                raise InputError(
                    f"{self.path} contains answers for another table or target: data row "
                    f"{row + 1} differs; restore the data file, or choose another --answers-db"
                )
        self._validated_rows = stored_rows
