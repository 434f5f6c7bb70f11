"""Copy rows from one campaign's database to another's, translating their ids."""

import msgspec

from ...common.messaging.results import WorkerInfo
from ...common.messaging.status import NOT_RUN_STATUSES, RunStatus
from ...common.predictions import encode_predictions
from .predictions import RunPredictions
from .reader import CampaignReader
from .records import DatasetRecord, NewProblem
from .writer import CampaignWriter

_RUN_COLUMNS = (
    "cpu_seconds, wall_seconds, fit_seconds, auc, score_statistics, custom_metrics, message, "
    "stored_at, log_loss, tuned_statistics, predict_seconds, peak_memory_bytes, best_iteration"
)


class CampaignCopier:
    """Copies from `source` to `destination`, whose portfolio must contain the source's.

    Where both campaigns have a row, the destination's is kept.
    """

    def __init__(self, source: CampaignReader, destination: CampaignWriter) -> None:
        self._source, self._destination = source._connection, destination._connection
        self._reader, self._writer = source, destination
        names = list(destination.settings.portfolio.algorithms)
        self._algorithm_indices = list(map(names.index, source.settings.portfolio.algorithms))
        workers = self._source.execute(
            "SELECT id, name, versions, calibration_seconds FROM workers"
        )
        self._worker_ids = {
            source_id: destination.register_worker(
                WorkerInfo(name, 0, msgspec.json.decode(versions), calibration_seconds)
            ).id
            for source_id, name, versions, calibration_seconds in workers
        }
        causes = self._source.execute("SELECT id, traceback, warnings FROM failure_causes")
        self._cause_ids = {
            source_id: destination.register_failure_cause(traceback, msgspec.json.decode(warnings))
            for source_id, traceback, warnings in causes
        }

    def copy_dataset(self, dataset: DatasetRecord, name: str) -> int:
        """Copy a source dataset under `name` unless its hash is known, and return its new id."""
        if existing := self._writer.find_dataset_by_hash(dataset.content_hash):
            self._writer.add_family_keys(existing, dataset.family_keys)
            return existing.id
        query = "SELECT inspection FROM datasets WHERE id = ?"
        inspection = msgspec.Raw(self._source.execute(query, [dataset.id]).fetchone()[0])
        return self._writer.add_dataset(dataset.content_hash, name, dataset.family_keys, inspection)

    def copy_problems(self, source_dataset_id: int, dataset_id: int) -> dict[int, int]:
        """Copy a dataset's problems and descriptions, and map their source ids to their new ids."""
        rows = self._source.execute(
            "SELECT id, target_index, target, is_datasetoid, row_count, attribute_count, "
            "fold_count, class_counts FROM problems WHERE dataset = ? ORDER BY id",
            [source_dataset_id],
        )
        problem_ids = {}
        for source_problem, *fields, class_counts in rows:
            new_problem = NewProblem._make([*fields, msgspec.json.decode(class_counts)])
            problem = self._writer.find_problem_id(dataset_id, new_problem.target_index)
            if problem is None:
                problem = self._writer.add_problem(dataset_id, new_problem)
            self._copy_description(source_problem, problem)
            problem_ids[source_problem] = problem
        return problem_ids

    def copy_runs(self, source_problem: int, problem: int, fold_count: int) -> None:
        """Copy the runs on a problem's first folds. A successful run replaces a dropped one."""
        query = "SELECT algorithm, fold, status FROM runs WHERE problem = ?"
        existing_runs = self._destination.execute(query, [problem]).fetchall()
        existing_algorithms = {algorithm for algorithm, _, _ in existing_runs}
        rows = self._source.execute(
            f"SELECT algorithm, fold, status, worker, failure_cause, {_RUN_COLUMNS} FROM runs "
            "WHERE problem = ? AND fold < ?",
            [source_problem, fold_count],
        )
        runs, successful_keys = [], []
        for source_algorithm, fold, status, source_worker, source_cause, *values in rows:
            algorithm = self._algorithm_indices[source_algorithm]
            # A skipped or dropped fold is valid only beside the runs that caused it.
            if status in NOT_RUN_STATUSES and algorithm in existing_algorithms:
                continue
            key = problem, algorithm, fold
            worker_id = self._worker_ids.get(source_worker)
            runs.append((*key, status, worker_id, self._cause_ids.get(source_cause), *values))
            if status == RunStatus.OK:
                successful_keys.append(key)
        self._destination.executemany(
            "DELETE FROM runs WHERE (problem, algorithm, fold, status) = (?, ?, ?, 'dropped')",
            successful_keys,
        )
        self._destination.executemany(
            f"INSERT OR IGNORE INTO runs (problem, algorithm, fold, status, worker, failure_cause, "
            f"{_RUN_COLUMNS}) VALUES (?{', ?' * 18})",
            runs,
        )
        kept_keys = {(problem, *run[:2]) for run in existing_runs if run[2] != RunStatus.DROPPED}
        new_keys = set(successful_keys) - kept_keys
        with RunPredictions(self._reader, source_problem) as stored:
            for source_algorithm, folds in stored.folds.items():
                algorithm = self._algorithm_indices[source_algorithm]
                for fold in folds:
                    if (problem, algorithm, fold) in new_keys:
                        run = stored.read_rounded_run(source_algorithm, fold)
                        self._stage_predictions(
                            (problem, algorithm, fold),
                            encode_predictions(run),
                            keep_tuning=algorithm not in existing_algorithms,
                        )

    def _stage_predictions(
        self, key: tuple[int, int, int], content: bytes, *, keep_tuning: bool
    ) -> None:
        """Give a copied run its predictions. Beside other folds, its rule must be fitted again."""
        self._destination.execute(
            "UPDATE runs SET has_predictions = 1, "
            "tuned_statistics = iif(?, tuned_statistics, NULL) "
            "WHERE (problem, algorithm, fold) = (?, ?, ?)",
            [keep_tuning, *key],
        )
        self._writer.stage_predictions(*key, content)

    def _copy_description(self, source_problem: int, problem: int) -> None:
        query = "SELECT ?, features, undefined, cpu_seconds FROM descriptions WHERE problem = ?"
        self._destination.executemany(
            "INSERT OR IGNORE INTO descriptions VALUES (?, ?, ?, ?)",
            self._source.execute(query, [problem, source_problem]),
        )
