"""Measure one scheduler that supplies 10,000 slots: python benchmarks/scale.py

Starts its own Redis on loopback, and runs the real `collect` in its own process, with the default
strategy and portfolio. The workers are simulated in this process. They speak the real protocol,
but wait instead of fitting.
"""

import argparse
import base64
import heapq
import itertools
import json
import math
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import psutil
import redis
from metaloom.common.config.portfolio import load_portfolio
from metaloom.common.messaging.heartbeat import (
    HEARTBEAT_INTERVAL_SECONDS,
    HEARTBEAT_TTL_SECONDS,
    Heartbeat,
    RunningJob,
)
from metaloom.common.messaging.jobs import DescribeJob, Job
from metaloom.common.messaging.redis_keys import RESULT_FIELD, RedisKeys, get_shared_queue_name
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
from metaloom.common.versions import get_library_versions
from metaloom.scheduler.storage.connection import open_reader

METALOOM = Path(sys.executable).with_name("metaloom")
KEYS = RedisKeys("metaloom")
PROBLEMS_PER_DATASET = 20
META_FEATURE_COUNT = 50
TICK_SECONDS = 0.02
STARTUP_TIMEOUT_SECONDS = 600
SCHEDULER_SCRIPT = """
import sys
import metaloom.api as ml
try:
    ml.collect(sys.argv[1], campaign=sys.argv[2], broker=sys.argv[3])
except KeyboardInterrupt:
    pass
"""
decode_job = msgspec.json.Decoder(Job).decode


@dataclass
class SimulatedWorker:
    info: WorkerInfo
    jobs: dict = field(default_factory=dict)  # the title and start time, by job ID
    run_count: int = 0


