"""Recognize the files of a table or ASlib export, from this version or an earlier one."""

from pathlib import Path

from .files import has_signature
from .formats.parquet_schema import read_column_names

_PROBLEM_KEY = ("dataset", "target", "is_datasetoid")
# The columns with which each table starts in every version, by table name.
_LEADING_COLUMNS = {
    "runs": (*_PROBLEM_KEY, "algorithm", "fold", "status"),
    "scores": (*_PROBLEM_KEY, "algorithm", "status"),
    "meta_features": (*_PROBLEM_KEY, "class_entropy", "mean_attribute_entropy"),
    "undefined_meta_features": (*_PROBLEM_KEY, "meta_feature", "reason"),
    "problems": (*_PROBLEM_KEY, "rows", "attributes", "folds"),
    "datasets": ("dataset", "hash", "family", "inspection"),
    "algorithms": ("algorithm", "family", "estimator", "preprocessing"),
    "failure_causes": ("failure_cause", "traceback", "warnings"),
    "choices": ("turn", *_PROBLEM_KEY, "folds", "strategy"),
}
PREDICTION_COLUMNS = ("algorithm", "fold", "row", "y_true", "y_pred", "response", "is_rounded")
_SIGNATURES = {
    "campaign.json": rb'\{\s*"format": \d+,\s*"id": "\w+",.*"portfolio": ',
    "description.txt": rb"""scenario_id: ['"]?METALOOM-""",
    "readme.txt": rb"An ASlib scenario exported by Metaloom",
    "metaloom_problems.json": rb'\[\s*\{\s*"instance_id":',
}


def is_prediction_file(path: Path) -> bool:
    """Return whether `path` is a Parquet file of a campaign's or an export's predictions."""
    columns = read_column_names(path) if path.suffix == ".parquet" else []
    return tuple(columns[: len(PREDICTION_COLUMNS)]) == PREDICTION_COLUMNS


def is_exported_file(path: Path) -> bool:
    """Return whether the file `path` starts as the exported file of the same name does."""
    if path.name in _SIGNATURES:
        return has_signature(path, _SIGNATURES[path.name])
    if path.suffix == ".arff":
        return has_signature(path, rb"@RELATION metaloom\s+@ATTRIBUTE instance_id ")
    columns = _LEADING_COLUMNS.get(path.stem, _PROBLEM_KEY)
    if path.suffix == ".parquet":
        return read_column_names(path)[: len(columns)] == list(columns)
    return path.suffix == ".csv" and has_signature(path, ",".join(columns).encode() + rb"[,\r\n]")
