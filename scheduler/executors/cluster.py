"""Run jobs on Celery workers. Celery delivers the job IDs; results and leases go through Redis."""

import logging
import math
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import redis

from ...common.errors import MetaloomError
from ...common.messaging.broker import Broker
from ...common.messaging.campaign_heartbeat import CAMPAIGN_HEARTBEAT_TTL_SECONDS, CampaignHeartbeat
from ...common.messaging.jobs import Job
from ...common.messaging.redis_keys import (
    RESULT_FIELD,
    get_shared_queue_name,
    get_worker_queue_name,
)
from ...common.messaging.results import (
    JobFinished,
    PredictionChunk,
    ResultMessage,
    RunResult,
    WorkerInfo,
)
from ...common.messaging.status import JobOutcome, RunStatus
from .blocked_reasons import BlockedReasonFormatter
from .dataset_uploads import DatasetUploads
from .job_router import JobRouter
from .prediction_transfers import PredictionTransfers
from .task_queues import BROKER_ERRORS, TaskQueues
from .worker_health import WorkerHealthTracker
from .worker_registry import WorkerRegistry

logger = logging.getLogger(__name__)

# The keys of a killed scheduler stay in Redis this long, so that it can resume.
KEY_TTL_SECONDS = 7 * 86400
_REFRESH_INTERVAL_SECONDS = 1
_REFRESH_INTERVAL_WITHOUT_WORKERS_SECONDS = 0.1
_MAX_RESULTS_PER_READ = 2000
# A poll starts no further round trip of jobs, or of an upload, after this long.
_MAX_SEND_SECONDS = 1
# The jobs of one round trip, which must pass a slow link within the socket timeout.
_MAX_BATCH_BYTES = 128 * 2**10
_decode_message = msgspec.json.Decoder(ResultMessage).decode


class _ResultEnvelope(msgspec.Struct):
    """The part of an invalid `ResultMessage` that may still be decodable."""

    job_id: str


