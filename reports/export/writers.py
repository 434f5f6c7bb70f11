"""Write a campaign's meta-data to files. `EXPORT_FORMATS` maps each format to its writer."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec
import pandas as pd

from ...common.export_signatures import is_exported_file, is_prediction_file
from ...common.files import write_atomically
from ...common.formats.csv_writer import write_csv
from ...scheduler.storage.output_guard import OutputType, validate_output_files
from ...scheduler.storage.parquet_archive import write_archive
from ...scheduler.storage.predictions import locate_prediction_file, write_problem_file
from ...scheduler.storage.reader import CampaignReader
from .aslib import write_scenario
from .tables import TABLES

# The version of the exported tables, which is independent of the database's format version.
EXPORT_FORMAT_VERSION = 1
_TABLE_OUTPUT = OutputType(is_exported_file, "is not part of a Metaloom export of tables")
_PREDICTION_OUTPUT = OutputType(is_prediction_file, "does not hold exported predictions")
_FOLD_INSTRUCTIONS = (
    "Take the file's rows in order. Drop those with no value in the dataset's target, then those "
    "with no value in the problem's target, then classes of one row. Split the rest with "
    "scikit-learn's RepeatedStratifiedKFold (RepeatedKFold in regression), with the protocol's "
    "repeats and its seed as random_state; `folds` in the table `problems` counts those of all "
    "repeats. metaloom.api.problem() returns the rows and their folds."
)
_LISTED_FOLD_INSTRUCTIONS = (
    " The exception is a problem that the table `folds` lists, whose split is not random. It has "
    "each fold's test rows, and its training rows unless they are all the others. `row` numbers "
    "the remaining rows from 0."
)


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    frame.to_parquet(path, index=False)


def _write_tables(
    write_table: Callable[[pd.DataFrame, Path], None],
    extension: str,
    reader: CampaignReader,
    output_directory: Path,
) -> list[Path]:
    table_paths = {name: output_directory / f"{name}.{extension}" for name in TABLES}
    json_path = output_directory / "campaign.json"
    paths = [*table_paths.values(), json_path]
    validate_output_files(paths, _TABLE_OUTPUT)
    for name, build_table in TABLES.items():
        with write_atomically(table_paths[name]) as temporary_path:
            write_table(build_table(reader), temporary_path)
    _write_campaign_json(reader, json_path)
    return paths


def _write_campaign_json(reader: CampaignReader, path: Path) -> None:
    workers = reader.get_worker_versions()
    split_kinds = set(map(reader.get_split_kind, range(reader.count_problems())))
    document = {
        "format": EXPORT_FORMAT_VERSION,
        **msgspec.structs.asdict(reader.settings),
        "workers": [{"name": name, "versions": versions} for name, versions in workers],
        "how_to_rebuild_folds": _FOLD_INSTRUCTIONS
        + (_LISTED_FOLD_INSTRUCTIONS if split_kinds - {"random"} else ""),
    }
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(msgspec.json.format(msgspec.json.encode(document)) + b"\n")


def export_campaign(
    reader: CampaignReader, output_directory: Path, format: str, *, include_predictions: bool
) -> list[Path]:
    """Write one of `EXPORT_FORMATS`, and return its files. Only tables come with predictions."""
    problems = []
    # An export into the campaign's own directory already has the files beside it.
    is_elsewhere = reader.directory and reader.directory.resolve() != output_directory.resolve()
    if include_predictions and format in ("csv", "parquet") and is_elsewhere:
        problems = reader.get_problems_with_predictions()
    validate_output_files(
        [locate_prediction_file(reader, problem, output_directory) for problem in problems],
        _PREDICTION_OUTPUT,
    )
    paths = EXPORT_FORMATS[format](reader, output_directory)
    written = (write_problem_file(reader, problem, output_directory) for problem in problems)
    return [*paths, *filter(None, written)]


# Each takes a campaign and an output directory, and returns the files that it wrote. It validates
# all of their paths before it writes any.
EXPORT_FORMATS: dict[str, Callable[[CampaignReader, Path], list[Path]]] = {
    "csv": partial(_write_tables, write_csv, "csv"),
    "parquet": partial(_write_tables, _write_parquet, "parquet"),
    "aslib": write_scenario,
    "packed": write_archive,
}
