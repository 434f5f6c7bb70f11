"""Measure how many runs of a wide portfolio the scheduler stores per second of its own CPU time.

The real `collect` runs against an executor that answers at once, with stored predictions.
"""

import argparse
import resource
import tempfile
import time
from collections import deque
from pathlib import Path
from unittest.mock import patch

import metaloom.api as ml
import numpy as np
from metaloom.common.messaging.jobs import DescribeJob
from metaloom.common.messaging.results import (
    DescribeResult,
    JobFinished,
    ResultMessage,
    RunResult,
    WorkerInfo,
)
from metaloom.common.messaging.status import JobOutcome, RunStatus
from metaloom.common.metrics import TUNED_METRICS
from metaloom.common.predictions import Predictions, encode_predictions, round_predictions
from metaloom.scheduler.executors.base import Executor

from formatting import print_row
from measurement import MAX_RSS_UNIT_BYTES
from synthetic_tables import generate_table

FOLD_COUNT, TEST_ROW_COUNT, SLOT_COUNT, RUN_SECONDS = 5, 100, 64, 0.05


def create_payload(fold):
    rng = np.random.default_rng(fold)
    rows, actual = np.arange(TEST_ROW_COUNT) * FOLD_COUNT + fold, np.arange(TEST_ROW_COUNT) % 2
    scores = rng.dirichlet([1, 1], TEST_ROW_COUNT)
    run = Predictions(rows, rows * 0 + fold, actual, scores.argmax(axis=1), scores, "probability")
    return encode_predictions(round_predictions(run))


class InstantExecutor(Executor):
    """Finishes all submitted jobs in the next poll. An algorithm's accuracy depends on its name."""

    blocked_reason = None

    def __init__(self, *_):
        self._worker, self._jobs = WorkerInfo("simulated@host", SLOT_COUNT, {}, 1.0), deque()
        self._payloads = list(map(create_payload, range(FOLD_COUNT)))

    def recover_jobs(self):
        return []

    def get_workers(self):
        return [self._worker]

    def get_worker_errors(self):
        return {}

    def submit(self, job):
        self._jobs.append(job)

    def poll(self, timeout):
        jobs = [self._jobs.popleft() for _ in range(len(self._jobs))]
        return [
            ResultMessage(job.id, self._worker, result)
            for job in jobs
            for result in (*self._iter_results(job), JobFinished(JobOutcome.DONE))
        ]

    def _iter_results(self, job):
        if isinstance(job, DescribeJob):
            for index in job.target_indices:
                yield DescribeResult(job.dataset_hash, index, {"class_entropy": 1.0}, {}, 0.0)
            return
        for name, fold in job.runs:
            hit_count = 30 + sum(name.encode()) % 20
            confusion = [[hit_count, 50 - hit_count], [50 - hit_count, hit_count]]
            key = job.dataset_hash, job.target_index, name, fold
            run = RunResult(*key, RunStatus.OK, RUN_SECONDS, RUN_SECONDS, 0.01, confusion, 0.8)
            run.predictions = self._payloads[fold] if job.return_predictions else None
            if job.tune_decision_rule and fold == job.runs[-1][1]:
                tuned = dict.fromkeys(TUNED_METRICS, confusion)
                run.tuned_statistics = dict.fromkeys(range(fold + 1), tuned)
            yield run


def measure_collect(configuration_count, problem_count, **options):
    """Return the number of stored runs, and the CPU seconds of storing them."""
    tree = ml.Algorithm(
        "sklearn.tree.DecisionTreeClassifier",
        space={"ccp_alpha": {"uniform": [0, 1]}},
        samples=configuration_count,
    )
    table = generate_table(FOLD_COUNT * TEST_ROW_COUNT + problem_count, 3, 0)
    table["class"] = table["class"] == "high"
    data = {f"d{index}": table[index:] for index in range(problem_count)}
    with (
        tempfile.TemporaryDirectory() as directory,
        patch("metaloom.api._collect.create_executor_factory", lambda *_: InstantExecutor),
    ):
        arguments = {"campaign": Path(directory), "progress": False, "strategy": "random"}
        ml.collect(data, portfolio={"tree": tree}, folds=FOLD_COUNT, max_labels=0, **arguments)
        start_seconds = time.process_time()
        status = ml.collect(**arguments, **options)
        return status.runs, time.process_time() - start_seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--configurations", type=int, default=1000)
    parser.add_argument("--problems", type=int, default=20)
    arguments = parser.parse_args()
    print_row("Options", "Runs", "Runs per CPU second", "Peak, MB")
    for options in ({}, {"drop_losers": True}):
        run_count, seconds = measure_collect(
            arguments.configurations, arguments.problems, **options
        )
        peak_megabytes = (
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAX_RSS_UNIT_BYTES >> 20
        )
        print_row(options or "default", run_count, f"{run_count / seconds:.0f}", peak_megabytes)


if __name__ == "__main__":
    main()
