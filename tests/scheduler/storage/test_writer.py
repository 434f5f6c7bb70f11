"""Updates that compute something on the way into the database."""

import metaloom.api as ml
from metaloom.common.messaging.results import RunResult, WorkerInfo
from metaloom.common.messaging.status import RunStatus
from metaloom.scheduler.metadata.aggregation import pool_problem_results
from metaloom.scheduler.storage.connection import open_writer

from synthetic_campaigns import create_synthetic_campaign


def test_register_worker_scales_pooled_seconds_to_first_machine(campaign):
    workers = [("a@fast", 1, 2), ("b@slow", 3, 6), ("c@fast", 1.2, 2)]
    with open_writer(
        create_synthetic_campaign(campaign, family_count=1, labeled_fraction=0), None
    ) as writer:
        for algorithm, (name, calibration_seconds, cpu_seconds) in enumerate(workers):
            worker = writer.register_worker(WorkerInfo(name, 1, {}, calibration_seconds))
            run = RunResult("", 0, "", 0, RunStatus.OK, cpu_seconds, 0, 1, [[1, 0], [0, 1]])
            writer.add_run(0, algorithm, run, worker.id)
        writer.save_label(0, pool_problem_results(writer.get_fold_results(0), "classification"))
        writer.commit()
    assert ml.table("runs", campaign)["cpu_seconds"].tolist() == [2, 6, 2]
    assert ml.table("scores", campaign)["cpu_seconds"].tolist() == [2, 2, 2]
