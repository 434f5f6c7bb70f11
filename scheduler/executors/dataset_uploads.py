"""Keep each dataset in Redis, in chunks, while a job needs it."""

import logging
import math
import time
from collections import Counter, OrderedDict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import redis

from ...common.data.dataset import Dataset
from ...common.messaging.jobs import Job
from ...common.messaging.redis_keys import CHUNK_COUNT_FIELD, CampaignKeys
from ..storage.paths import get_dataset_path

logger = logging.getLogger(__name__)

# At 0.5 Mbit/s a chunk takes 4 s, and the socket timeout is 10 s. The size is fixed, so that
# writing a chunk again after an error is idempotent.
CHUNK_BYTES = 256 * 2**10
# A round trip carries as many chunks as the link transfers in about this time, up to the maximum.
_ROUND_TRIP_SECONDS = 0.5
_MAX_CHUNKS_PER_ROUND_TRIP = 32
# An unused dataset is kept this long, because another of its problems is often chosen soon.
UNUSED_RETENTION_SECONDS = 20


@dataclass
class Upload:
    """A dataset that is being written to Redis."""

    dataset_name: str
    path: Path
    chunk_count: int
    written_count: int = 0
    start_time: float = field(default_factory=time.monotonic)


class DatasetUploads:
    """The datasets of one campaign in Redis. Their keys expire after `ttl_seconds`.

    An upload advances in short steps, and after an error it resumes at the failed chunk.
    """

    def __init__(
        self, client: Any, keys: CampaignKeys, campaign_directory: Path, ttl_seconds: int
    ) -> None:
        self._redis = client
        self._keys = keys
        self._campaign_directory = campaign_directory
        self._ttl_seconds = ttl_seconds
        self._chunks_per_round_trip = 1
        # All by content hash.
        self._uploaded_hashes: set[str] = set()
        self._waiting_jobs: OrderedDict[str, list[Job]] = OrderedDict()
        self._reference_counts: Counter[str] = Counter()
        self._unused_since: OrderedDict[str, float] = OrderedDict()
        self.current_upload: Upload | None = None  # for the first of the waiting jobs

    @property
    def has_waiting_jobs(self) -> bool:
        """Whether `advance_upload` has work to do."""
        return bool(self._waiting_jobs)

    def acquire_dataset(self, content_hash: str) -> None:
        """Keep a dataset in Redis until the matching `release_dataset`."""
        self._reference_counts[content_hash] += 1
        self._unused_since.pop(content_hash, None)

    def release_dataset(self, content_hash: str) -> None:
        """Start a dataset's retention period, unless another job needs it."""
        self._reference_counts[content_hash] -= 1
        if not self._reference_counts[content_hash]:
            del self._reference_counts[content_hash]
            self._unused_since[content_hash] = time.monotonic()

    def is_uploaded(self, content_hash: str) -> bool:
        """Return whether a dataset is known to be in Redis."""
        return content_hash in self._uploaded_hashes

    def invalidate_dataset(self, content_hash: str) -> None:
        """Make the dataset's next job check that Redis still has it."""
        self._uploaded_hashes.discard(content_hash)

    def add_waiting_job(self, job: Job) -> None:
        """Hold `job` until `advance_upload` has uploaded its dataset."""
        self._waiting_jobs.setdefault(job.dataset_hash, []).append(job)

    def advance_upload(self) -> list[Job]:
        """Write the next chunks of the oldest waiting job's dataset. Return the unblocked jobs."""
        content_hash, jobs = next(iter(self._waiting_jobs.items()))
        key = self._keys.get_dataset_key(content_hash)
        if self.current_upload is None and not self._redis.hexists(key, CHUNK_COUNT_FIELD):
            path = get_dataset_path(self._campaign_directory, content_hash)
            Dataset.load(path, content_hash)  # raises for a corrupt file, which no worker accepts
            chunk_count = math.ceil(path.stat().st_size / CHUNK_BYTES)
            self.current_upload = Upload(jobs[0].dataset_name, path, chunk_count)
        if upload := self.current_upload:
            try:
                if not self._write_chunks(key, upload):
                    return []
            except redis.OutOfMemoryError:
                upload.written_count = 0
                self._redis.delete(key)  # a partial upload would keep Redis full for all clients
                raise
            self.current_upload = None
        self._uploaded_hashes.add(content_hash)
        return self._waiting_jobs.pop(content_hash)

    def delete_unused_datasets(self) -> None:
        """Delete the datasets that no job has needed for the retention period."""
        expired_hashes = []
        for content_hash, unused_since in self._unused_since.items():
            if time.monotonic() - unused_since < UNUSED_RETENTION_SECONDS:
                break
            expired_hashes.append(content_hash)
        if expired_hashes:
            self._uploaded_hashes.difference_update(expired_hashes)
            self._redis.delete(*map(self._keys.get_dataset_key, expired_hashes))
            for content_hash in expired_hashes:
                del self._unused_since[content_hash]

    def delete_all_datasets(self) -> None:
        """Delete the campaign's datasets, including those that an earlier scheduler uploaded."""
        if keys := list(self._redis.scan_iter(self._keys.get_dataset_key("*"), count=1000)):
            self._redis.delete(*keys)

    def _write_chunks(self, key: str, upload: Upload) -> bool:
        """Write one round trip's chunks, and return whether the upload is complete."""
        batch_size, self._chunks_per_round_trip = self._chunks_per_round_trip, 1  # if this fails
        indices = range(upload.written_count, upload.chunk_count)[:batch_size]
        pipeline = self._redis.pipeline(transaction=False)
        with upload.path.open("rb") as file:
            file.seek(upload.written_count * CHUNK_BYTES)
            for index in indices:
                pipeline.hset(key, index, file.read(CHUNK_BYTES))
        start_time = time.monotonic()
        *_, stored_count = pipeline.expire(key, self._ttl_seconds).hlen(key).execute()
        upload.written_count += len(indices)
        if time.monotonic() - start_time > 2 * _ROUND_TRIP_SECONDS:
            batch_size = max(batch_size // 2, 1)
        elif time.monotonic() - start_time < _ROUND_TRIP_SECONDS and (
            upload.written_count < upload.chunk_count  # or the batch was not full
        ):
            batch_size = min(2 * batch_size, _MAX_CHUNKS_PER_ROUND_TRIP)
        self._chunks_per_round_trip = batch_size
        if stored_count < upload.written_count:  # Redis restarted, and lost the earlier chunks
            upload.written_count = 0
        if upload.written_count < upload.chunk_count:
            return False
        pipeline.hset(key, CHUNK_COUNT_FIELD, upload.chunk_count).expire(key, self._ttl_seconds)
        pipeline.execute()
        logger.debug("uploaded %s to Redis; chunks: %d", upload.path.name, upload.chunk_count)
        return True
