"""The heartbeat message, through which a worker registers itself and holds its jobs."""

from typing import Any

from msgspec import Struct, field

from .redis_keys import RedisKeys, get_worker_queue_name
from .results import WorkerInfo

HEARTBEAT_INTERVAL_SECONDS = 2.0
HEARTBEAT_TTL_SECONDS = 12
# Kombu stores each binding as a set member: the routing key, pattern and queue, joined by this.
_BINDING_SEPARATOR = "\x06\x16"
_CONTROL_EXCHANGE = "celery.pidbox"


class RunningJob(Struct):
    """A job that a worker is running, as `status --broker` shows it."""

    title: str
    elapsed_seconds: float
    download_fraction: float | None = None  # while the worker downloads the job's dataset


class Heartbeat(Struct):
    """An expiring record that a worker is online, and its lease on the jobs that it is running.

    Schedulers of every version decode it to report incompatible workers, so its JSON keys must not
    change, even with `WIRE_VERSION`.
    """

    worker: WorkerInfo
    queue_name: str = field(name="queue")  # the shared queue, which identifies the versions
    job_ids: list[str] = field(name="jobs")
    running_jobs: list[RunningJob] = []
    is_draining: bool = False
    memory_used_bytes: int = 0  # of the worker and all of its descendants
    # Since the worker started.
    run_count: int = 0
    failed_run_count: int = 0


def unregister_worker(client: Any, keys: RedisKeys, worker_name: str) -> None:
    """Delete every key and set member that Metaloom or Kombu has created for a worker."""
    queue_name = get_worker_queue_name(worker_name)
    control_binding = _BINDING_SEPARATOR.join(["", "", f"{worker_name}.{_CONTROL_EXCHANGE}"])
    pipeline = client.pipeline(transaction=False)
    for table in ("_kombu.binding", "_kombu.binding_permanent"):
        pipeline.delete(keys.get_queue_key(f"{table}.{queue_name}"))
        pipeline.srem(keys.get_queue_key(f"{table}.{_CONTROL_EXCHANGE}"), control_binding)
    pipeline.srem(keys.workers, worker_name)
    pipeline.delete(
        keys.get_heartbeat_key(worker_name),
        keys.get_drain_key(worker_name),
        keys.get_queue_key(queue_name),
    )
    pipeline.execute()
