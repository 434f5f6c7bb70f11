"""A size-bounded cache of the dataset files that a machine downloads from Redis."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from ...common.files import write_atomically
from .dataset_download import DatasetDownload

logger = logging.getLogger(__name__)

MAX_CACHE_BYTES = 4 * 2**30
# A file that was used this recently is not evicted, because a job may be about to read it.
_EVICTION_GRACE_SECONDS = 60
# A temporary file that has not been written for this long was left by a killed worker.
_TEMPORARY_FILE_MAX_AGE_SECONDS = 86400
_LOCK_POLL_INTERVAL_SECONDS = 0.5


def get_default_cache_directory() -> Path:
    """Return metaloom/datasets under `XDG_CACHE_HOME`, or else under ~/.cache."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "metaloom", "datasets")


class DatasetCache:
    """Dataset files by content hash, with least-recently-used eviction.

    The cache does not verify files. The child process checks the hash when it loads one, and the
    caller removes a corrupt file with `delete_dataset`.
    """

    def __init__(self, directory: Path, client: Any, max_bytes: int = MAX_CACHE_BYTES) -> None:
        self._directory = directory.resolve()
        self._redis = client
        self._max_bytes = max_bytes
        self._downloads: dict[str, DatasetDownload] = {}  # in progress, by content hash
        self._create_directory()

    def fetch_dataset(
        self, content_hash: str, redis_key: str, dataset_name: str, cancelled: threading.Event
    ) -> Path:
        """Return the path of a dataset, downloading it from `redis_key` if it is not cached.

        Raises `LookupError` if the dataset is in neither the cache nor Redis, or if `cancelled` is
        set before it has arrived. Raises `OSError` if the directory is unwritable at the moment.
        """
        path = self._get_path(content_hash)
        with suppress(OSError):  # the file is missing, or the directory is read-only
            os.utime(path)
        if path.is_file():
            return path
        self._create_directory()  # it may have been deleted
        with self._lock_download(content_hash, cancelled):
            if not path.exists():
                download = DatasetDownload(self._redis, redis_key, dataset_name, cancelled)
                self._downloads[content_hash] = download
                try:
                    with (
                        write_atomically(path) as temporary_path,
                        temporary_path.open("wb") as file,
                    ):
                        file.writelines(download.read_chunks())
                finally:
                    self._downloads.pop(content_hash, None)
                self._evict_files()
        return path

    def get_download_fraction(self, content_hash: str) -> float | None:
        """Return the downloaded fraction of a dataset, or None if it is not being downloaded."""
        download = self._downloads.get(content_hash)
        return download.fraction if download else None

    def delete_dataset(self, content_hash: str) -> None:
        """Delete a dataset's file, if it is cached and the directory is writable."""
        with suppress(OSError):
            self._get_path(content_hash).unlink()

    def _create_directory(self) -> None:
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _get_path(self, content_hash: str) -> Path:
        return self._directory / f"{content_hash}.parquet"

    @contextmanager
    def _lock_download(self, content_hash: str, cancelled: threading.Event) -> Iterator[None]:
        """Hold a lock that the machine's workers share, so that they download a dataset once."""
        lock = filelock.FileLock(self._directory / f"{content_hash[:2]}.lock")
        while not lock.is_locked:
            if cancelled.is_set():
                raise LookupError("the job was stopped before its dataset arrived")
            with suppress(filelock.Timeout):
                lock.acquire(timeout=_LOCK_POLL_INTERVAL_SECONDS)
        try:
            yield
        finally:
            lock.release()

    def _evict_files(self) -> None:
        """Delete abandoned downloads, and the least recently used files over the size limit."""
        with suppress(OSError):  # another worker is evicting files too, or owns one
            for path in self._directory.glob(".*.tmp"):
                if time.time() - path.stat().st_mtime > _TEMPORARY_FILE_MAX_AGE_SECONDS:
                    path.unlink()
            # Only files named by a hash, as the directory may also hold the user's own.
            cached_paths = self._directory.glob("[0-9a-f]" * 64 + ".parquet")
            files = [(path.stat(), path) for path in cached_paths]
            cumulative_bytes = 0
            for stat, path in sorted(files, key=lambda file: -file[0].st_mtime):
                cumulative_bytes += stat.st_size
                age_seconds = time.time() - stat.st_mtime
                if cumulative_bytes > self._max_bytes and age_seconds > _EVICTION_GRACE_SECONDS:
                    path.unlink()
                    logger.debug("evicted %s from the dataset cache", path)