class ClusterExecutor:
    """An `Executor` that sends jobs to Celery workers, and waits while Redis is unavailable.

    A job waits for its dataset's upload, then for the router, and then for its batch to be sent.
    """

    def __init__(self, broker: Broker, campaign_directory: Path, campaign_id: str) -> None:
        self._broker = broker
        self._campaign_id = campaign_id
        self._keys = broker.keys.get_campaign_keys(campaign_id)
        self._redis: Any = broker.connect(retry_read_only=False)
        self._uploads = DatasetUploads(self._redis, self._keys, campaign_directory, KEY_TTL_SECONDS)
        self._transfers = PredictionTransfers(campaign_directory)
        self._registry = WorkerRegistry(self._redis, broker.keys)
        self._health = WorkerHealthTracker()
        self._router = JobRouter(self._health)
        self._queues = TaskQueues(broker, self._redis, campaign_id)
        self._reason_formatter = BlockedReasonFormatter(broker, self._registry, self._health)
        self._routed_jobs: deque[tuple[Job, str]] = deque()  # each with its queue's name
        self._in_flight_jobs: dict[str, Job] = {}
        self._finished_job_ids: list[str] = []  # not yet acknowledged
        self._last_entry_id: bytes | None = None  # the read position in the result stream
        self._last_refresh_time = -math.inf
        self.blocked_reason: str | None = None
        self._check_eviction_policy()

    def recover_jobs(self) -> list[Job]:
        """Return the campaign's jobs that are still in Redis, and track them as in flight."""
        jobs: dict[str, Job] = {}
        try:
            for payload in self._redis.hvals(self._keys.jobs):
                with suppress(ValueError):  # the steps of an undecodable job are submitted again
                    job: Job = msgspec.json.decode(payload, type=Job)
                    jobs[job.id] = job
            if jobs:
                self._queues.adopt_jobs(jobs.keys())
        except redis.RedisError as error:
            raise MetaloomError(self._broker.format_error(error)) from None
        self._in_flight_jobs |= jobs
        for job in jobs.values():
            self._uploads.acquire_dataset(job.dataset_hash)
        logger.debug("recovered %d in-flight jobs from Redis", len(jobs))
        return list(jobs.values())

    def get_workers(self) -> list[WorkerInfo]:
        """Return the compatible workers that were online and not draining at the last refresh."""
        return self._registry.workers

    def get_worker_errors(self) -> dict[str, str]:
        """Return the reason for each incompatible or excluded worker, by name."""
        return {
            worker_name: f"cannot run {capability}: {exclusion.reason}"
            for worker_name, exclusions in self._health.exclusions.items()
            for capability, exclusion in exclusions.items()
        } | self._registry.incompatible_workers

    def submit(self, job: Job) -> None:
        """Queue `job`. `poll` sends it once an eligible worker is online."""
        self._uploads.acquire_dataset(job.dataset_hash)
        if self._uploads.is_uploaded(job.dataset_hash):
            self._router.add_job(job)
        else:
            self._uploads.add_waiting_job(job)

    def poll(self, timeout: float) -> list[ResultMessage]:
        """Send the queued jobs, and return new results, waiting up to `timeout` seconds for them.

        A broker error is not raised, but reported in `blocked_reason`.
        """
        lost_job_ids: list[str] = []
        try:
            lost_job_ids = self._refresh_state_if_due()
            if self.get_workers() and not self._send_jobs():
                timeout = 0
            self.blocked_reason = self._reason_formatter.format_reason(
                self._router.find_unmet_requirements(), self._uploads.current_upload
            )
        except BROKER_ERRORS as error:
            self._handle_broker_error(error)
        # Read even if Redis rejects writes: consuming results is what frees its memory.
        try:
            payloads = self._read_results(timeout)
        except redis.RedisError as error:
            self._handle_broker_error(error)
            time.sleep(timeout)
            return []
        messages = [message for message in map(_decode_result, payloads) if message]
        # Lost jobs follow all results in the stream, so that a job that finished during the
        # refresh is not treated as lost.
        if len(payloads) < _MAX_RESULTS_PER_READ:
            for job_id in lost_job_ids:
                logger.debug("job %s is neither queued nor leased", job_id)
                result = JobFinished(JobOutcome.LOST, "no worker held a lease on it")
                messages.append(ResultMessage(job_id, None, result))
        return [message for message in map(self._process_message, messages) if message]

    def acknowledge(self) -> None:
        """Delete the results that were read, and the finished jobs, from Redis."""
        # The next poll reports the error, and the next acknowledgement repeats the deletion.
        with suppress(redis.RedisError):
            pipeline = self._redis.pipeline(transaction=False)
            if self._last_entry_id:
                pipeline.xtrim(self._keys.results, minid=self._last_entry_id, approximate=False)
            if self._finished_job_ids:
                pipeline.hdel(self._keys.jobs, *self._finished_job_ids)
            pipeline.delete(self._keys.chunk_backlog)
            pipeline.execute()
            self._finished_job_ids.clear()

    def publish_heartbeat(self, heartbeat: CampaignHeartbeat) -> None:
        """Store `heartbeat` under an expiring key, for `status --broker`."""
        keys = self._broker.keys
        with suppress(redis.RedisError):  # the next poll reports the error
            pipeline = self._redis.pipeline(transaction=False)
            pipeline.set(
                keys.get_campaign_heartbeat_key(self._campaign_id),
                msgspec.json.encode(heartbeat),
                ex=CAMPAIGN_HEARTBEAT_TTL_SECONDS,
            )
            pipeline.sadd(keys.campaigns, self._campaign_id)
            pipeline.expire(keys.campaigns, CAMPAIGN_HEARTBEAT_TTL_SECONDS)
            pipeline.execute()

    def cancel_jobs(self) -> None:
        """Delete the campaign's keys and queued tasks. Workers stop a job once it is deleted."""
        with suppress(*BROKER_ERRORS):
            self._redis.delete(self._keys.jobs, self._keys.results, self._keys.write_probe)
            self._redis.delete(self._keys.chunk_backlog)
            self._redis.delete(self._broker.keys.get_campaign_heartbeat_key(self._campaign_id))
            self._redis.srem(self._broker.keys.campaigns, self._campaign_id)
            self._uploads.delete_all_datasets()
            for queue_name in self._queues.get_queue_names():
                self._queues.remove_tasks(queue_name)

    def close(self) -> None:
        """Close the connections to Redis. In-flight jobs continue."""
        self._transfers.close()
        self._queues.disconnect()
        self._redis.close()

    def _refresh_state_if_due(self) -> list[str]:
        """Refresh the keys and the workers, and return the IDs of the lost jobs."""
        interval_seconds = (
            _REFRESH_INTERVAL_SECONDS
            if self.get_workers()
            else _REFRESH_INTERVAL_WITHOUT_WORKERS_SECONDS
        )
        if time.monotonic() - self._last_refresh_time < interval_seconds:
            return []
        self._refresh_keys()
        self._registry.refresh_workers()
        self._health.track_workers(self.get_workers())
        self._router.set_workers(self.get_workers())
        lost_job_ids = self._queues.find_lost_jobs(self._registry.get_leased_job_ids())
        self._reroute_unconsumed_jobs()
        self._last_refresh_time = time.monotonic()
        return lost_job_ids

    def _refresh_keys(self) -> None:
        """Create the result stream if it is missing, renew the TTLs and delete unused datasets."""
        self._uploads.delete_unused_datasets()  # first, because it may be what frees the memory
        # If Redis is out of memory or read-only, this write reports that. Otherwise the only
        # symptom would be that the heartbeats expire.
        self._redis.set(self._keys.write_probe, "", ex=60)
        if not self._redis.exists(self._keys.results):
            self._redis.xadd(self._keys.results, {RESULT_FIELD: ""}, maxlen=0, approximate=False)
            self._last_entry_id = None
        for key in (self._keys.results, self._keys.jobs):
            self._redis.expire(key, KEY_TTL_SECONDS)

    def _reroute_unconsumed_jobs(self) -> None:
        """Take back the jobs in the dedicated queues of workers that are draining or offline."""
        consumed_names = {get_worker_queue_name(worker.name) for worker in self.get_workers()}
        consumed_names.add(get_shared_queue_name())
        for queue_name in self._queues.get_queue_names():
            if queue_name not in consumed_names:
                for job_id in self._queues.remove_tasks(queue_name):
                    if job := self._in_flight_jobs.pop(job_id, None):
                        self._router.release_job(job_id)
                        self._router.add_job(job)

    def _send_jobs(self) -> bool:
        """Upload datasets and publish jobs for a limited time. Return False if work remains."""
        deadline = time.monotonic() + _MAX_SEND_SECONDS
        while self._uploads.has_waiting_jobs and time.monotonic() < deadline:
            for job in self._uploads.advance_upload():
                self._router.add_job(job)
        self._routed_jobs.extend(self._router.route_jobs())
        deadline = time.monotonic() + _MAX_SEND_SECONDS
        while self._routed_jobs and time.monotonic() < deadline:
            self._publish_batch()
        return not self._routed_jobs and not self._uploads.has_waiting_jobs

    def _publish_batch(self) -> None:
        """Store the first routed jobs in Redis, and publish their tasks."""
        payloads, byte_count = {}, 0
        for job, _ in self._routed_jobs:
            payloads[job.id] = msgspec.json.encode(job)
            byte_count += len(payloads[job.id])
            if byte_count >= _MAX_BATCH_BYTES:
                break
        self._redis.hset(self._keys.jobs, mapping=payloads)
        batch = [self._routed_jobs.popleft() for _ in payloads]
        self._in_flight_jobs.update((job.id, job) for job, _ in batch)
        self._queues.publish_tasks(batch)

    def _read_results(self, timeout: float) -> list[bytes]:
        response = self._redis.xread(
            {self._keys.results: self._last_entry_id or 0},
            count=_MAX_RESULTS_PER_READ,
            # Redis checks timeouts 10 times a second, so even 1 ms can block for 100 ms.
            block=math.ceil(timeout * 1000) or None,
        )
        entries = response[0][1] if response else []
        if entries:
            self._last_entry_id = entries[-1][0]
        return [fields.get(RESULT_FIELD, b"") for _, fields in entries]

    def _process_message(self, message: ResultMessage) -> ResultMessage | None:
        """Collect chunks of predictions, and return any other message that is to be forwarded."""
        job_id, result = message.job_id, message.result
        if isinstance(result, PredictionChunk):
            self._transfers.add_chunk(job_id, result)
            return None
        forwarded = self._update_job_state(message)
        if isinstance(result, JobFinished):
            self._transfers.discard_job(job_id)
        elif isinstance(result, RunResult) and result.prediction_transfer:
            result.predictions = self._transfers.pop_content(job_id, *result.prediction_transfer)
            if result.predictions is None:  # the run stays pending, and is repeated
                return None
        return forwarded

    def _update_job_state(self, message: ResultMessage) -> ResultMessage | None:
        """Update the state of the message's job, and return the message to forward, if any."""
        result, job = message.result, self._in_flight_jobs.get(message.job_id)
        if job is None:
            # A late result of a job that was declared lost. A failed run cannot be confirmed.
            is_failed_run = isinstance(result, RunResult) and result.status != RunStatus.OK
            return None if is_failed_run else message
        if isinstance(result, JobFinished):
            del self._in_flight_jobs[job.id]
            self._finished_job_ids.append(job.id)
            self._queues.forget_job(job.id)
            self._router.release_job(job.id)
            self._uploads.release_dataset(job.dataset_hash)
            if result.outcome == JobOutcome.LOST:  # possibly because Redis lost the dataset
                self._uploads.invalidate_dataset(job.dataset_hash)
        return self._health.filter_message(message, job, self.get_workers())

    def _handle_broker_error(self, error: Exception) -> None:
        """Report `error`, and make the next poll refresh its state over new connections.

        After a failover, the open connections still lead to the old primary.
        """
        if isinstance(error.__cause__, redis.RedisError):  # Kombu wraps the errors of a batch
            error = error.__cause__
        self.blocked_reason = f"waiting: {self._broker.format_error(error)}"
        self._last_refresh_time = -math.inf
        self._registry.clear_workers()
        self._queues.disconnect()
        self._redis.connection_pool.disconnect()

    def _check_eviction_policy(self) -> None:
        """Log a warning if Redis evicts keys when it reaches its memory limit."""
        with suppress(redis.RedisError):  # an ACL user may not be allowed to run INFO
            memory_info = self._redis.info("memory")
            policy = memory_info.get("maxmemory_policy")
            if memory_info.get("maxmemory") and policy != "noeviction":
                logger.warning(
                    "Redis has maxmemory-policy %s, so it evicts keys when it is full and workers "
                    "repeat jobs; set maxmemory-policy to noeviction",
                    policy,
                )


def _decode_result(payload: bytes) -> ResultMessage | None:
    """Decode a stream entry. An invalid one ends its job as lost, or is dropped if it names none.

    The attempts of a lost job are limited, so a result that is always invalid cannot loop.
    """
    try:
        return _decode_message(payload)
    except ValueError as error:
        reason = f"cannot decode a result: {error}"
    logger.warning("%s; check that every worker has the scheduler's Metaloom", reason)
    try:
        job_id = msgspec.json.decode(payload, type=_ResultEnvelope).job_id
    except ValueError:
        return None
    return ResultMessage(job_id, None, JobFinished(JobOutcome.LOST, reason))
