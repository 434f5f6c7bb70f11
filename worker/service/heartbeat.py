"""Publish a worker's heartbeat, which renews its leases, and detect cancelled jobs and drains."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec
import psutil
import redis

from ...common.errors import InputError, MetaloomError
from ...common.messaging.broker import SOCKET_TIMEOUT_SECONDS, Broker
from ...common.messaging.heartbeat import (
    HEARTBEAT_INTERVAL_SECONDS,
    HEARTBEAT_TTL_SECONDS,
    Heartbeat,
    RunningJob,
    unregister_worker,
)
from ...common.messaging.jobs import Job
from ...common.messaging.redis_keys import CampaignKeys, get_shared_queue_name
from ...common.messaging.results import JobResult, RunResult, WorkerInfo, is_failure
from ...common.messaging.status import RunStatus

logger = logging.getLogger(__name__)

# Measuring memory scans all of the machine's processes. It may take this fraction of the time.
_MAX_MEASUREMENT_TIME_FRACTION = 0.01


@dataclass
class Lease:
    """A worker's claim on a running job. Setting `cancelled` stops the job."""

    campaign_keys: CampaignKeys
    cancelled: threading.Event = field(default_factory=threading.Event)
    start_time: float = field(default_factory=time.monotonic)
    job: Job | None = None  # None until it has been read from Redis


