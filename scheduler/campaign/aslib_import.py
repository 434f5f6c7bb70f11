"""Read an ASlib scenario, for import."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import pandas as pd
import yaml

from ...common.config.portfolio import Algorithm, Portfolio
from ...common.data.read_options import ReadOptions
from ...common.errors import InputError
from ...common.formats.arff import read_arff
from ...common.formats.readers import read_bytes
from ...common.messaging.status import FATAL_STATUSES, RunStatus
from ...common.metrics import (
    LOSS_METRICS,
    TUNED_SCORES,
    get_base_metric,
)
from .imported_results import SCORE_NAMES, ImportedInstance, ImportedResults
from .settings import create_settings

# Metaloom adds this file to its own exports, because ASlib has no families.
PROBLEMS_FILE = "metaloom_problems.json"
ERROR_PREFIX = "one_minus_"
RUNTIME_MEASURE = "runtime"
# A field that Metaloom adds to description.txt.
DECISION_RULE_KEY = "metaloom_decision_rule"
# A nominal feature gives an indicator for each of its most frequent levels.
MAX_FEATURE_LEVELS = 30


class _Measure(NamedTuple):
    column: str
    is_maximized: bool


class _Measures(NamedTuple):
    scores: dict[str, _Measure]  # by score name, the primary one first
    cost_columns: list[str]  # the first that the runs have holds their seconds

    @property
    def primary_name(self) -> str:
        return next(iter(self.scores))


def read_scenario(directory: Path) -> ImportedResults:
    """Read the scenario in `directory`. Raises `InputError` if it cannot be used."""
    with _wrap_parse_errors(directory / "description.txt") as content:
        description = yaml.safe_load(content)
        measures = _parse_measures(description)
        default_rule = "tuned" if measures.primary_name in TUNED_SCORES else "predict"
        decision_rule = description.get(DECISION_RULE_KEY, default_rule)
    with _wrap_parse_errors(directory / "algorithm_runs.arff") as content:
        scores = _average_repetitions(_parse_frame(content), measures)
    with _wrap_parse_errors(directory / "feature_values.arff") as content:
        features = _parse_instance_means(content)
    feature_costs, instances = pd.Series(dtype=float), []
    if (directory / "feature_costs.arff").exists():
        with _wrap_parse_errors(directory / "feature_costs.arff") as content:
            feature_costs = _parse_instance_means(content).sum(axis=1)
    if (directory / PROBLEMS_FILE).exists():
        with _wrap_parse_errors(directory / PROBLEMS_FILE) as content:
            instances = msgspec.json.decode(content, type=list[ImportedInstance])
    scored_names = scores["algorithm"].unique().tolist()
    declared_names = [a for a in description.get("metainfo_algorithms") or () if a in scored_names]
    name = str(description.get("scenario_id", directory.name))
    portfolio_fields = {
        "algorithms": dict.fromkeys(declared_names + scored_names, Algorithm("")),
        "metric": get_base_metric(measures.primary_name),
        "name": name,
    }
    portfolio = msgspec.convert(portfolio_fields, Portfolio)
    settings = create_settings(portfolio, None, {}, decision_rule=decision_rule)
    instances_by_id = {instance.instance_id: instance for instance in instances}
    return ImportedResults(name, settings, scores, features, feature_costs, instances_by_id)


@contextmanager
def _wrap_parse_errors(path: Path) -> Iterator[bytes]:
    """Yield a file's content, and convert errors within the block to InputError with its path."""
    try:
        yield read_bytes(path)
    except KeyError as error:
        raise InputError(f"{path}: required field {error.args[0]} is missing") from None
    except (ValueError, TypeError, yaml.YAMLError, msgspec.DecodeError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None


def _parse_measures(description: dict[str, Any]) -> _Measures:
    """Interpret the measures. The first one is primary, and counts as accuracy if it is unknown."""
    fields = (description[key] for key in ("performance_measures", "performance_type", "maximize"))
    field_lists = (field if isinstance(field, list) else [field] for field in fields)
    # A failed run's log loss needs the class counts, which only Metaloom's scenarios have.
    is_export = DECISION_RULE_KEY in description
    known_names = [name for name in SCORE_NAMES if is_export or name not in LOSS_METRICS]
    scores: dict[str, _Measure] = {}
    runtime_columns = []
    for column, performance_type, is_maximized in zip(*field_lists, strict=True):
        name = str(column).removeprefix(ERROR_PREFIX)
        if performance_type == "runtime":
            runtime_columns.append(column)
            if not scores or next(iter(scores.values())).column.lower() == "solved":
                raise InputError(
                    f"the scenario measures running time ({column}); Metaloom needs a score from "
                    "0 to 1 as the first of performance_measures"
                )
        elif name in known_names or not scores:
            measure = _Measure(str(column), bool(is_maximized))
            scores.setdefault(name if name in known_names else "accuracy", measure)
    if not scores:
        raise InputError("performance_measures is empty")
    # A penalized average runtime, such as PAR10, overstates the cost of a timeout.
    cost_columns = [*runtime_columns, RUNTIME_MEASURE, "time"]
    return _Measures(scores, sorted(cost_columns, key=lambda name: name.upper().startswith("PAR")))


def _parse_frame(content: bytes) -> pd.DataFrame:
    columns = read_arff(content, ReadOptions(), verbatim=True).columns
    frame = pd.DataFrame({column.name: column.to_pandas() for column in columns})
    return frame.astype({"instance_id": str})


def _parse_instance_means(content: bytes) -> pd.DataFrame:
    """Average each column over an instance's repetitions. A nominal one becomes indicators."""
    frame = _parse_frame(content).set_index("instance_id")
    columns = {}
    for name, values in frame.drop(columns="repetition", errors="ignore").items():
        if isinstance(values.dtype, pd.CategoricalDtype):
            for level in values.value_counts().index[:MAX_FEATURE_LEVELS]:
                columns[f"{name}={level}"] = (values == level).astype(float).where(values.notna())
        else:
            columns[str(name)] = values
    return pd.DataFrame(columns, frame.index).groupby("instance_id").mean()


def _average_repetitions(runs: pd.DataFrame, measures: _Measures) -> pd.DataFrame:
    """Return a row per instance and algorithm. As with folds, one failure leaves no score."""
    key = ["instance_id", "algorithm"]
    scores, statuses = runs[key].astype(str), runs["runstatus"].astype(str)
    is_ok = statuses == RunStatus.OK
    for name, (column, is_maximized) in measures.scores.items():
        values = runs[column].astype(float).where(is_ok)
        if name in LOSS_METRICS:
            scores[name] = -values
        elif (invalid := values[(values < 0) | (values > 1)]).empty:
            scores[name] = values if is_maximized else 1 - values
        elif name == measures.primary_name:
            raise InputError(
                f"{column} has the value {invalid.iloc[0]:g}; Metaloom needs a score from 0 to 1"
            )
    cost_column = next((column for column in measures.cost_columns if column in runs), None)
    scores["cpu_seconds"] = runs[cost_column].astype(float).fillna(0) if cost_column else 0.0
    aggregations = dict.fromkeys(scores.columns.drop(key), "mean") | {"failure": "first"}
    scores["failure"] = statuses.where(statuses.isin(FATAL_STATUSES), RunStatus.ERROR).mask(is_ok)
    return scores.groupby(key, as_index=False, sort=False).agg(aggregations)
