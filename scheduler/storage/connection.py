"""Open a campaign for reading or writing: locking, snapshots and format upgrades."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import filelock

from ...common.config.campaign_settings import CampaignSettings
from ...common.errors import InputError, MetaloomError
from ...common.files import write_atomically
from .lock_waiting import LockWaitingConnection
from .migrations import FORMAT_VERSION, migrate_database, read_format_version
from .parquet_archive import read_archive
from .paths import (
    CONTROL_NAME,
    DATABASE_NAME,
    LOCK_NAME,
    CampaignPath,
    find_builtin_directory,
    has_campaign,
)
from .reader import CampaignReader
from .schema import create_tables
from .writer import CampaignWriter

logger = logging.getLogger(__name__)

# `is_locked` holds a free lock for a moment.
LOCK_TIMEOUT_SECONDS = 1


@contextmanager
def open_reader(
    campaign: CampaignPath, *, snapshot: bool = True, include_runs: bool = True
) -> Iterator[CampaignReader]:
    """Open a consistent view of a campaign, without changing it.

    A campaign of an older format is migrated in a temporary copy, so it may be read-only.

    Parameters
    ----------
    campaign
        A campaign directory, "builtin" or "builtin-regression".
    snapshot
        Read from a temporary copy. Without one the scheduler cannot commit until the reader is
        closed, so pass False only for brief reads.
    include_runs
        False leaves the builtin campaign's runs out, which saves most of its loading time.

    Raises
    ------
    InputError
        If `campaign` is not a campaign, or has a newer format.
    MetaloomError
        If SQLite cannot read the database.
    """
    if builtin_directory := find_builtin_directory(campaign):
        with closing(read_archive(builtin_directory, include_runs=include_runs)) as connection:
            yield CampaignReader(connection, None)
        return
    directory = Path(campaign)
    path = directory / DATABASE_NAME
    with _connect_database(directory) as connection:
        connection.execute("BEGIN")  # a scheduler must not migrate it after the version is read
        if read_format_version(connection, path) == FORMAT_VERSION and not snapshot:
            yield CampaignReader(connection, directory)
            return
        with closing(sqlite3.connect("")) as copy:
            connection.backup(copy)
            connection.rollback()
            migrate_database(copy, f"a temporary copy of {path}")
            yield CampaignReader(copy, directory)


@contextmanager
def open_writer(directory: Path, initial_settings: CampaignSettings) -> Iterator[CampaignWriter]:
    """Lock a campaign and migrate it, or create it with `initial_settings` if there is none.

    The operating system releases the lock if the process dies. Raises MetaloomError if another
    process holds the lock or SQLite fails, and InputError if the format is newer.
    """
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(directory / LOCK_NAME).acquire(timeout=LOCK_TIMEOUT_SECONDS)
    except filelock.Timeout:
        raise MetaloomError(
            f"another scheduler is running on {directory}; stop it, or choose another --campaign"
        ) from None
    with lock:
        (directory / CONTROL_NAME).unlink(missing_ok=True)  # it was for an earlier scheduler
        if not (directory / DATABASE_NAME).exists():
            _create_database(directory, initial_settings)
        with _connect_database(directory) as connection:
            # A rollback journal, because WAL is unsafe on a network file system.
            connection.execute("PRAGMA journal_mode = TRUNCATE")
            migrate_database(connection, directory / DATABASE_NAME)
            yield CampaignWriter(connection, directory)


def is_locked(directory: Path) -> bool:
    """Return whether a process has the campaign open for writing."""
    try:
        with filelock.FileLock(directory / LOCK_NAME).acquire(blocking=False):
            return False
    except filelock.Timeout:
        return True


@contextmanager
def _connect_database(directory: Path) -> Iterator[LockWaitingConnection]:
    """Open the database, and convert SQLite's errors within the block to MetaloomError."""
    if not has_campaign(directory):
        raise InputError(f"{directory} is not a campaign; start one with `metaloom collect DATA`")
    path = directory / DATABASE_NAME
    try:
        # Readers ask for write access too: after a crash, the first to connect must roll back.
        # SQLite falls back to read-only access where the file is write-protected.
        with closing(LockWaitingConnection(path)) as connection:
            yield connection
    except sqlite3.DatabaseError as error:
        remedy = ""
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
            remedy = "; what was saved is intact, so free some space and run the same command again"
        raise MetaloomError(f"{path}: {error}{remedy}") from error


def _create_database(directory: Path, settings: CampaignSettings) -> None:
    with (
        write_atomically(directory / DATABASE_NAME) as temporary_path,
        closing(LockWaitingConnection(temporary_path)) as connection,
    ):
        create_tables(connection)
        CampaignWriter(connection, directory).save_settings(settings)
        connection.commit()
    logger.info("created campaign %s in %s", settings.id, directory)
