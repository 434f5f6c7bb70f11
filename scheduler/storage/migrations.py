"""Upgrade a campaign's database from any released format version to the current one.

A migration is frozen once it is released, so it uses literal names and imports no project code.
"""

import json
import logging
import sqlite3
from collections.abc import Callable, Mapping

from ...common.errors import InputError

logger = logging.getLogger(__name__)


def _migrate_to_version_2(connection: sqlite3.Connection) -> None:
    """Give tables, columns, indexes and attributes standard names. No value changes."""
    connection.execute("ALTER TABLE facts RENAME TO attributes")
    column_names = {
        "datasets": {"kin": "family_keys"},
        "problems": {
            "position": "target_index",
            "rows": "row_count",
            "attributes": "attribute_count",
            "folds": "fold_count",
            "classes": "class_counts",
        },
        "choices": {"turn": "id", "folds": "fold_count", "done": "is_done"},
        "workers": {"pace": "calibration_seconds"},
        "runs": {"tally": "score_statistics", "extra": "custom_metrics"},
        "scores": {"folds": "fold_count", "extra": "custom_metrics"},
    }
    for table, new_names in column_names.items():
        for old_name, new_name in new_names.items():
            connection.execute(f'ALTER TABLE {table} RENAME COLUMN "{old_name}" TO {new_name}')
    for statement in (
        "DROP INDEX failures",
        "CREATE INDEX failed_runs ON runs (status) "
        "WHERE status NOT IN ('ok', 'skipped', 'dropped')",
        "DROP INDEX effort",
        "CREATE INDEX runs_by_worker ON runs (worker, cpu_seconds)",
        "UPDATE attributes SET name = 'convergence' WHERE name = 'stability'",
        "UPDATE attributes SET name = 'worker_errors' WHERE name = 'complaints'",
    ):
        connection.execute(statement)
    convergence_keys = {"picks": "best_algorithms", "stable": "is_converged"}
    _rename_json_keys(connection, "convergence", convergence_keys)
    progress_keys = {
        "at": "timestamp",
        "problems": "problem_count",
        "described": "described_count",
        "labeled": "labeled_count",
        "pending": "pending_count",
        "goal": "label_goal",
        "failed_runs": "failed_run_count",
        "trouble": "blocked_reason",
    }
    _rename_json_keys(connection, "progress", progress_keys)


def _rename_json_keys(
    connection: sqlite3.Connection, attribute: str, new_keys: Mapping[str, str]
) -> None:
    row = connection.execute("SELECT value FROM attributes WHERE name = ?", [attribute]).fetchone()
    if row and (fields := json.loads(row[0])):
        renamed = json.dumps({new_keys.get(key, key): value for key, value in fields.items()})
        connection.execute("UPDATE attributes SET value = ? WHERE name = ?", [renamed, attribute])


def _migrate_to_version_3(connection: sqlite3.Connection) -> None:
    """Add the tracebacks of failed runs, and remember whether datasetoids are labeled."""
    connection.execute(
        "CREATE TABLE failure_causes (id INTEGER PRIMARY KEY, traceback TEXT NOT NULL, "
        "warnings TEXT NOT NULL, UNIQUE (traceback, warnings))"
    )
    connection.execute(
        "ALTER TABLE runs ADD COLUMN failure_cause INTEGER REFERENCES failure_causes"
    )
    # Only --no-datasetoids leaves a campaign without the datasetoids that its datasets have.
    connection.execute(
        "INSERT INTO attributes SELECT 'include_datasetoids', 'false' "
        "WHERE NOT EXISTS (SELECT 1 FROM problems WHERE is_datasetoid) "
        "AND EXISTS (SELECT 1 FROM datasets WHERE json_array_length(inspection, '$.datasetoids'))"
    )


def _migrate_to_version_4(connection: sqlite3.Connection) -> None:
    """Add predictions, and the scores that need them. Stored runs have neither."""
    new_columns = {
        "runs": (
            "log_loss REAL",
            "tuned_statistics TEXT",
            "predict_seconds REAL",
            "peak_memory_bytes INTEGER",
            "has_predictions INTEGER NOT NULL DEFAULT 0",
            "best_iteration INTEGER",
        ),
        "scores": (
            "log_loss REAL",
            "tuned_balanced_accuracy REAL",
            "tuned_macro_f1 REAL",
            "accuracy_tuned_for_balanced_accuracy REAL",
            "accuracy_tuned_for_macro_f1 REAL",
            "predict_seconds REAL",
        ),
    }
    for table, definitions in new_columns.items():
        for definition in definitions:
            connection.execute(f"ALTER TABLE {table} ADD COLUMN {definition}")
    connection.execute(
        "CREATE TABLE staged_predictions (problem INTEGER NOT NULL REFERENCES problems, "
        "algorithm INTEGER NOT NULL, fold INTEGER NOT NULL, content BLOB NOT NULL, "
        "PRIMARY KEY (problem, algorithm, fold))"
    )


# By the format version that each produces.
MIGRATIONS: dict[int, Callable[[sqlite3.Connection], None]] = {
    2: _migrate_to_version_2,
    3: _migrate_to_version_3,
    4: _migrate_to_version_4,
}
FORMAT_VERSION = max(MIGRATIONS)


def read_format_version(connection: sqlite3.Connection, location: object) -> int:
    """Return the database's format version. `location` names the database in messages.

    Raises InputError if it is not a campaign, or if its format is newer than `FORMAT_VERSION`.
    """
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version < 1:
        raise InputError(f"{location} is not a campaign database: its format version is {version}")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{location} has format version {version}, and this Metaloom reads versions 1 to "
            f"{FORMAT_VERSION}; upgrade Metaloom to open it"
        )
    return version


def migrate_database(connection: sqlite3.Connection, location: object) -> None:
    """Apply the missing migrations in order, in one transaction.

    A kill at any point leaves the old version whole, as does closing the connection after an error.
    """
    old_version = read_format_version(connection, location)
    if old_version == FORMAT_VERSION:
        return
    connection.execute("BEGIN IMMEDIATE")
    connection.set_authorizer(_deny_transaction_statements)
    try:
        for version in range(old_version + 1, FORMAT_VERSION + 1):
            MIGRATIONS[version](connection)
    finally:
        connection.set_authorizer(None)
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    connection.commit()
    logger.info("migrated %s from format version %d to %d", location, old_version, FORMAT_VERSION)


def _deny_transaction_statements(action: int, *_: str | None) -> int:
    """Keep a migration from committing halfway, as `executescript` would do implicitly."""
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_TRANSACTION else sqlite3.SQLITE_OK
