"""Named updates of a campaign's database."""

import threading
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from ...common.config.campaign_settings import CampaignSettings
from ...common.data.inspection import Inspection
from ...common.messaging.results import DescribeResult, RunResult, WorkerInfo
from ...common.metrics import BUILTIN_SCORES, orient_score
from ...common.score_statistics import encode_confusion
from ..metadata.aggregation import PooledScore
from .lock_waiting import LockWaitingConnection
from .reader import CampaignReader
from .records import DatasetRecord, NewProblem, WorkerRecord
from .schema import IS_FAILED, Attribute


class CampaignWriter(CampaignReader):
    """Write access to a locked campaign. Get one from `open_writer`.

    No update is saved until `commit`.
    """

    directory: Path
    _connection: LockWaitingConnection

    def __init__(self, connection: LockWaitingConnection, directory: Path) -> None:
        super().__init__(connection, directory)
        self._workers: dict[tuple[str, str], WorkerRecord] = {}

    def commit(self) -> None:
        self._connection.commit()

    def stop_waiting_on(self, stop_requested: threading.Event) -> None:
        """Make a long wait for a database lock raise KeyboardInterrupt once the event is set."""
        self._connection.stop_requested = stop_requested

    # Attributes

    def save_settings(self, settings: CampaignSettings) -> None:
        self.set_attribute(Attribute.SETTINGS, settings)
        self.settings = settings

    def set_attribute(self, name: Attribute, value: object) -> None:
        self._connection.execute("REPLACE INTO attributes VALUES (?, ?)", [name, _to_json(value)])

    def increment_attribute(self, name: Attribute, amount: float) -> None:
        self.set_attribute(name, (self.get_attribute(name, float) or 0) + amount)

    # Datasets and problems

    def add_dataset(
        self,
        content_hash: str,
        name: str,
        family_keys: Collection[str],
        inspection: Inspection | msgspec.Raw | None,
    ) -> int:
        """Insert a dataset whose hash and name are both new, and return its id."""
        values = content_hash, name, _to_json(sorted(family_keys)), _to_json(inspection)
        insert = "INSERT INTO datasets VALUES (NULL, ?, ?, ?, ?) RETURNING id"
        return int(self._query_value(insert, *values))

    def add_family_keys(self, dataset: DatasetRecord, family_keys: Iterable[str]) -> None:
        all_keys = _to_json(sorted({*dataset.family_keys, *family_keys}))
        update = "UPDATE datasets SET family_keys = ? WHERE id = ?"
        self._connection.execute(update, [all_keys, dataset.id])

    def add_problem(self, dataset_id: int, problem: NewProblem) -> int:
        """Insert a problem that the dataset does not have yet, and return its id."""
        insert = (
            "INSERT INTO problems VALUES "
            "((SELECT coalesce(max(id) + 1, 0) FROM problems), ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id"
        )
        values = dataset_id, *problem[:-1], _to_json(problem.class_counts)
        return int(self._query_value(insert, *values))

    def add_description(self, problem: int, result: DescribeResult) -> None:
        values = problem, _to_json(result.features), _to_json(result.undefined), result.cpu_seconds
        self._connection.execute("INSERT INTO descriptions VALUES (?, ?, ?, ?)", values)

    # Choices and results

    def add_choice(self, problem: int, fold_count: int, strategy: str) -> None:
        insert = "INSERT INTO choices VALUES (NULL, ?, ?, ?, 0)"
        self._connection.execute(insert, [problem, fold_count, strategy])

    def add_run(self, problem: int, algorithm: int, run: RunResult, worker_id: int | None) -> None:
        """Insert a run, and stage its predictions in the same transaction."""
        self._connection.execute(
            f"INSERT INTO runs VALUES ({'?, ' * 15}NULL, ?, ?, ?, ?)",
            [
                *(problem, algorithm, run.fold, run.status),
                *(run.cpu_seconds, run.wall_seconds, run.fit_seconds, run.auc),
                None if run.score_statistics is None else _to_json(run.score_statistics),
                _to_json(run.custom_metrics) if run.custom_metrics else None,
                *(run.message, worker_id, time.time()),
                self.register_failure_cause(run.traceback or "", run.warnings),
                *(run.log_loss, run.predict_seconds, run.peak_memory_bytes),
                *(run.predictions is not None, run.best_iteration),
            ],
        )
        if run.predictions is not None:
            self.stage_predictions(problem, algorithm, run.fold, run.predictions)

    def stage_predictions(self, problem: int, algorithm: int, fold: int, content: bytes) -> None:
        insert = "REPLACE INTO staged_predictions VALUES (?, ?, ?, ?)"
        self._connection.execute(insert, [problem, algorithm, fold, content])

    def save_tuned_statistics(
        self, problem: int, algorithm: int, fold: int, confusions: Mapping[str, Any]
    ) -> None:
        """Store, for each metric, a run's confusion matrix under the rule tuned for it."""
        text = _to_json({name: encode_confusion(matrix) for name, matrix in confusions.items()})
        self._connection.execute(
            "UPDATE runs SET tuned_statistics = ? WHERE (problem, algorithm, fold) = (?, ?, ?)",
            [text, problem, algorithm, fold],
        )

    def register_failure_cause(self, traceback: str, warnings: list[str]) -> int | None:
        """Return the id of a cause, which is inserted if it is new, or None if it is empty."""
        if not traceback and not warnings:
            return None
        key = traceback, _to_json(warnings)
        self._connection.execute("INSERT OR IGNORE INTO failure_causes VALUES (NULL, ?, ?)", key)
        query = "SELECT id FROM failure_causes WHERE traceback = ? AND warnings = ?"
        return int(self._query_value(query, *key))

    def replace_dropped_runs(self, problem: int, runs: Iterable[tuple[int, int]]) -> None:
        """Mark `runs`, pairs of an algorithm and a fold, as the problem's only dropped runs."""
        delete = "DELETE FROM runs WHERE problem = ? AND status = 'dropped'"
        self._connection.execute(delete, [problem])
        self._connection.executemany(
            "INSERT INTO runs (problem, algorithm, fold, status, cpu_seconds, wall_seconds, "
            "stored_at) VALUES (?, ?, ?, 'dropped', 0, 0, ?)",
            [(problem, algorithm, fold, time.time()) for algorithm, fold in runs],
        )

    def save_label(self, problem: int, scores: Mapping[int, PooledScore]) -> None:
        """Replace a problem's scores, given by algorithm, and mark its choices as done."""
        self._connection.execute("DELETE FROM scores WHERE problem = ?", [problem])
        self._connection.executemany(
            "INSERT INTO scores (problem, algorithm, status, fold_count, cpu_seconds, fit_seconds, "
            f"predict_seconds, custom_metrics, {', '.join(BUILTIN_SCORES)}) "
            f"VALUES (?{', ?' * (7 + len(BUILTIN_SCORES))})",
            [(problem, algorithm, *_to_score_row(score)) for algorithm, score in scores.items()],
        )
        self._connection.execute("UPDATE choices SET is_done = 1 WHERE problem = ?", [problem])

    def add_imported_label(self, problem: int, scores: Mapping[int, PooledScore]) -> None:
        """Store scores that have no fold results, as one fold without score statistics."""
        self.add_choice(problem, 1, "import")
        self.save_label(problem, scores)
        self._connection.execute(
            "INSERT INTO runs (problem, algorithm, fold, status, cpu_seconds, wall_seconds, "
            "stored_at) SELECT problem, algorithm, 0, status, cpu_seconds, cpu_seconds, 0 "
            "FROM scores WHERE problem = ?",
            [problem],
        )

    # Reopening labels. The scheduler then runs whichever of their runs are missing.

    def delete_failed_runs(self) -> None:
        """Delete failed and skipped runs, and reopen their labels. Their CPU time stays spent."""
        deleted = self._connection.execute(
            f"DELETE FROM runs WHERE {IS_FAILED} OR status = 'skipped' "
            "RETURNING problem, cpu_seconds"
        ).fetchall()
        self.increment_attribute(Attribute.WASTED_SECONDS, sum(seconds for _, seconds in deleted))
        self.reopen_labels({problem for problem, _ in deleted})

    def reopen_incomplete_labels(self) -> None:
        """Reopen the labels that lack the runs of some algorithm, if their data is stored."""
        rows = self._connection.execute(
            "SELECT problem FROM choices c GROUP BY problem "
            "HAVING ? * max(fold_count) > (SELECT count(*) FROM runs WHERE problem = c.problem)",
            [len(self.settings.portfolio.algorithms)],
        )
        self._reopen_labels_with_data([problem for (problem,) in rows])

    def reopen_dropped_labels(self) -> int:
        """Reopen the labels with estimated scores, if their data is stored. Returns their count."""
        return self._reopen_labels_with_data(self.get_raced_problems())

    def _reopen_labels_with_data(self, candidates: Iterable[int]) -> int:
        has_data = self.get_data_availability()
        problems = [problem for problem in candidates if has_data[problem]]
        self.reopen_labels(problems)
        return len(problems)

    def reopen_labels(self, problems: Iterable[int]) -> None:
        """Make the latest choice of each problem pending again."""
        self._connection.executemany(
            "UPDATE choices SET is_done = 0 "
            "WHERE id = (SELECT max(id) FROM choices WHERE problem = ?)",
            [[problem] for problem in problems],
        )

    # Workers

    def register_worker(self, worker: WorkerInfo) -> WorkerRecord:
        """Return the worker's record, which is inserted if its name or versions are new."""
        key = worker.name, _to_json(worker.versions)
        if key not in self._workers:
            self._connection.execute(
                "INSERT OR IGNORE INTO workers VALUES (NULL, ?, ?, ?, ?)",
                [*key, worker.calibration_seconds, self._compute_speed(worker)],
            )
            query = "SELECT id, speed FROM workers WHERE name = ? AND versions = ?"
            self._workers[key] = WorkerRecord(*self._connection.execute(query, key).fetchone())
        return self._workers[key]

    def _compute_speed(self, worker: WorkerInfo) -> float:
        """Return the speed relative to the campaign's first machine.

        A host keeps its first speed, because a second calibration would only add noise.
        """
        calibrated = self._connection.execute(
            "SELECT name, calibration_seconds, speed FROM workers "
            "WHERE calibration_seconds ORDER BY id"
        ).fetchall()
        host = worker.name.rpartition("@")[2]
        for name, _, speed in calibrated:
            if name.rpartition("@")[2] == host:
                return float(speed)
        if calibrated and worker.calibration_seconds:
            return float(calibrated[0][1] / worker.calibration_seconds)
        return 1.0


def _to_score_row(pooled: PooledScore) -> tuple[object, ...]:
    custom_scores = {
        name: score for name, score in pooled.scores.items() if name not in BUILTIN_SCORES
    }
    return (
        *(pooled.status, pooled.fold_count, pooled.cpu_seconds, pooled.fit_seconds),
        pooled.predict_seconds,
        _to_json(custom_scores) if custom_scores else None,
        *(orient_score(name, pooled.scores.get(name)) for name in BUILTIN_SCORES),
    )


def _to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
