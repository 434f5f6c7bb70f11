"""Read a dataset's chunks from Redis, over a link of any speed."""

import logging
import threading
import time
from collections.abc import Iterator
from typing import Any

import redis

from ...common.messaging.redis_keys import CHUNK_COUNT_FIELD

logger = logging.getLogger(__name__)

# A request asks for the chunks that should arrive in this time. On a slow link the heartbeat then
# never queues behind much data, and on a fast one small chunks cost few round trips.
_TARGET_REQUEST_SECONDS = 1.0
_MAX_REQUEST_BYTES = 4 * 2**20
_MAX_BATCH_GROWTH = 4
_RETRY_INTERVAL_SECONDS = 1
_LOG_INTERVAL_SECONDS = 5


class DatasetDownload:
    """One download of the hash `redis_key`. Other threads may read its progress in `fraction`."""

    def __init__(
        self, client: Any, redis_key: str, dataset_name: str, cancelled: threading.Event
    ) -> None:
        self._redis = client
        self._redis_key = redis_key
        self._dataset_name = dataset_name
        self._cancelled = cancelled
        self._start_time = self._last_log_time = time.monotonic()
        self._received_bytes = 0
        self.fraction = 0.0

    def read_chunks(self) -> Iterator[bytes]:
        """Yield the chunks in order. After a Redis error, resume at the first missing one.

        Raises `LookupError` if Redis does not have the dataset, or if the download is cancelled.
        """
        chunk_index, batch_size = 0, 1
        chunk_count: int | None = None
        while chunk_index != chunk_count:
            if self._cancelled.is_set():
                raise LookupError("the job was stopped before its dataset arrived")
            indices = range(chunk_index, min(chunk_index + batch_size, chunk_count or 1))
            request_time = time.monotonic()
            try:
                count, *chunks = self._redis.hmget(self._redis_key, [CHUNK_COUNT_FIELD, *indices])
            except redis.RedisError as error:
                logger.debug("resuming %s at chunk %d: %s", self._dataset_name, chunk_index, error)
                batch_size = 1
                self._cancelled.wait(_RETRY_INTERVAL_SECONDS)
                continue
            # Another count means that the dataset was uploaded again, in chunks of another size.
            if count is None or None in chunks or chunk_count not in (None, int(count)):
                raise LookupError("the dataset is not in Redis")
            batch_size = _compute_batch_size(chunks, time.monotonic() - request_time)
            chunk_index, chunk_count = indices.stop, int(count)
            self._report_progress(chunk_index / chunk_count, sum(map(len, chunks)))
            yield from chunks

    def _report_progress(self, fraction: float, byte_count: int) -> None:
        """Update `fraction`, and log it at intervals and at the end. A fast download is silent."""
        self.fraction = fraction
        self._received_bytes += byte_count
        now = time.monotonic()
        elapsed_seconds = now - self._start_time
        if fraction == 1 or now - self._last_log_time >= _LOG_INTERVAL_SECONDS:
            self._last_log_time = now
            logger.log(
                logging.INFO if elapsed_seconds >= _LOG_INTERVAL_SECONDS else logging.DEBUG,
                "downloading %s: %d%% (%.1f MiB in %.0f s)",
                self._dataset_name,
                100 * fraction,
                self._received_bytes / 2**20,
                elapsed_seconds,
            )


def _compute_batch_size(chunks: list[bytes], elapsed_seconds: float) -> int:
    """Return the number of chunks to request next, after `chunks` took `elapsed_seconds`."""
    growth = min(
        _MAX_BATCH_GROWTH,
        _TARGET_REQUEST_SECONDS / max(elapsed_seconds, 1e-6),
        _MAX_REQUEST_BYTES / max(sum(map(len, chunks)), 1),
    )
    return max(1, int(len(chunks) * growth))