class HeartbeatThread(threading.Thread):
    """Publishes heartbeats until it is closed, and then unregisters the worker.

    `leases` holds the running jobs by ID. Other threads add and remove its entries.
    `get_download_fraction` returns the progress of a dataset's download, given its content hash.
    """

    def __init__(
        self,
        broker: Broker,
        worker: WorkerInfo,
        leases: dict[str, Lease],
        get_download_fraction: Callable[[str], float | None],
    ) -> None:
        super().__init__(name="heartbeat", daemon=True)
        self._broker = broker
        # Its own connection pool, which the jobs' downloads cannot exhaust.
        self._redis: Any = broker.connect()
        self._worker = worker
        self._leases = leases
        self._get_download_fraction = get_download_fraction
        self._heartbeat_key = broker.keys.get_heartbeat_key(worker.name)
        self._drain_key = broker.keys.get_drain_key(worker.name)
        self._presence_channel = broker.keys.get_presence_channel(worker.name)
        self._subscription = self._redis.pubsub()
        self._wakeup = threading.Event()
        self._is_closing = self._is_draining = False
        self._count_lock = threading.Lock()
        self._run_count = self._failed_run_count = self._memory_used_bytes = 0
        self._next_measurement_time = 0.0
        self.is_drain_requested = False
        self.published = threading.Event()  # set whenever Redis accepts a heartbeat

    def register_worker(self) -> None:
        """Claim the worker's name, and discard a drain request for an earlier worker of that name.

        Raises `InputError` if a running worker has the name, and `MetaloomError` on a Redis error.
        A crashed worker's heartbeat remains for a while, but its subscription ends with its socket.
        """
        payload = self._encode_heartbeat({})
        try:
            self._subscribe()
            is_new = self._redis.set(
                self._heartbeat_key, payload, ex=HEARTBEAT_TTL_SECONDS, nx=True
            )
            [(_, subscriber_count)] = self._redis.pubsub_numsub(self._presence_channel)
            if not is_new and subscriber_count > 1:
                raise InputError(
                    f"a worker named {self._worker.name} is already running; stop it, or choose "
                    "another name"
                )
            self._redis.delete(self._drain_key)
        except InputError:
            self._subscription.close()
            raise
        except redis.RedisError as error:
            self._subscription.close()
            raise MetaloomError(self._broker.format_error(error)) from None

    def count_run(self, result: JobResult) -> None:
        """Count the run that `result`, of an `EvaluateJob`, reports or has interrupted, if any."""
        has_failed = is_failure(result)
        if has_failed or (isinstance(result, RunResult) and result.status == RunStatus.OK):
            with self._count_lock:
                self._run_count += 1
                self._failed_run_count += has_failed

    def report_draining(self) -> None:
        """Publish immediately that the worker takes no new job."""
        if not self._is_draining:
            self._is_draining = True
            self._wakeup.set()

    def run(self) -> None:
        """Publish a heartbeat at every interval. Each distinct Redis error is logged once."""
        last_error_text = None
        while not self._is_closing:
            try:
                self._publish_heartbeat(self._leases.copy())
            except redis.RedisError as error:
                if (error_text := self._broker.format_error(error)) != last_error_text:
                    logger.warning("waiting for Redis: %s", error_text)
                last_error_text = error_text
            else:
                if last_error_text:
                    logger.info("Redis at %s is available again", self._broker)
                last_error_text = None
                self.published.set()
            if self._wakeup.wait(HEARTBEAT_INTERVAL_SECONDS):
                self._wakeup.clear()

    def close(self) -> None:
        """Stop the thread, and unregister the worker."""
        self._is_closing = True
        self._wakeup.set()
        self.join()
        with suppress(redis.RedisError):  # a scheduler does it once the heartbeat has expired
            unregister_worker(self._redis, self._broker.keys, self._worker.name)
        self._subscription.close()
        self._redis.close()

    def _publish_heartbeat(self, leases: Mapping[str, Lease]) -> None:
        """Renew `leases`, and detect deleted jobs and a drain request."""
        pipeline = self._redis.pipeline(transaction=False)
        pipeline.set(self._heartbeat_key, self._encode_heartbeat(leases), ex=HEARTBEAT_TTL_SECONDS)
        pipeline.sadd(self._broker.keys.workers, self._worker.name)
        pipeline.expire(self._drain_key, HEARTBEAT_TTL_SECONDS)
        pipeline.pubsub_numsub(self._presence_channel)
        for job_id, lease in leases.items():
            pipeline.hexists(lease.campaign_keys.jobs, job_id)
        _, _, is_drain_requested, [(_, subscriber_count)], *existence_flags = pipeline.execute()
        for (job_id, lease), job_exists in zip(leases.items(), existence_flags, strict=True):
            if not job_exists:
                logger.debug("job %s was deleted by its scheduler", job_id)
                lease.cancelled.set()
        if is_drain_requested and not self.is_drain_requested:
            logger.info("%s is draining; running jobs: %d", self._worker.name, len(leases))
            self.is_drain_requested = True
        if not subscriber_count:  # the connection was lost, or leads to a demoted server
            self._subscribe()

    def _subscribe(self) -> None:
        """Subscribe to the presence channel on a new connection, and wait for the confirmation."""
        self._subscription.reset()
        self._subscription.subscribe(self._presence_channel)
        self._subscription.get_message(timeout=SOCKET_TIMEOUT_SECONDS)

    def _encode_heartbeat(self, leases: Mapping[str, Lease]) -> bytes:
        now = time.monotonic()
        if now >= self._next_measurement_time:
            self._memory_used_bytes = _measure_process_tree_memory()
            duration = time.monotonic() - now
            self._next_measurement_time = now + duration / _MAX_MEASUREMENT_TIME_FRACTION
        running_jobs = [
            RunningJob(
                job.title,
                round(now - lease.start_time, 1),
                self._get_download_fraction(job.dataset_hash),
            )
            for lease in leases.values()
            if (job := lease.job)
        ]
        with self._count_lock:
            run_count, failed_run_count = self._run_count, self._failed_run_count
        heartbeat = Heartbeat(
            self._worker,
            get_shared_queue_name(),
            list(leases),
            running_jobs=running_jobs,
            is_draining=self._is_draining,
            memory_used_bytes=self._memory_used_bytes,
            run_count=run_count,
            failed_run_count=failed_run_count,
        )
        return msgspec.json.encode(heartbeat)


def _measure_process_tree_memory() -> int:
    """Return the total resident set size of this process and its descendants, in bytes."""
    processes, total_bytes = [psutil.Process()], 0
    with suppress(psutil.Error, OSError):
        processes += processes[0].children(recursive=True)
    for process in processes:
        with suppress(psutil.Error, OSError):  # it has exited
            total_bytes += process.memory_info().rss
    return total_bytes
