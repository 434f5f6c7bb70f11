"""A campaign's database as one Parquet file per table, small enough to ship in the package.

`schema.sql` holds the tables' definitions and the format version, so an archive is migrated like
any other campaign.
"""

import re
import sqlite3
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from ...common.files import has_signature, write_atomically
from ...common.formats.parquet_schema import read_column_names
from .migrations import FORMAT_VERSION, migrate_database
from .output_guard import OutputType, validate_output_files
from .reader import CampaignReader
from .schema import Attribute

_SCHEMA_NAME = "schema.sql"
_SCHEMA_SIGNATURE = (
    rb'(?=.*CREATE TABLE "?problems"? \(.*is_datasetoid)CREATE .*PRAGMA user_version = \d+;\s*\Z'
)
# The columns of each table in an archive of format version 1, which has no schema.sql.
_VERSION_1_COLUMNS = {
    "datasets": "id hash name kin inspection",
    "problems": "id dataset position target is_datasetoid rows attributes folds classes",
    "descriptions": "problem features undefined cpu_seconds",
    "choices": "turn problem folds strategy done",
    "workers": "id name versions pace speed",
    "runs": "problem algorithm fold status cpu_seconds wall_seconds fit_seconds auc tally extra "
    "message worker stored_at",
    "scores": "problem algorithm status folds accuracy balanced_accuracy macro_f1 r2 mae_skill "
    "extra auc cpu_seconds fit_seconds",
}


def write_archive(reader: CampaignReader, output_directory: Path) -> list[Path]:
    """Write the archive, and return its files.

    Scores keep every digit. Times are rounded, and host names and predictions are removed.
    Raises `InputError`, before writing, if a file may not be replaced.
    """
    connection = reader._connection
    table_paths = {
        table: output_directory / f"{table}.parquet" for table in _list_tables(connection)
    }
    schema_path = output_directory / _SCHEMA_NAME
    paths = [*table_paths.values(), schema_path]
    output_type = OutputType(
        partial(_is_archive_file, connection),
        "is not part of a packed Metaloom export",
        allow_builtin_directory=True,  # for `make builtin`
    )
    validate_output_files(paths, output_type)
    for table, path in table_paths.items():
        frame = pd.read_sql_query(f"SELECT * FROM {table}", connection)
        if table == "attributes":
            frame = frame[~frame["name"].isin([Attribute.PROGRESS, Attribute.WORKER_ERRORS])]
        elif table == "workers":
            frame["name"] = "worker-" + frame["id"].astype(str)
        elif table == "runs":
            frame = frame.sort_values(["problem", "algorithm", "fold"])
            frame["stored_at"] = (frame["stored_at"] - frame["stored_at"].min()).round()
            frame = frame.round({"cpu_seconds": 4, "wall_seconds": 3, "fit_seconds": 4, "auc": 4})
            frame = frame.round({"predict_seconds": 4}).replace({"has_predictions": {1: 0}})
        with write_atomically(path) as temporary_path:
            frame.to_parquet(temporary_path, index=False, compression="zstd", compression_level=19)
    definitions = connection.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")
    statements = [*(sql for (sql,) in definitions), f"PRAGMA user_version = {FORMAT_VERSION}"]
    with write_atomically(schema_path) as temporary_path:
        temporary_path.write_text("".join(f"{sql};\n" for sql in statements), "utf-8")
    return paths


def read_archive(directory: Path, *, include_runs: bool) -> sqlite3.Connection:
    """Load an archive into an in-memory database of the current format.

    It executes the archive's `schema.sql`, so it is only for archives that ship in the package.
    """
    connection = sqlite3.connect(":memory:")
    connection.executescript((directory / _SCHEMA_NAME).read_text("utf-8"))
    for table in _list_tables(connection):
        if include_runs or table != "runs":
            columns = pyarrow.parquet.ParquetFile(directory / f"{table}.parquet").read().to_pydict()
            connection.executemany(
                f"INSERT INTO {table} ({', '.join(columns)}) "
                f"VALUES ({', '.join('?' * len(columns))})",
                zip(*columns.values(), strict=True),
            )
    connection.commit()
    migrate_database(connection, directory)
    return connection


def _is_archive_file(connection: sqlite3.Connection, path: Path) -> bool:
    """Return whether `path` is a file of an archive, of any format version."""
    if path.name == _SCHEMA_NAME:
        return has_signature(path, _SCHEMA_SIGNATURE)
    column_names = read_column_names(path)
    current_columns = connection.execute("SELECT name FROM pragma_table_info(?)", [path.stem])
    if column_names == [name for (name,) in current_columns]:
        return True
    if " ".join(column_names) == _VERSION_1_COLUMNS.get(path.stem):
        return True
    # A table of another version is defined in its own schema.sql, which is untrusted, so the
    # definition is matched as text and not executed.
    schema_path = path.with_name(_SCHEMA_NAME)
    if not (column_names and schema_path.is_file() and _is_archive_file(connection, schema_path)):
        return False
    schema = re.sub(r"--.*", "", schema_path.read_text("utf-8", "replace"))
    definition = re.search(rf'CREATE TABLE "?{path.stem}"? \(([^;]*)', schema)
    return definition is not None and set(column_names) <= set(re.findall(r"\w+", definition[1]))


def _list_tables(connection: sqlite3.Connection) -> list[str]:
    rows = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
    return [name for (name,) in rows if name != "staged_predictions"]
