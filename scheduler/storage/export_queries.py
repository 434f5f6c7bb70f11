"""The queries behind the exported tables. Their column names are public, unlike the schema's."""

import pandas as pd

from ...common.metrics import CLASS_SCORE_METRICS, METRICS, TUNED_METRICS, TUNED_SCORES
from .reader import CampaignReader, format_metric_column

_PROBLEM_KEY = "d.name AS dataset, p.target, p.is_datasetoid"
_JOIN_PROBLEMS = "JOIN problems p ON p.id = t.problem JOIN datasets d ON d.id = p.dataset"


def query_runs(reader: CampaignReader) -> pd.DataFrame:
    """Return every run, with empty columns for the scores that come from score statistics.

    The statistics of the tuned rules are in the columns `statistics_tuned_for_<metric>`.
    """
    tuned_columns = ", ".join(
        f"json_extract(tuned_statistics, '$.{name}') AS statistics_tuned_for_{name}"
        for name in TUNED_METRICS
    )
    frame = _query_frame(
        reader,
        f"SELECT {_PROBLEM_KEY}, algorithm, fold, status, "
        f"{_format_metric_columns(reader, include_builtin=False)}, cpu_seconds, fit_seconds, "
        f"wall_seconds, w.name AS worker, message, score_statistics, t.worker AS versions, "
        f"failure_cause, {_format_later_columns(reader, include_tuned=False)}, "
        f"peak_memory_bytes, best_iteration, has_predictions, {tuned_columns} "
        f"FROM runs t {_JOIN_PROBLEMS} "
        "LEFT JOIN workers w ON w.id = t.worker ORDER BY problem, algorithm, fold",
    )
    versions = dict(reader._connection.execute("SELECT id, versions FROM workers"))
    # A categorical, because millions of runs share a few long texts.
    frame["versions"] = frame["versions"].map(versions).astype("category")
    return frame.astype({"failure_cause": "Int64"})


def query_failure_causes(reader: CampaignReader) -> pd.DataFrame:
    """Return each distinct traceback with its warnings, under the id that runs refer to."""
    return _query_frame(
        reader,
        "SELECT id AS failure_cause, traceback, warnings FROM failure_causes "
        "WHERE id IN (SELECT failure_cause FROM runs) ORDER BY id",
    )


def query_scores(reader: CampaignReader) -> pd.DataFrame:
    return _query_frame(
        reader,
        f"SELECT {_PROBLEM_KEY}, algorithm, status, "
        f"{_format_metric_columns(reader, include_builtin=True)}, cpu_seconds, fit_seconds, "
        f"t.fold_count AS folds, {_format_later_columns(reader, include_tuned=True)} "
        f"FROM scores t {_JOIN_PROBLEMS} ORDER BY problem, algorithm",
    )


def query_descriptions(reader: CampaignReader) -> pd.DataFrame:
    """Return each described problem, with `features` and `undefined` as JSON text."""
    return _query_frame(
        reader,
        f"SELECT {_PROBLEM_KEY}, features, undefined FROM descriptions t {_JOIN_PROBLEMS} "
        "ORDER BY problem",
    )


def query_undefined_meta_features(reader: CampaignReader) -> pd.DataFrame:
    return _query_frame(
        reader,
        f"SELECT {_PROBLEM_KEY}, key AS meta_feature, value AS reason FROM descriptions t "
        f"{_JOIN_PROBLEMS}, json_each(undefined) ORDER BY problem",
    )


def query_problems(reader: CampaignReader) -> pd.DataFrame:
    return _query_frame(
        reader,
        f"SELECT {_PROBLEM_KEY}, row_count AS rows, attribute_count AS attributes, "
        "fold_count AS folds, class_counts AS classes, cpu_seconds AS describe_seconds "
        "FROM problems p JOIN datasets d ON d.id = p.dataset "
        "LEFT JOIN descriptions ON problem = p.id ORDER BY p.id",
    )


def query_datasets(reader: CampaignReader) -> pd.DataFrame:
    """Return the datasets, indexed by id."""
    query = "SELECT id, name AS dataset, hash, inspection FROM datasets ORDER BY id"
    return _query_frame(reader, query).set_index("id")


def query_choices(reader: CampaignReader) -> pd.DataFrame:
    return _query_frame(
        reader,
        f"SELECT t.id AS turn, {_PROBLEM_KEY}, t.fold_count AS folds, strategy, is_done AS done "
        f"FROM choices t {_JOIN_PROBLEMS} ORDER BY t.id",
    )


def _format_metric_columns(reader: CampaignReader, *, include_builtin: bool) -> str:
    columns = []
    for name in reader.settings.metrics:
        is_stored = include_builtin or name not in METRICS
        if name not in CLASS_SCORE_METRICS:
            columns.append(f'{format_metric_column(name) if is_stored else "NULL"} AS "{name}"')
    if reader.settings.task == "classification":
        columns.append("auc")
    return ", ".join(columns)


def _format_later_columns(reader: CampaignReader, *, include_tuned: bool) -> str:
    """Return the columns that come last, so that the earlier ones keep their positions."""
    columns = []
    if reader.settings.task == "classification":
        columns = [
            "log_loss",
            *(name if include_tuned else f"NULL AS {name}" for name in TUNED_SCORES),
        ]
    return ", ".join([*columns, "predict_seconds"])


def _query_frame(reader: CampaignReader, query: str) -> pd.DataFrame:
    """Run a query. Algorithms get their names, and flags and measurements get fixed dtypes."""
    frame = pd.read_sql_query(query, reader._connection)
    if "algorithm" in frame:
        names = dict(enumerate(reader.settings.portfolio.algorithms))
        frame["algorithm"] = frame["algorithm"].map(names).astype(str)
    dtypes: dict[str, type | str] = {}
    for column in frame.columns:
        if column in reader.settings.score_names or column.endswith("_seconds"):
            dtypes[column] = float
        elif column in ("peak_memory_bytes", "best_iteration"):
            dtypes[column] = "Int64"
        elif column in ("is_datasetoid", "done", "has_predictions"):
            dtypes[column] = bool
    return frame.astype(dtypes)
