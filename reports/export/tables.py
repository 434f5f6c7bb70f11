"""A campaign's meta-data as tidy tables, keyed by dataset name and target."""

from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from ...common.metrics import METRICS, METRICS_BY_TASK, TUNED_METRICS, TUNED_SCORES
from ...common.regret import find_best_algorithm
from ...common.score_statistics import SparseConfusion, decode_statistics
from ...scheduler.metadata.catalogue import PAPER_FEATURES
from ...scheduler.metadata.racing import MetricFunction
from ...scheduler.storage import export_queries
from ...scheduler.storage.loading import load_families, load_whole_label_scores
from ...scheduler.storage.paths import get_prediction_path
from ...scheduler.storage.reader import CampaignReader
from .algorithms import build_algorithms_table
from .folds import build_folds_table

_MAX_BATCH_CELLS = 2**21


def build_runs_table(reader: CampaignReader) -> pd.DataFrame:
    """Return a row per run, with each builtin metric computed from the run's score statistics."""
    frame, task = export_queries.query_runs(reader), reader.settings.task
    frame["score_statistics"] = _expand_statistics(frame["score_statistics"])
    _compute_run_scores(frame, frame["score_statistics"], METRICS_BY_TASK[task])
    for rule_metric in TUNED_METRICS:
        metrics = {
            name: METRICS[metric]
            for name, (rule, metric) in TUNED_SCORES.items()
            if rule == rule_metric
        }
        tuned_json = _expand_statistics(frame.pop(f"statistics_tuned_for_{rule_metric}"))
        _compute_run_scores(frame, tuned_json, metrics)
    column_name = "error_sums" if task == "regression" else "confusion"
    return frame.rename(columns={"score_statistics": column_name})


def _expand_statistics(statistics_json: pd.Series) -> pd.Series:
    """Return the JSON texts with each sparse confusion matrix replaced by a dense one."""

    def expand_text(text: str) -> str:
        if not text.startswith("{"):
            return text
        confusion = decode_statistics(msgspec.json.decode(text, type=SparseConfusion))
        return msgspec.json.encode(confusion.tolist()).decode()

    return statistics_json.map(expand_text, na_action="ignore")


def _compute_run_scores(
    frame: pd.DataFrame, statistics_json: pd.Series, metrics: Mapping[str, MetricFunction]
) -> None:
    """Fill a column of `frame` for each of `metrics`, in the rows that have statistics."""
    statistics_json = statistics_json.dropna().astype(str)
    # Statistics of one shape have equally many commas, and are scored in batches of bounded size.
    for comma_count, texts in statistics_json.groupby(statistics_json.str.count(",")):
        batch_size = max(1, _MAX_BATCH_CELLS // int(comma_count))
        for start in range(0, len(texts), batch_size):
            batch = texts.iloc[start : start + batch_size]
            statistics = np.array(msgspec.json.decode(f"[{','.join(batch)}]"))
            for name, metric in metrics.items():
                frame.loc[batch.index, name] = metric(statistics)


def build_scores_table(reader: CampaignReader) -> pd.DataFrame:
    """Return a row per problem and algorithm, with the folds pooled."""
    return export_queries.query_scores(reader)


def build_meta_features_table(reader: CampaignReader) -> pd.DataFrame:
    """Return a row per described problem, with the paper's two meta-features first."""
    frame = export_queries.query_descriptions(reader)
    values = pd.DataFrame(map(msgspec.json.decode, frame.pop("features")))
    names = {name for text in set(frame.pop("undefined")) for name in msgspec.json.decode(text)}
    # "all" is the key of the reason why a whole description failed.
    other_names = sorted(names.union(values.columns).difference(PAPER_FEATURES, ["all"]))
    return frame.join(values.reindex(columns=[*PAPER_FEATURES, *other_names]))


def build_problems_table(reader: CampaignReader) -> pd.DataFrame:
    """Return a row per problem. Those that are labeled on all folds have a winner."""
    portfolio = reader.settings.portfolio
    problems, scores = load_whole_label_scores(reader, reader.settings.score_name)
    outcomes = [*portfolio.outcomes, None]  # index -1: no algorithm has a score
    winners = [outcomes[find_best_algorithm(row, portfolio.tie_margin)] for row in scores.tolist()]
    winner_column = pd.Series(winners, index=problems, dtype=object)
    records = reader.get_problems()
    paths = {
        i: get_prediction_path(Path(), records[i].dataset_hash, records[i].target_index).as_posix()
        for i in reader.get_problems_with_predictions()
    }
    return export_queries.query_problems(reader).assign(
        winner=winner_column, predictions=pd.Series(paths, dtype=object)
    )


def build_datasets_table(reader: CampaignReader) -> pd.DataFrame:
    """Return a row per dataset. A family has the name of its first dataset."""
    frame = export_queries.query_datasets(reader)
    frame.insert(2, "family", pd.Series(load_families(reader)).map(frame["dataset"]))
    return frame.reset_index(drop=True)


TABLES: dict[str, Callable[[CampaignReader], pd.DataFrame]] = {
    "runs": build_runs_table,
    "scores": build_scores_table,
    "meta_features": build_meta_features_table,
    "undefined_meta_features": export_queries.query_undefined_meta_features,
    "problems": build_problems_table,
    "datasets": build_datasets_table,
    "algorithms": build_algorithms_table,
    "failure_causes": export_queries.query_failure_causes,
    "choices": export_queries.query_choices,
    "folds": build_folds_table,
}
