"""Measure Flower's resident memory while it records the events of synthetic jobs.

python benchmarks/flower_memory.py [--jobs 1000000] [--jobs-per-worker 100] [--max-tasks N]

Each worker has a new name, and goes offline after its jobs. One job in ten fails with a traceback.
The output is one line of JSON at each tenth of the jobs.
"""

import argparse
import asyncio
import json
import time
import uuid

import psutil
from celery import Celery
from metaloom.common.messaging.celery_app import TASK_NAME
from metaloom.worker.service.flower_events import MAX_TASK_COUNT, BoundedEvents
from prometheus_client import generate_latest
from tornado.ioloop import IOLoop

TRACEBACK_LINE = '  File "/usr/lib/python3/site-packages/sklearn/base.py", line 1, in fit\n'


def generate_job_events(job_index, jobs_per_worker):
    """Yield the type and the fields of each event that one job causes."""
    worker_job_index = job_index % jobs_per_worker
    if worker_job_index == 0:
        yield "worker-online", {"freq": 2.0}
        yield "worker-heartbeat", {"freq": 2.0, "active": 1}
    task = {"uuid": str(uuid.uuid4())}
    title = f"dataset-{job_index} · class · forest · fold {job_index % 10}"
    yield "task-received", task | {"name": TASK_NAME, "args": title, "kwargs": "{}"}
    yield "task-started", task
    if job_index % 10:
        yield "task-succeeded", task | {"result": f"'{job_index % 7} ok'", "runtime": 1.0}
    else:
        exception = f"ValueError('job {job_index}')"
        traceback = 40 * TRACEBACK_LINE + exception
        yield "task-failed", task | {"exception": exception, "traceback": traceback}
    if worker_job_index == jobs_per_worker - 1:
        yield "worker-offline", {}


def send_events(events, job_count, jobs_per_worker):
    """Pass all events to `events` from this thread, as Flower's receiver does."""
    start_time = time.perf_counter()
    for job_index in range(job_count):
        hostname = f"worker-{job_index // jobs_per_worker}@host"
        for event_type, fields in generate_job_events(job_index, jobs_per_worker):
            now = time.time()
            header = {"type": event_type, "hostname": hostname, "pid": 1, "clock": job_index}
            events.on_event(header | {"timestamp": now, "local_received": now} | fields)
        if job_index % jobs_per_worker == 0:  # as a visit to the worker's page does
            result = {"conf": f"{hostname:10000}"}
            events.io_loop.add_callback(events.inspected_workers.update, {hostname: result})
        if (job_index + 1) % (job_count // 10) == 0:
            measurement = {
                "job_count": job_index + 1,
                "worker_name_count": job_index // jobs_per_worker + 1,
                "rss_mib": round(psutil.Process().memory_info().rss / 2**20, 1),
                "metrics_line_count": generate_latest().count(b"\n"),
                "seconds": round(time.perf_counter() - start_time, 1),
            }
            print(json.dumps(measurement), flush=True)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--jobs-per-worker", type=int, default=100)
    parser.add_argument("--max-tasks", type=int, default=MAX_TASK_COUNT)
    arguments = parser.parse_args()
    events = BoundedEvents(Celery(), IOLoop.current(), arguments.max_tasks)
    await asyncio.to_thread(send_events, events, arguments.jobs, arguments.jobs_per_worker)


if __name__ == "__main__":
    asyncio.run(main())
