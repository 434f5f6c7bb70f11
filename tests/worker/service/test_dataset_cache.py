"""A worker's cache of dataset files."""

import os
import shutil
import threading

import pytest
from metaloom.worker.service.dataset_cache import DatasetCache


@pytest.fixture
def fetch_dataset(server, tmp_path):
    """A function that fetches 10 bytes into `tmp_path / "cache"`, which holds at most 25."""
    server.client.hset("key", mapping={"0": b"12345", "1": b"67890", "count": 2})
    cache = DatasetCache(tmp_path / "cache", server.client, max_bytes=25)
    return lambda digit: cache.fetch_dataset(digit * 64, "key", "x", threading.Event())


def test_fetch_dataset_over_size_limit_evicts_least_recently_used(fetch_dataset, tmp_path):
    for timestamp, digit in enumerate("ab"):
        os.utime(fetch_dataset(digit), (timestamp, timestamp))
    (tmp_path / "cache" / "users-file.parquet").write_bytes(b"data")
    os.utime(tmp_path / "cache" / "users-file.parquet", (0, 0))
    assert fetch_dataset("c").read_bytes() == b"1234567890"
    names = sorted(path.stem for path in (tmp_path / "cache").glob("*.parquet"))
    assert names == ["b" * 64, "c" * 64, "users-file"]


def test_fetch_dataset_after_directory_was_unusable_recreates_it(fetch_dataset, tmp_path):
    directory = fetch_dataset("a").parent
    shutil.rmtree(directory)
    directory.touch()  # unlike a mode, this stops root too
    with pytest.raises(OSError, match="cache"):
        fetch_dataset("a")
    directory.unlink()
    assert fetch_dataset("a").read_bytes() == b"1234567890"
    assert directory.stat().st_mode & 0o777 == 0o700


def test_fetch_dataset_deletes_abandoned_download(fetch_dataset, tmp_path):
    abandoned_path, active_path = tmp_path / "cache/.1.tmp", tmp_path / "cache/.2.tmp"
    abandoned_path.touch()
    active_path.touch()
    os.utime(abandoned_path, (0, 0))
    fetch_dataset("a")
    assert (abandoned_path.exists(), active_path.exists()) == (False, True)
