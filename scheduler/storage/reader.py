"""Named queries on a campaign's database."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from msgspec.json import Decoder, decode

from ...common.config.campaign_settings import CampaignSettings
from ...common.messaging.status import RunStatus
from ...common.metrics import BUILTIN_SCORES, LOSS_METRICS, format_undefined_message
from ...common.score_statistics import EncodedStatistics, decode_statistics
from ..metadata.aggregation import FoldResult, ProblemResults
from .paths import list_dataset_hashes
from .records import (
    CampaignCounts,
    ChoiceRecord,
    DatasetRecord,
    FailureRecord,
    ProblemRecord,
    ScoreRecord,
    UndefinedScore,
)
from .schema import IS_FAILED, Attribute

_decode_statistics_json = Decoder(EncodedStatistics).decode
_decode_tuned_json = Decoder(dict[str, EncodedStatistics]).decode


class CampaignReader:
    """Read access to a campaign. Get one from `open_reader`.

    Problems are identified by their id, and algorithms by their index in the portfolio.
    `directory` is None for the builtin campaign.
    """

    def __init__(self, connection: sqlite3.Connection, directory: Path | None) -> None:
        self._connection, self.directory = connection, directory

    # Attributes

    @cached_property
    def settings(self) -> CampaignSettings:
        settings = self.get_attribute(Attribute.SETTINGS, CampaignSettings)
        assert settings is not None  # written in the transaction that creates the tables
        return settings

    def get_attribute[T](self, name: Attribute, value_type: type[T]) -> T | None:
        """Return an attribute decoded as `value_type`, or None if it is not set."""
        text = self._query_value("SELECT value FROM attributes WHERE name = ?", name)
        return None if text in (None, "null") else decode(text, type=value_type)

    def is_imported(self) -> bool:
        return bool(self.get_attribute(Attribute.IMPORTED, bool))

    def includes_datasetoids(self) -> bool:
        return self.get_attribute(Attribute.INCLUDE_DATASETOIDS, bool) is not False

    def stores_predictions(self) -> bool:
        """Return whether new runs keep their predictions."""
        return self.get_attribute(Attribute.STORE_PREDICTIONS, bool) is not False

    def get_slot_seconds(self) -> float | None:
        return self.get_attribute(Attribute.SLOT_SECONDS, float)

    def get_suspended_algorithms(self) -> dict[str, str]:
        """Return the reason for each algorithm that the last scheduler suspended, by name."""
        return self.get_attribute(Attribute.SUSPENDED_ALGORITHMS, dict[str, str]) or {}

    # Datasets and problems

    def get_datasets(self) -> list[DatasetRecord]:
        return self._query_datasets("ORDER BY id")

    def find_dataset_by_hash(self, content_hash: str) -> DatasetRecord | None:
        return next(iter(self._query_datasets("WHERE hash = ?", content_hash)), None)

    def find_dataset_by_name(self, name: str) -> DatasetRecord | None:
        return next(iter(self._query_datasets("WHERE name = ?", name)), None)

    def get_problems(self) -> list[ProblemRecord]:
        """Return all problems, so that a problem's id is its index in the list."""
        return self._query_problems("ORDER BY p.id")

    def get_problem(self, problem: int) -> ProblemRecord:
        return self._query_problems("WHERE p.id = ?", problem)[0]

    def get_classes(self, problem: int) -> list[str]:
        """Return a problem's class names in the order of their indices, or none in regression."""
        query = "SELECT class_counts FROM problems WHERE id = ?"
        return list(decode(self._query_value(query, problem)))

    def count_problems(self) -> int:
        return int(self._query_value("SELECT count(*) FROM problems"))

    def find_problem_id(self, dataset_id: int, target_index: int) -> int | None:
        problem: int | None = self._query_value(
            "SELECT id FROM problems WHERE dataset = ? AND target_index = ?",
            dataset_id,
            target_index,
        )
        return problem

    def get_class_counts(self) -> Iterator[dict[str, int]]:
        """Yield each problem's row count by class, in the order of problem ids."""
        rows = self._connection.execute("SELECT class_counts FROM problems ORDER BY id")
        return (decode(text) for (text,) in rows)

    def is_split_by_time(self, problem: int) -> bool:
        """Return whether each of a problem's folds is trained on earlier rows only."""
        return self.get_split_kind(problem) == "time"

    def get_split_kind(self, problem: int) -> str:
        """Return the `Inspection.split` of a problem's dataset."""
        query = (
            "SELECT json_extract(inspection, '$.split') FROM problems p "
            "JOIN datasets d ON d.id = p.dataset WHERE p.id = ?"
        )
        return str(self._query_value(query, problem) or "random")

    def get_data_availability(self) -> list[bool]:
        """Return whether each problem's rows are stored. Merged results may come without them."""
        hashes = list_dataset_hashes(self.directory) if self.directory else set()
        return [problem.dataset_hash in hashes for problem in self.get_problems()]

    def get_meta_features(self) -> dict[int, dict[str, float]]:
        """Return the defined meta-features of each described problem."""
        rows = self._connection.execute("SELECT problem, features FROM descriptions")
        return {problem: decode(text) for problem, text in rows}

    # Choices and results

    def get_choices(self) -> list[ChoiceRecord]:
        """Return all choices, oldest first."""
        rows = self._connection.execute(
            "SELECT problem, fold_count, strategy, is_done FROM choices ORDER BY id"
        )
        return list(map(ChoiceRecord._make, rows))

    def get_strategy_names(self) -> set[str]:
        rows = self._connection.execute("SELECT DISTINCT strategy FROM choices")
        return {name for (name,) in rows}

    def get_fully_labeled_problems(self) -> list[int]:
        """Return the problems that have scores from all of their folds."""
        rows = self._connection.execute(
            "SELECT p.id FROM problems p JOIN choices c "
            "ON c.problem = p.id AND c.fold_count = p.fold_count AND is_done "
            "WHERE EXISTS (SELECT 1 FROM scores WHERE problem = p.id) ORDER BY p.id"
        )
        return [problem for (problem,) in rows]

    def get_scored_fold_counts(self) -> dict[int, int]:
        """Return the fold count of each problem's successful scores. A reopened label keeps it."""
        query = "SELECT problem, max(fold_count) FROM scores WHERE status = 'ok' GROUP BY problem"
        return dict(self._connection.execute(query))

    def get_fold_results(self, problem: int) -> ProblemResults:
        """Return a problem's stored runs, with seconds scaled by their workers' speeds."""
        rows = self._connection.execute(
            "SELECT algorithm, fold, status, cpu_seconds * coalesce(speed, 1), "
            "fit_seconds * coalesce(speed, 1), score_statistics, auc, custom_metrics, "
            "tuned_statistics, log_loss, predict_seconds * coalesce(speed, 1), has_predictions "
            "FROM runs LEFT JOIN workers ON id = worker WHERE problem = ?",
            [problem],
        )
        results: ProblemResults = defaultdict(dict)
        for algorithm, fold, status, cpu_seconds, fit_seconds, *fields in rows:
            statistics, auc, custom, tuned, *measurements = fields
            tuned_statistics = _decode_tuned_json(tuned) if tuned else {}
            results[algorithm][fold] = FoldResult(
                RunStatus(status),
                cpu_seconds,
                fit_seconds,
                statistics and decode_statistics(_decode_statistics_json(statistics)),
                auc,
                decode(custom) if custom else {},
                {name: decode_statistics(matrix) for name, matrix in tuned_statistics.items()},
                *measurements,
            )
        return dict(results)

    def get_scores(self, score_name: str) -> Iterator[ScoreRecord]:
        """Yield every pooled result with one of `settings.score_names`. A loss is negated."""
        sign = "-" if score_name in LOSS_METRICS else ""
        rows = self._connection.execute(
            f"SELECT problem, algorithm, status, {sign}{format_metric_column(score_name)}, "
            "cpu_seconds, fit_seconds FROM scores ORDER BY problem, algorithm"
        )
        return map(ScoreRecord._make, rows)

    def read_score_cells(self, score_name: str) -> Any:
        """Return a record array: each result's flat index, score as in `Pool`, and CPU seconds."""
        score = ("-" if score_name in LOSS_METRICS else "") + format_metric_column(score_name)
        rows = self._connection.execute(
            f"SELECT problem * ? + algorithm, iif(status IN ('ok', 'dropped'), {score}, ?), "
            "cpu_seconds FROM scores",
            [len(self.settings.portfolio.algorithms), -np.inf],
        )
        return np.fromiter(rows, [("index", np.intp), ("score", float), ("seconds", float)])

    def has_score(self, score_name: str) -> bool:
        """Return whether any pooled result has this score."""
        query = f"SELECT 1 FROM scores WHERE {format_metric_column(score_name)} IS NOT NULL"
        return bool(self._query_value(query))

    def get_undefined_scores(self, score_name: str) -> list[UndefinedScore]:
        """Return the pooled results that did not fail, but lack this score."""
        prefix = format_undefined_message(score_name)
        rows = self._connection.execute(
            "SELECT s.problem, s.algorithm, s.status, min(has_predictions), "
            "max(iif(instr(message, ?), message, NULL)) FROM scores s LEFT JOIN runs r "
            "ON (r.problem, r.algorithm, r.status) = (s.problem, s.algorithm, 'ok') "
            f"WHERE s.status IN ('ok', 'dropped') AND {format_metric_column(score_name, 's.')} "
            "IS NULL GROUP BY 1, 2",
            [prefix],
        )
        undefined = []
        for problem, algorithm, status, has_predictions, message in rows:
            if message:
                reason = message.partition(prefix)[2].partition("\n")[0]
            elif status == RunStatus.DROPPED and has_predictions:
                reason = "racing eliminated the algorithm"
            elif score_name == "auc":
                reason = "the algorithm gives no class scores, or no test fold has two classes"
            elif score_name == "log_loss" and has_predictions:
                reason = "the algorithm has no predict_proba"
            elif has_predictions:
                reason = "it has not been computed; pass the metric to `metaloom collect`"
            else:
                reason = "it needs predictions, and the runs have none stored"
            undefined.append(UndefinedScore(problem, algorithm, reason))
        return undefined

    def get_problems_without_predictions(self) -> list[int]:
        """Return the problems that have a successful run whose predictions are not stored."""
        query = "SELECT DISTINCT problem FROM runs WHERE status = 'ok' AND NOT has_predictions"
        return sorted(problem for (problem,) in self._connection.execute(query))

    def get_problems_with_predictions(self) -> list[int]:
        query = "SELECT DISTINCT problem FROM runs WHERE has_predictions"
        return sorted(problem for (problem,) in self._connection.execute(query))

    def get_run_messages(self, problem: int) -> dict[int, str | None]:
        """Return one message of each algorithm's runs on a problem, or None if they have none."""
        query = "SELECT algorithm, max(message) FROM runs WHERE problem = ? GROUP BY algorithm"
        return dict(self._connection.execute(query, [problem]))

    def get_failures(self) -> list[FailureRecord]:
        """Return each algorithm's distinct failures, most frequent first."""
        rows = self._connection.execute(
            "SELECT algorithm, status, count(*) AS run_count, message, name, target, fold, "
            "traceback, warnings FROM runs JOIN problems p ON p.id = problem "
            "JOIN datasets d ON d.id = p.dataset "
            "LEFT JOIN failure_causes c ON c.id = failure_cause "
            f"WHERE {IS_FAILED} GROUP BY algorithm, status, message ORDER BY run_count DESC"
        )
        return [
            FailureRecord._make([*fields, traceback or None, decode(warnings or "[]")])
            for *fields, traceback, warnings in rows
        ]

    def get_failed_problems(self) -> list[tuple[int, int, str | None]]:
        """Return each algorithm and problem with a failed run, and one of their messages."""
        query = f"SELECT algorithm, problem, message FROM runs WHERE {IS_FAILED} GROUP BY 1, 2"
        return self._connection.execute(query).fetchall()

    def get_successful_algorithms(self) -> set[int]:
        """Return the algorithms that have a successful run."""
        rows = self._connection.execute("SELECT DISTINCT algorithm FROM runs WHERE status = 'ok'")
        return {algorithm for (algorithm,) in rows}

    def get_shuffled_runs(self) -> Iterator[tuple[int, int, int, float]]:
        """Yield the problem, algorithm, fold and CPU seconds of each successful run.

        The order is pseudorandom, and always the same.
        """
        return self._connection.execute(
            "SELECT problem, algorithm, fold, cpu_seconds FROM runs WHERE status = 'ok' "
            "ORDER BY rowid * 2654435761 % 4294967296"
        )

    def get_raced_problems(self) -> list[int]:
        """Return the problems that have an estimated score."""
        query = "SELECT DISTINCT problem FROM scores WHERE status = 'dropped'"
        return [problem for (problem,) in self._connection.execute(query)]

    # Totals

    def get_counts(self) -> CampaignCounts:
        queries = (
            "SELECT count(*) FROM datasets",
            "SELECT count(*) FROM problems WHERE is_datasetoid",
            "SELECT count(*) FROM descriptions",
            "SELECT count(DISTINCT problem) FROM choices WHERE is_done",
            "SELECT count(*) FROM choices WHERE NOT is_done",
            "SELECT count(*) FROM runs WHERE status != 'dropped'",
        )
        return CampaignCounts._make(map(self._query_value, queries))

    def count_failed_runs(self) -> int:
        return int(self._query_value(f"SELECT count(*) FROM runs WHERE {IS_FAILED}"))

    def count_runs_without_predictions(self) -> int:
        """Count the successful runs whose predictions are not stored."""
        query = "SELECT count(*) FROM runs WHERE status = 'ok' AND NOT has_predictions"
        return int(self._query_value(query))

    def count_estimated_scores(self) -> int:
        """Count the scores of algorithms that racing eliminated."""
        return int(self._query_value("SELECT count(*) FROM scores WHERE status = 'dropped'"))

    def get_total_cpu_seconds(self) -> float:
        """Return the CPU time that a budget counts: runs, descriptions and aborted attempts."""
        run_seconds = float(self._query_value("SELECT total(cpu_seconds) FROM runs"))
        wasted_seconds = self.get_attribute(Attribute.WASTED_SECONDS, float) or 0
        return run_seconds + self.get_describe_cpu_seconds() + wasted_seconds

    def get_describe_cpu_seconds(self) -> float:
        return float(self._query_value("SELECT total(cpu_seconds) FROM descriptions"))

    def get_describe_seconds_by_problem(self) -> dict[int, float]:
        return dict(self._connection.execute("SELECT problem, cpu_seconds FROM descriptions"))

    def has_cpu_times(self) -> bool:
        """Return False for results that were imported without times."""
        return bool(self._query_value("SELECT total(cpu_seconds) FROM scores"))

    def read_run_timings(self) -> pd.DataFrame:
        return pd.read_sql_query(
            "SELECT problem, algorithm, cpu_seconds, wall_seconds, stored_at FROM runs",
            self._connection,
        )

    # Workers

    def get_worker_totals(self) -> list[tuple[str, int, float]]:
        """Return the name, run count and CPU seconds of each worker that has runs."""
        return self._connection.execute(
            "SELECT name, count(*), total(cpu_seconds) FROM runs JOIN workers ON id = worker "
            "GROUP BY name"
        ).fetchall()

    def get_worker_versions(self) -> list[tuple[str, dict[str, str]]]:
        """Return each worker's name and library versions."""
        rows = self._connection.execute("SELECT name, versions FROM workers")
        return [(name, decode(versions)) for name, versions in rows]

    def get_algorithm_versions(self) -> list[tuple[int, dict[str, str]]]:
        """Return each algorithm with each set of library versions that ran it.

        It is empty if all workers had the same versions, which saves a scan of the runs.
        """
        if self._query_value("SELECT count(DISTINCT versions) FROM workers") < 2:
            return []
        rows = self._connection.execute(
            "SELECT DISTINCT algorithm, versions "
            "FROM (SELECT DISTINCT algorithm, worker FROM runs) JOIN workers ON id = worker"
        )
        return [(algorithm, decode(versions)) for algorithm, versions in rows]

    def get_library_versions(self) -> list[tuple[str, str]]:
        """Return each distinct pair of a library and a version that made a stored run."""
        return self._connection.execute(
            "SELECT DISTINCT key, value FROM workers w, json_each(versions) "
            "WHERE EXISTS (SELECT 1 FROM runs WHERE worker = w.id) ORDER BY key, value"
        ).fetchall()

    def _query_value(self, query: str, *parameters: object) -> Any:
        """Return the first column of the first row, or None if there is no row."""
        row = self._connection.execute(query, parameters).fetchone()
        return row and row[0]

    def _query_problems(self, clause: str, *parameters: object) -> list[ProblemRecord]:
        rows = self._connection.execute(
            "SELECT p.id, d.id, hash, name, target_index, target, is_datasetoid, row_count, "
            "attribute_count, fold_count FROM problems p JOIN datasets d ON d.id = p.dataset "
            + clause,
            parameters,
        )
        return list(map(ProblemRecord._make, rows))

    def _query_datasets(self, clause: str, *parameters: object) -> list[DatasetRecord]:
        query = f"SELECT id, hash, name, family_keys FROM datasets {clause}"
        return [
            DatasetRecord(dataset_id, content_hash, name, decode(family_keys))
            for dataset_id, content_hash, name, family_keys in self._connection.execute(
                query, parameters
            )
        ]


def format_metric_column(score_name: str, table_prefix: str = "") -> str:
    """Return the SQL expression for one of `CampaignSettings.score_names`, all identifiers."""
    if score_name in BUILTIN_SCORES:
        return table_prefix + score_name
    return f"json_extract({table_prefix}custom_metrics, '$.{score_name}')"