class SimulatedCluster:
    """Workers that share one event loop and one connection.

    An evaluation job lasts `job_seconds`, give or take 20%, with its results evenly spaced. No run
    fails, so the scheduler uses only the shared queue.
    """

    def __init__(self, client, slot_count, worker_count, job_seconds):
        self._redis, self._job_seconds = client, job_seconds
        self._random = random.Random(0)
        self._sequence = itertools.count()
        self._events = []  # a heap of (time, sequence number, function, arguments)
        self._pipeline = client.pipeline(transaction=False)
        self._queue_name = get_shared_queue_name()
        self._idle_slots = []  # a worker occurs once for each of its idle slots
        for index in range(worker_count):
            size = len(range(index, slot_count, worker_count))
            info = WorkerInfo(f"worker@host-{index}", size, get_library_versions(), 0.003)
            worker = SimulatedWorker(info)
            self._idle_slots += [worker] * size
            offset = HEARTBEAT_INTERVAL_SECONDS * index / worker_count
            self._schedule(time.monotonic() + offset, self._publish_heartbeat, worker)
        self._random.shuffle(self._idle_slots)
        self.first_job_time = None  # of any job
        self.intervals = []  # the planned start and end of each evaluation job

    def run_tick(self):
        """Handle the events that are due, and start a job on each idle slot."""
        now = time.monotonic()
        while self._events and self._events[0][0] <= now:
            _, _, function, arguments = heapq.heappop(self._events)
            function(*arguments)
        self._pipeline.execute()
        if self._idle_slots:
            self._start_jobs()
        time.sleep(max(0, now + TICK_SECONDS - time.monotonic()))

    def compute_busy_seconds(self, start_time, end_time):
        """Sum the time that the slots spent evaluating between two times."""
        return float(np.diff(np.clip(self.intervals, start_time, end_time)).sum())

    def _schedule(self, due_time, function, *arguments):
        heapq.heappush(self._events, (due_time, next(self._sequence), function, arguments))

    def _start_jobs(self):
        queue_key = KEYS.get_queue_key(self._queue_name)
        messages = self._redis.rpop(queue_key, min(len(self._idle_slots), 1000)) or []
        tasks = [json.loads(base64.b64decode(json.loads(item)["body"]))[0] for item in messages]
        for campaign_id, job_id in tasks:
            self._pipeline.hget(KEYS.get_campaign_keys(campaign_id).jobs, job_id)
        for (campaign_id, _), payload in zip(tasks, self._pipeline.execute(), strict=True):
            if payload:  # or it was cancelled
                self._start_job(decode_job(payload), KEYS.get_campaign_keys(campaign_id).results)

    def _start_job(self, job, stream_key):
        worker, now = self._idle_slots.pop(), time.monotonic()
        worker.jobs[job.id] = job.title, now
        self.first_job_time = self.first_job_time or now
        if isinstance(job, DescribeJob):
            duration = 1
        else:
            duration = self._job_seconds * self._random.uniform(0.8, 1.2)
            self.intervals.append((now, now + duration))
        step_seconds = duration / len(job.step_keys)
        self._schedule(now + step_seconds, self._finish_step, worker, job, stream_key, 0, duration)

    def _finish_step(self, worker, job, stream_key, index, duration):
        step_count = len(job.step_keys)
        results = [self._create_result(job, index, duration / step_count)]
        worker.run_count += 1
        if index + 1 < step_count:
            due_time = worker.jobs[job.id][1] + duration * (index + 2) / step_count
            self._schedule(
                due_time, self._finish_step, worker, job, stream_key, index + 1, duration
            )
        else:
            results.append(JobFinished(JobOutcome.DONE))
            del worker.jobs[job.id]
            self._idle_slots.append(worker)
        for result in results:
            payload = msgspec.json.encode(ResultMessage(job.id, worker.info, result))
            self._pipeline.xadd(stream_key, {RESULT_FIELD: payload}, nomkstream=True)

    def _create_result(self, job, index, seconds):
        if isinstance(job, DescribeJob):
            features = {f"feature_{i}": self._random.random() for i in range(META_FEATURE_COUNT)}
            return DescribeResult(
                job.dataset_hash, job.target_indices[index], features, {}, seconds
            )
        correct_count = self._random.randint(1, 3)
        confusion, fold = [[correct_count, 3 - correct_count], [1, 2]], job.runs[index][1]
        tuned_folds = job.runs if job.tune_decision_rule and index + 1 == len(job.runs) else ()
        return RunResult(
            *(job.dataset_hash, job.target_index, *job.runs[index], RunStatus.OK),
            cpu_seconds=seconds,
            wall_seconds=seconds,
            fit_seconds=seconds,
            score_statistics=confusion,
            auc=self._random.random(),
            log_loss=self._random.random(),
            predictions=create_predictions(fold, self._random.randrange(20)),
            tuned_statistics={i: dict.fromkeys(TUNED_METRICS, confusion) for _, i in tuned_folds},
        )

    def _publish_heartbeat(self, worker):
        now, name = time.monotonic(), worker.info.name
        running_jobs = [RunningJob(title, now - start) for title, start in worker.jobs.values()]
        heartbeat = Heartbeat(
            worker.info,
            self._queue_name,
            list(worker.jobs),
            running_jobs,
            run_count=worker.run_count,
        )
        payload = msgspec.json.encode(heartbeat)
        self._pipeline.set(KEYS.get_heartbeat_key(name), payload, ex=HEARTBEAT_TTL_SECONDS)
        self._pipeline.sadd(KEYS.workers, name)
        self._schedule(now + HEARTBEAT_INTERVAL_SECONDS, self._publish_heartbeat, worker)


@cache
def create_predictions(fold, seed):
    """Return the encoded, random predictions of a fold's six test rows."""
    rows, scores = 6 * fold + np.arange(6), np.random.default_rng([fold, seed]).dirichlet([1, 1], 6)
    run = Predictions(rows, rows * 0 + fold, rows % 2, scores.argmax(axis=1), scores, "probability")
    return encode_predictions(round_predictions(run))


