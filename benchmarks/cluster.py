"""Measure slot utilization, job throughput and traffic: python benchmarks/cluster.py [PART...]

Starts its own Redis and workers on loopback. For throughput, sleeping threads simulate 256 slots.
"""

import argparse
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import metaloom.api as ml
import numpy as np
import redis
from celery import Celery
from metaloom.common.messaging.jobs import DescribeJob
from metaloom.common.messaging.results import DescribeResult, JobFinished, RunResult
from metaloom.common.messaging.status import JobOutcome, RunStatus
from metaloom.scheduler.storage.connection import open_reader
lazy from metaloom.worker.service import job_consumer

from formatting import print_row
from measurement import METALOOM_EXECUTABLE, measure_seconds
from synthetic_tables import generate_table

SIMULATED_SLOT_COUNT = 256
SIMULATED_JOB_SECONDS = 0.05
THROUGHPUT_DATASET_COUNT = 50
# Each dataset has 20 problems, and a problem has one job for each of 10 algorithms.
THROUGHPUT_JOB_COUNT = THROUGHPUT_DATASET_COUNT * 20 * 10
UTILIZATION_DATASET_COUNT = 4
UTILIZATION_SLOT_COUNT = 2
TRAFFIC_ROW_COUNT = 2_500_000
WORKER_READY_TEXT = "is ready"


@contextmanager
def start_process(*command, ready_text):
    """Start `command`, wait until it prints `ready_text`, and kill it when the block ends."""
    with (
        tempfile.NamedTemporaryFile() as log_file,
        subprocess.Popen(
            list(map(str, command)), stdout=log_file, stderr=log_file, cwd=Path(__file__).parent
        ) as process,
    ):
        try:
            while ready_text not in (output := Path(log_file.name).read_text()):
                assert process.poll() is None, f"{command} exited before it was ready: {output}"
                time.sleep(0.1)
            yield
        finally:
            process.kill()


