"""Downloading a dataset over a slow or unreliable link."""

import threading
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from metaloom.worker.service.dataset_download import DatasetDownload

from network_link import NetworkLink
from processes import wait_until


def test_download_at_2_mbit_reports_progress_resumes_and_keeps_lease(
    start_worker, server, job_client
):
    # About 3.6 MB, which takes longer than a heartbeat's TTL.
    values = np.random.default_rng(0).random((20_000, 20))
    frame = pd.DataFrame(values).add_prefix("x").assign(label=["a", "b"] * 10_000)
    with closing(NetworkLink(server.port, bytes_per_second=250_000)) as proxy:
        worker = start_worker(broker_url=proxy.url)
        job_id = job_client.submit_job(frame)
        job_client.wait_for_lease(job_id)
        fractions = []

        def has_reached(fraction):
            if job_client.read_results(job_id):
                return True
            heartbeat = job_client.read_heartbeat()
            assert heartbeat.job_ids == [job_id] or job_client.read_results(job_id)
            fractions.extend(
                filter(None, (job.download_fraction for job in heartbeat.running_jobs))
            )
            return fractions and fractions[-1] > fraction

        wait_until(lambda: has_reached(0.5))
        for _ in range(2):  # the client itself repeats a request once
            forwarded_bytes = proxy.forwarded_bytes
            proxy.drop_connections()
            wait_until(lambda: proxy.forwarded_bytes > forwarded_bytes + 50_000)  # noqa: B023
        wait_until(lambda: has_reached(1))
        assert job_client.wait_for_outcome(job_id) == "done"
    assert len(set(fractions)) > 2
    assert fractions == sorted(fractions)
    assert proxy.forwarded_bytes < 1.5 * values.nbytes + 500_000
    assert worker.output.count("downloading plants: ") > 1


def test_read_chunks_on_fast_link_batches_requests(server):
    chunks = [index.to_bytes(1024) for index in range(1000)]
    server.client.hset("key", mapping=dict(enumerate(chunks)) | {"count": len(chunks)})
    download = DatasetDownload(server.client, "key", "plants", threading.Event())
    assert list(download.read_chunks()) == chunks
    assert server.client.info("commandstats")["cmdstat_hmget"]["calls"] < 20


def test_read_chunks_after_cancellation_stops(server):
    server.client.hset("key", mapping={"0": b"1", "1": b"2", "count": 2})
    cancelled = threading.Event()
    chunks = DatasetDownload(server.client, "key", "plants", cancelled).read_chunks()
    next(chunks)
    cancelled.set()
    with pytest.raises(LookupError, match="stopped"):
        next(chunks)
