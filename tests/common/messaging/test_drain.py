"""The errors of a drain request. tests/worker/service/ drains real workers."""

import metaloom.api as ml
import msgspec
import pytest
from metaloom.common.messaging.heartbeat import Heartbeat
from metaloom.common.messaging.results import WorkerInfo


def store_heartbeat(server, worker_name, ttl_seconds=60):
    heartbeat = Heartbeat(WorkerInfo(worker_name, 1, {}, 1.0), "queue", [])
    server.client.sadd("metaloom:workers", worker_name)
    server.client.set(f"metaloom:worker:{worker_name}", msgspec.json.encode(heartbeat), ttl_seconds)


def test_drain_unknown_or_ambiguous_name_lists_candidates(server):
    with pytest.raises(ml.InputError, match="nor is any other"):
        ml.drain("gpu", server.url)
    for worker_name in ("gpu@a", "gpu@b", "gpu-2@a"):
        store_heartbeat(server, worker_name)
    server.client.sadd("metaloom:workers", "expired@a")
    with pytest.raises(ml.InputError, match=r"ambiguous; use one of gpu@a, gpu@b$"):
        ml.drain("gpu", server.url)
    with pytest.raises(ml.InputError, match=r"not online; use one of gpu-2@a, gpu@a, gpu@b$"):
        ml.drain("expired", server.url)
    assert not server.client.keys("*drain*")


def test_drain_crashed_worker_raises_error(server):
    store_heartbeat(server, "gpu@a", ttl_seconds=4)
    with pytest.raises(ml.MetaloomError, match="gpu@a has not responded"):
        ml.drain("gpu", server.url, wait=True)
