"""Take jobs from Redis, run them in child processes, and publish their results."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Collection
from pathlib import Path
from queue import LifoQueue
from typing import Any

import msgspec
import redis
from msgspec.structs import replace

from ...common.messaging.broker import Broker
from ...common.messaging.jobs import EvaluateJob, Job
from ...common.messaging.redis_keys import RESULT_FIELD
from ...common.messaging.results import (
    JobFinished,
    JobResult,
    PredictionChunk,
    ResultMessage,
    RunResult,
    WorkerInfo,
)
from ...common.messaging.status import JobOutcome
from ..process.supervisor import ProcessSupervisor
from .dataset_cache import DatasetCache
from .heartbeat import HeartbeatThread, Lease
from .job_summary import JobSummary

logger = logging.getLogger(__name__)

_RETRY_INTERVAL_SECONDS = 1
# Larger predictions are sent in chunks, and only while the scheduler keeps up with them.
MAX_INLINE_PREDICTION_BYTES = 2**14
PREDICTION_CHUNK_BYTES = 2**17
MAX_CHUNK_BACKLOG_BYTES = 2**22
_BACKLOG_POLL_SECONDS = 0.02
# After this long without a scheduler, the job is given up, so that other campaigns get the slot.
_BACKLOG_TIMEOUT_SECONDS = 300
_decode_job = msgspec.json.Decoder(Job).decode


class JobConsumer:
    """Runs a worker's jobs, and holds a lease on each.

    It stays in the worker's parent process, where no estimator can hold the GIL or crash.
    Creating it registers the worker, and raises the errors of `HeartbeatThread.register_worker`.
    """

    def __init__(
        self,
        broker: Broker,
        worker: WorkerInfo,
        allowed_packages: Collection[str],
        cache_directory: Path,
    ) -> None:
        self._worker = worker
        self._keys = broker.keys
        self._redis: Any = broker.connect()
        self._cache = DatasetCache(cache_directory, self._redis)
        self._leases: dict[str, Lease] = {}  # by job ID
        self._stopping = threading.Event()
        self.heartbeat = HeartbeatThread(
            broker, worker, self._leases, self._cache.get_download_fraction
        )
        self.heartbeat.register_worker()
        self.heartbeat.start()
        # Last in, first out, because the process that finished last has the folds cached.
        self._idle_supervisors: LifoQueue[ProcessSupervisor] = LifoQueue()
        for _ in range(worker.slot_count):
            self._idle_supervisors.put(ProcessSupervisor(allowed_packages, worker.slot_count))

    def process_job(self, campaign_id: str, job_id: str) -> JobSummary:
        """Run a job unless it has been cancelled, publish its results, and summarize them."""
        lease = Lease(self._keys.get_campaign_keys(campaign_id))
        summary = JobSummary()
        self._leases[job_id] = lease
        if self._stopping.is_set():
            lease.cancelled.set()
        try:
            payload = self._retry_redis_call(
                lambda: self._read_job_payload(lease.campaign_keys.jobs, job_id)
            )
            if payload:
                lease.job = job = _decode_job(payload)
                self._record_result(job, lease, summary, self._run_job(job, lease, summary))
            was_deleted = lease.cancelled.is_set() and not self._stopping.is_set()
            summary.is_cancelled = not payload or was_deleted
        except redis.RedisError:
            summary.add_result(JobFinished(JobOutcome.LOST, "the worker stopped without Redis"))
        finally:
            self._leases.pop(job_id, None)
        return summary

    def stop_jobs(self) -> None:
        """Stop all jobs, which are reported as lost.

        The results of their finished folds have already been published.
        """
        self._stopping.set()
        self.heartbeat.report_draining()
        for lease in list(self._leases.values()):
            lease.cancelled.set()

    def close(self) -> None:
        """Stop all jobs, kill the child processes, and unregister the worker."""
        self.stop_jobs()
        for _ in range(self._worker.slot_count):
            self._idle_supervisors.get().close()
        self.heartbeat.close()
        self._redis.close()

    def _read_job_payload(self, jobs_key: str, job_id: str) -> bytes | None:
        """Read a job from the primary. To a demoted server, every new job would seem cancelled."""
        pipeline = self._redis.pipeline(transaction=False)
        pipeline.hdel(jobs_key, "")  # deletes nothing, but a replica rejects it
        pipeline.hget(jobs_key, job_id)
        payload: bytes | None = pipeline.execute()[-1]
        return payload

    def _run_job(self, job: Job, lease: Lease, summary: JobSummary) -> JobFinished:
        """Fetch the dataset and run `job`. Record each result but the last, which is returned."""
        # A dedicated queue outlives a crashed worker, whose successor may have other tags.
        if missing_tags := sorted(set(job.required_tags) - set(self._worker.tags)):
            return JobFinished(JobOutcome.DECLINED, f"it lacks the tag {missing_tags[0]}")
        dataset_key = lease.campaign_keys.get_dataset_key(job.dataset_hash)
        try:
            dataset_path = self._cache.fetch_dataset(
                job.dataset_hash, dataset_key, job.dataset_name, lease.cancelled
            )
        except LookupError as error:
            return JobFinished(JobOutcome.LOST, str(error))
        except OSError as error:
            reason = f"cannot write the dataset to the cache: {error}"
            return JobFinished(JobOutcome.DECLINED, reason)
        supervisor = self._idle_supervisors.get()
        try:
            for result in supervisor.run_job(job, dataset_path, lease.cancelled):
                if not isinstance(result, JobFinished):
                    self._record_result(job, lease, summary, result)
        except BaseException:
            supervisor.close()  # or the next job would receive this job's remaining results
            raise
        finally:
            self._idle_supervisors.put(supervisor)
        assert isinstance(result, JobFinished)
        if result.outcome == JobOutcome.LOST and not lease.cancelled.is_set():
            self._cache.delete_dataset(job.dataset_hash)  # the file may be corrupt
        return result

    def _record_result(
        self, job: Job, lease: Lease, summary: JobSummary, result: JobResult
    ) -> None:
        """Publish `result`, and add it to `summary` and to the worker's run counts."""
        if (
            isinstance(result, RunResult)
            and len(result.predictions or b"") > MAX_INLINE_PREDICTION_BYTES
        ):
            self._publish_large_run(job, lease, result)
        else:
            self._publish_result(job, lease, result)
        summary.add_result(result)
        if isinstance(job, EvaluateJob):
            self.heartbeat.count_run(result)
        if isinstance(result, JobFinished) and result.outcome == JobOutcome.DECLINED:
            logger.warning("cannot run %s: %s", job.required_capability, result.message)

    def _publish_large_run(self, job: Job, lease: Lease, run: RunResult) -> None:
        """Publish the predictions in chunks and then the run, unless the job is cancelled."""
        transfer_id, predictions = uuid.uuid4().hex, run.predictions or b""
        for offset in range(0, len(predictions), PREDICTION_CHUNK_BYTES):
            content = predictions[offset : offset + PREDICTION_CHUNK_BYTES]
            if not self._reserve_backlog(lease, len(content)):
                return
            self._publish_result(job, lease, PredictionChunk(transfer_id, offset, content))
        transfer = transfer_id, len(predictions)
        self._publish_result(
            job, lease, replace(run, predictions=None, prediction_transfer=transfer)
        )

    def _reserve_backlog(self, lease: Lease, byte_count: int) -> bool:
        """Wait until Redis may take `byte_count` more bytes. Return False on cancellation."""
        key = lease.campaign_keys.chunk_backlog
        deadline = time.monotonic() + _BACKLOG_TIMEOUT_SECONDS

        def increment_backlog() -> int:
            pipeline = self._redis.pipeline(transaction=False)
            pipeline.incrby(key, byte_count).expire(key, 12 * _BACKLOG_TIMEOUT_SECONDS)
            return int(pipeline.execute()[0])

        while self._retry_redis_call(increment_backlog) > MAX_CHUNK_BACKLOG_BYTES:
            if time.monotonic() > deadline:
                lease.cancelled.set()
            if lease.cancelled.wait(_BACKLOG_POLL_SECONDS):
                return False
        return True

    def _publish_result(self, job: Job, lease: Lease, result: JobResult | PredictionChunk) -> None:
        entry = {RESULT_FIELD: msgspec.json.encode(ResultMessage(job.id, self._worker, result))}
        # A missing stream means that the campaign has ended, so it must not be created again.
        entry_id = self._retry_redis_call(
            lambda: self._redis.xadd(lease.campaign_keys.results, entry, nomkstream=True)
        )
        if not entry_id:
            lease.cancelled.set()

    def _retry_redis_call[T](self, redis_call: Callable[[], T]) -> T:
        """Retry `redis_call` until it succeeds, so that an outage loses no result.

        Raises the last `redis.RedisError` if the worker stops first.
        """
        while True:
            try:
                return redis_call()
            except redis.RedisError:
                if self._stopping.wait(_RETRY_INTERVAL_SECONDS):
                    raise
