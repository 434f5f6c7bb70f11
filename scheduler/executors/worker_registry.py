"""Track which workers are online, and which jobs they hold."""

import logging
from typing import Any

import msgspec

from ...common.messaging.heartbeat import HEARTBEAT_INTERVAL_SECONDS, Heartbeat, unregister_worker
from ...common.messaging.redis_keys import RedisKeys, get_shared_queue_name
from ...common.messaging.results import WorkerInfo
from ...common.versions import get_library_versions

logger = logging.getLogger(__name__)

# A job that is neither queued nor leased for this long is lost. A lease can appear up to one
# heartbeat interval after its job has left the queue.
LOST_JOB_TIMEOUT_SECONDS = 3 * HEARTBEAT_INTERVAL_SECONDS
_decode_heartbeat = msgspec.json.Decoder(Heartbeat).decode


class WorkerRegistry:
    """The scheduler's view of the workers' heartbeats, as of the last `refresh_workers`."""

    def __init__(self, client: Any, keys: RedisKeys) -> None:
        self._redis = client
        self._keys = keys
        self.heartbeats: list[Heartbeat] = []  # of the compatible workers, including draining ones
        self.workers: list[WorkerInfo] = []  # compatible, and not draining
        self.incompatible_workers: dict[str, str] = {}  # the reason, by worker name

    def refresh_workers(self) -> None:
        """Read the heartbeats, and unregister the workers whose heartbeat has expired."""
        shared_queue_name = get_shared_queue_name()
        heartbeats, incompatible_workers = [], {}
        for worker_name, payload in self._read_payloads().items():
            try:
                heartbeat = _decode_heartbeat(payload)
            except ValueError as error:
                incompatible_workers[worker_name] = (
                    f"cannot decode its heartbeat ({error}); install the scheduler's Metaloom on it"
                )
                continue
            if heartbeat.queue_name == shared_queue_name:
                heartbeats.append(heartbeat)
            else:
                incompatible_workers[worker_name] = _format_version_mismatch(heartbeat)
        workers = [heartbeat.worker for heartbeat in heartbeats if not heartbeat.is_draining]
        if workers != self.workers:
            logger.debug("compatible workers online: %d", len(workers))
        self.heartbeats, self.workers = heartbeats, workers
        self.incompatible_workers = incompatible_workers

    def get_leased_job_ids(self) -> set[str]:
        """Return the IDs of the jobs that the workers are running."""
        return set().union(*(heartbeat.job_ids for heartbeat in self.heartbeats))

    def clear_workers(self) -> None:
        """Treat all workers as offline until the next refresh."""
        self.heartbeats, self.workers = [], []

    def _read_payloads(self) -> dict[str, bytes]:
        """Return the JSON of each unexpired heartbeat, by worker name."""
        members = self._redis.smembers(self._keys.workers)
        worker_names = sorted(name.decode(errors="replace") for name in members)
        if not worker_names:
            return {}
        values = self._redis.mget([self._keys.get_heartbeat_key(name) for name in worker_names])
        payloads = {}
        for worker_name, payload in zip(worker_names, values, strict=True):
            if payload is None:
                logger.debug("the heartbeat of worker %s expired", worker_name)
                unregister_worker(self._redis, self._keys, worker_name)
            else:
                payloads[worker_name] = payload
        return payloads


def _format_version_mismatch(heartbeat: Heartbeat) -> str:
    worker_versions = _format_versions(heartbeat.worker.versions, heartbeat.queue_name)
    scheduler_versions = _format_versions(get_library_versions(), get_shared_queue_name())
    return f"incompatible versions: it has {worker_versions}; install {scheduler_versions}"


def _format_versions(versions: dict[str, str], queue_name: str) -> str:
    # The queue name shows the wire version, which can differ between builds of one release.
    return (
        f"Metaloom {versions.get('metaloom', 'unknown')} and "
        f"scikit-learn {versions.get('scikit-learn', 'unknown')} (queue {queue_name})"
    )