@contextmanager
def start_redis():
    """Start a Redis server on a free loopback port, and yield its URL."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = "--port", port, "--bind", "127.0.0.1", "--save", ""
    with start_process("redis-server", *options, ready_text="Ready"):
        yield f"redis://127.0.0.1:{port}"


def start_worker(broker_url, slot_count, cache_directory):
    options = "--broker", broker_url, "--concurrency", slot_count, "--cache", cache_directory
    return start_process(METALOOM_EXECUTABLE, "worker", *options, ready_text=WORKER_READY_TEXT)


def start_simulated_worker(kind, broker_url, cache_directory):
    """Call `run_simulated_worker` in a child process."""
    command = sys.executable, __file__, "--serve", kind, broker_url, cache_directory
    return start_process(*command, ready_text=WORKER_READY_TEXT)


class SleepingSupervisor:
    """Replaces `ProcessSupervisor`: it sleeps and returns random results, with no child process."""

    def __init__(self, allowed_packages, slot_count):
        pass

    def run_job(self, job, dataset_path, cancelled):
        if isinstance(job, DescribeJob):
            for target_index in job.target_indices:
                features = {f"f{i}": x for i, x in enumerate(np.random.random(50).tolist())}
                yield DescribeResult(job.dataset_hash, target_index, features, {}, 0)
        else:
            simulate_job()
            for algorithm, fold in job.runs:
                yield RunResult(
                    job.dataset_hash,
                    job.target_index,
                    algorithm,
                    fold,
                    RunStatus.OK,
                    cpu_seconds=SIMULATED_JOB_SECONDS,
                    wall_seconds=SIMULATED_JOB_SECONDS,
                    fit_seconds=SIMULATED_JOB_SECONDS,
                    score_statistics=[[np.random.randint(1, 9), 1], [1, 5]],
                )
        yield JobFinished(JobOutcome.DONE)

    def close(self):
        pass


def simulate_job():
    time.sleep(SIMULATED_JOB_SECONDS)


def create_bare_celery_app(broker_url):
    app = Celery(broker=broker_url, backend=broker_url)
    app.task(simulate_job, name="simulate_job")
    return app


def run_simulated_worker(kind, broker_url, cache_directory):
    """Run a worker whose jobs only sleep. `kind` is "metaloom" or "celery"."""
    if kind == "metaloom":
        job_consumer.ProcessSupervisor = SleepingSupervisor
        print(WORKER_READY_TEXT, flush=True)
        ml.worker(broker_url, concurrency=SIMULATED_SLOT_COUNT, cache=cache_directory)
    else:
        print(WORKER_READY_TEXT, flush=True)
        create_bare_celery_app(broker_url).worker_main(
            [
                "worker",
                "--pool=threads",
                f"--concurrency={SIMULATED_SLOT_COUNT}",
                "--without-mingle",
                "--without-gossip",
                "--prefetch-multiplier=0",
            ]
        )


def run_celery_tasks(app):
    """Send every task at once, then collect the results."""
    for result in [app.send_task("simulate_job") for _ in range(THROUGHPUT_JOB_COUNT)]:
        result.get()


def benchmark_throughput(directory):
    """Compare the jobs per second with those of bare Celery, which prefetches without limit."""
    data = {f"d{i}": generate_table(60, 1, 19, seed=i) for i in range(THROUGHPUT_DATASET_COUNT)}
    with start_redis() as url, start_simulated_worker("metaloom", url, directory / "cache"):
        options = {"campaign": directory / "campaign", "broker": url, "progress": False}
        # The simulated runs have no predictions, which the tuned rule needs.
        ml.collect(data, folds=2, max_labels=0, decision_rule="predict", **options)
        metaloom_rate = THROUGHPUT_JOB_COUNT / measure_seconds(ml.collect, **options)
    with start_redis() as url, start_simulated_worker("celery", url, directory / "cache"):
        app = create_bare_celery_app(url)
        app.send_task("simulate_job").get(timeout=30)
        celery_rate = THROUGHPUT_JOB_COUNT / measure_seconds(run_celery_tasks, app)
    print_row(
        f"jobs per second with {SIMULATED_SLOT_COUNT} slots",
        f"{metaloom_rate:.0f}",
        f"bare Celery {celery_rate:.0f}",
        f"{metaloom_rate / celery_rate:.0%}",
    )


def benchmark_utilization(directory):
    """Measure slot utilization, from the first run's start to the last one's end.

    Also compare the wall time of the whole `collect` call, locally and on Celery.
    """
    data = {f"d{i}": generate_table(500, 10, 4, seed=i) for i in range(UTILIZATION_DATASET_COUNT)}
    forest = "sklearn.ensemble.RandomForestClassifier"
    portfolio = {f"forest-{n}": ml.Algorithm(forest, {"n_estimators": n}) for n in (100, 110, 120)}
    collect_seconds = {}
    with start_redis() as url, start_worker(url, UTILIZATION_SLOT_COUNT, directory / "cache"):
        for executor, broker in {"local": "", "Celery": url}.items():
            collect_seconds[executor] = measure_seconds(
                ml.collect,
                data,
                campaign=directory / executor,
                portfolio=portfolio,
                broker=broker,
                workers=UTILIZATION_SLOT_COUNT,
                progress=False,
            )
            with open_reader(directory / executor) as reader:
                runs = reader.read_run_timings()
            end_times, run_seconds = runs["stored_at"], runs["wall_seconds"]
            elapsed_seconds = end_times.max() - (end_times - run_seconds).min()
            job_count = runs.groupby(["problem", "algorithm"]).ngroups
            print_row(
                f"slot utilization, {executor}",
                f"{run_seconds.sum() / elapsed_seconds / UTILIZATION_SLOT_COUNT:.1%}",
                f"jobs of {run_seconds.sum() / job_count:.1f} s",
                f"{collect_seconds[executor]:.1f} s",
            )
    time_ratio = collect_seconds["Celery"] / collect_seconds["local"]
    print_row("Celery's time over the local executor's", f"{time_ratio:.2f}")


def benchmark_traffic(directory):
    """Count the copies of a dataset that Redis sends to two machines with two workers each.

    Workers that share a cache directory simulate one machine.
    """
    frame = generate_table(TRAFFIC_ROW_COUNT, 49, 0)
    portfolio = {
        f"dummy-{i}": ml.Algorithm("sklearn.dummy.DummyClassifier", preprocessing="none")
        for i in range(4)
    }
    campaign = directory / "campaign"
    with start_redis() as url, ExitStack() as workers:
        for machine in "aabb":
            workers.enter_context(start_worker(url, 1, directory / machine))
        status = ml.collect(
            frame, campaign=campaign, portfolio=portfolio, folds=2, broker=url, progress=False
        )
        sent_bytes = redis.Redis.from_url(url).info("stats")["total_net_output_bytes"]
    [dataset_path] = (campaign / "datasets").iterdir()
    print_row(
        "copies sent to two machines",
        f"{sent_bytes / dataset_path.stat().st_size:.2f}",
        f"{frame.memory_usage().sum() / 1e9:.2f} GB in memory",
        f"{status.runs} runs on {len(status.workers)} workers",
    )


PARTS = {"busy": benchmark_utilization, "rate": benchmark_throughput, "traffic": benchmark_traffic}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS)
    parser.add_argument("--serve", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        run_simulated_worker(*arguments.serve)
        return
    for part in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory() as directory:
            PARTS[part](Path(directory))


if __name__ == "__main__":
    main()
