"""The parts of the wire format that all versions of Metaloom share, and that must never change."""

import msgspec
from metaloom.common.messaging.heartbeat import Heartbeat
from metaloom.common.messaging.redis_keys import RedisKeys, get_worker_queue_name
from metaloom.common.messaging.results import WorkerInfo


def test_heartbeat_json_matches_first_release():
    worker = WorkerInfo(
        name="w1", slot_count=2, versions={"metaloom": "0.1.0"}, calibration_seconds=0.5
    )
    heartbeat = Heartbeat(worker=worker, queue_name="metaloom-2-sklearn-1.10", job_ids=["a"])
    expected_json = (
        b'{"worker":{"name":"w1","slots":2,"versions":{"metaloom":"0.1.0"},"pace":0.5},'
        b'"queue":"metaloom-2-sklearn-1.10","jobs":["a"]}'
    )
    # Later releases only add keys, which a decoder ignores.
    fields, expected_fields = msgspec.to_builtins(heartbeat), msgspec.json.decode(expected_json)
    assert fields.pop("worker").items() >= expected_fields.pop("worker").items()
    assert fields.items() >= expected_fields.items()
    assert msgspec.json.decode(expected_json, type=Heartbeat) == heartbeat


def test_worker_keys_match_first_release():
    keys = RedisKeys("team")
    assert keys.workers == "team:workers"
    assert keys.get_heartbeat_key("w1") == "team:worker:w1"
    assert keys.get_queue_key(get_worker_queue_name("w1")) == "team:only-w1"
