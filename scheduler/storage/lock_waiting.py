"""A SQLite connection that waits for locks visibly, and that a signal can interrupt."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, override

logger = logging.getLogger(__name__)

RETRY_INTERVAL_SECONDS = 0.01
# Shorter waits are routine: `status` and a commit exclude each other briefly.
WARNING_DELAY_SECONDS = 3


class LockWaitingConnection(sqlite3.Connection):
    """Retries a statement for as long as another connection locks the database.

    SQLite's own timeout would wait in native code, where Python handles no signal. While signals
    are deferred, the owner sets `stop_requested`; a long wait then raises KeyboardInterrupt.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path, timeout=0)
        self._path = path
        self.stop_requested = threading.Event()

    @override
    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        return self._retry_while_locked(super().execute, sql, parameters)

    @override
    def executemany(self, sql: str, parameters: Iterable[Any], /) -> sqlite3.Cursor:
        return self._retry_while_locked(super().executemany, sql, list(parameters))

    @override
    def commit(self) -> None:
        self._retry_while_locked(super().commit)

    def _retry_while_locked[T](self, operation: Callable[..., T], *arguments: object) -> T:
        start_time, has_warned = time.monotonic(), False
        while True:
            try:
                return operation(*arguments)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
            if has_warned and self.stop_requested.is_set():
                logger.warning(
                    "%s is still locked, so the last results will be run again", self._path
                )
                raise KeyboardInterrupt
            if not has_warned and time.monotonic() - start_time > WARNING_DELAY_SECONDS:
                logger.warning(
                    "waiting: %s is locked by %s; close any cursor or transaction that is open on "
                    "it, as in a notebook or a database browser",
                    self._path,
                    _describe_lock_holders(self._path),
                )
                has_warned = True
            time.sleep(RETRY_INTERVAL_SECONDS)


def _describe_lock_holders(path: Path) -> str:
    """Name the other local processes that lock `path`, where Linux lists them."""
    holders = set()
    with suppress(OSError):
        inode_suffix = f":{path.stat().st_ino}"
        for line in Path("/proc/locks").read_text().splitlines():
            pid, file_id = line.split()[-4:-2]
            if file_id.endswith(inode_suffix) and int(pid) != os.getpid():
                holders.add(f"process {pid} ({Path('/proc', pid, 'comm').read_text().strip()})")
    return " and ".join(sorted(holders)) or "another connection"