@contextmanager
def start_process(*command, **options):
    process = subprocess.Popen(list(map(str, command)), **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def start_redis(directory):
    """Yield the URL of a new Redis server on loopback."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = "redis-server", "--port", port, "--bind", "127.0.0.1", "--save", ""
    with start_process(*command, cwd=directory, stdout=subprocess.PIPE, text=True) as server:
        if not any("Ready to accept connections" in line for line in server.stdout):
            sys.exit("redis-server did not start")
        yield f"redis://127.0.0.1:{port}"


def write_datasets(directory, dataset_count):
    """Write small tables of two-level columns, each of which is the target of one problem."""
    directory.mkdir()
    rng = np.random.default_rng(0)
    columns = [f"c{index}" for index in range(1, PROBLEMS_PER_DATASET)] + ["class"]
    for index in range(dataset_count):
        values = rng.choice(["a", "b"], (60, PROBLEMS_PER_DATASET))
        pd.DataFrame(values, columns=columns, dtype="category").to_parquet(
            directory / f"d{index}.parquet"
        )


def measure_status(url):
    """Print the wall time of `metaloom status --broker`."""
    start_time = time.monotonic()
    command = [METALOOM, "status", "--broker", url, "--json"]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120)
    if process.returncode:
        print_row("status --broker", f"FAILED: {process.stderr.strip().splitlines()[-1:]}", "2 s")
    else:
        print_row("status --broker", f"{time.monotonic() - start_time:.2f} s", "2 s")


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def run_benchmark(options, directory):
    warmup_seconds = options.warmup * options.job_seconds
    total_seconds = warmup_seconds + options.window * options.job_seconds
    # Enough jobs for the whole run, the queue and a reserve.
    job_count = options.slots * (options.warmup + options.window + 4)
    jobs_per_dataset = PROBLEMS_PER_DATASET * len(load_portfolio("default").algorithms)
    dataset_count = math.ceil(job_count / jobs_per_dataset)
    write_datasets(directory / "data", dataset_count)
    print(
        f"{options.slots:,} slots on {options.workers} workers, jobs of {options.job_seconds:g} s, "
        f"{dataset_count * PROBLEMS_PER_DATASET:,} problems, {os.process_cpu_count()} cores"
    )
    print_row("Measure", "Result", "Target")
    print_row("---", "---", "---")
    campaign = directory / "campaign"
    command = sys.executable, "-c", SCHEDULER_SCRIPT, directory / "data", campaign
    log_path = directory / "scheduler.log"
    with (
        start_redis(directory) as url,
        log_path.open("w") as log_file,
        start_process(*command, url, stderr=log_file) as scheduler,
    ):
        cluster = SimulatedCluster(
            redis.Redis.from_url(url), options.slots, options.workers, options.job_seconds
        )
        process, peak_rss_bytes = psutil.Process(scheduler.pid), 0

        def simulate_until(condition):
            nonlocal peak_rss_bytes
            while not condition():
                if scheduler.poll() is not None:
                    sys.exit(f"the scheduler exited early:\n{log_path.read_text()[-2000:]}")
                with suppress(psutil.Error):
                    peak_rss_bytes = max(peak_rss_bytes, process.memory_info().rss)
                cluster.run_tick()

        deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
        simulate_until(lambda: cluster.first_job_time or time.monotonic() > deadline)
        if (start_time := cluster.first_job_time) is None:
            sys.exit(f"the scheduler sent no job in {STARTUP_TIMEOUT_SECONDS} s")
        window_start, end_time = start_time + warmup_seconds, start_time + total_seconds
        simulate_until(lambda: time.monotonic() > window_start)
        start_cpu_seconds = sum(process.cpu_times()[:2])
        status_thread = threading.Thread(target=measure_status, args=[url])
        simulate_until(lambda: time.monotonic() > (window_start + end_time) / 2)
        status_thread.start()
        simulate_until(lambda: time.monotonic() > end_time)
        cpu_seconds = sum(process.cpu_times()[:2]) - start_cpu_seconds
        simulate_until(lambda: not status_thread.is_alive())
        scheduler.terminate()
        scheduler.wait(120)
    for name, since, target in [
        (f"{warmup_seconds:g} to {total_seconds:g} s after the first job", window_start, "90%"),
        (f"0 to {total_seconds:g} s after the first job", start_time, ""),
    ]:
        busy_slots = cluster.compute_busy_seconds(since, end_time) / (end_time - since)
        print_row(f"Slots evaluating, {name}", f"{busy_slots / options.slots:.1%}", target)
    print_row("Scheduler's peak RSS", f"{peak_rss_bytes / 1e9:.2f} GB", "2 GB")
    print_row("Scheduler's CPU, of one core", f"{cpu_seconds / (end_time - window_start):.0%}", "")
    with open_reader(campaign, snapshot=False) as reader:
        stored_seconds = reader.get_total_cpu_seconds()
    # The remainder is the runs in progress at the end, and any result that was lost or repeated.
    stored_fraction = stored_seconds / cluster.compute_busy_seconds(start_time, end_time)
    print_row("Stored CPU time, of the slots' time", f"{stored_fraction:.1%}", "")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--slots", type=int, default=10_000, help="slots in total")
    parser.add_argument("--workers", type=int, default=300, help="workers")
    parser.add_argument("--job-seconds", type=float, default=30, help="mean duration of a job")
    parser.add_argument("--warmup", type=float, default=2, help="job durations before the window")
    parser.add_argument("--window", type=float, default=4, help="job durations to measure")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the children are stopped
    with tempfile.TemporaryDirectory(prefix="metaloom-scale-") as directory:
        run_benchmark(options, Path(directory))


if __name__ == "__main__":
    main()
