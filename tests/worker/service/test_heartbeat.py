"""A worker's registration and the content of its heartbeat."""

import socket
from importlib.metadata import version

import metaloom.api as ml
import pytest
from metaloom.common.messaging.heartbeat import unregister_worker
from metaloom.common.messaging.redis_keys import RedisKeys

from processes import run_metaloom, wait_until

WORKER_NAME = f"w1@{socket.gethostname()}"


def find_references(client, text):
    """Return the keys whose name or members contain `text`."""

    def read_members(key):
        readers = {b"set": client.smembers, b"zset": lambda key: client.zrange(key, 0, -1)}
        return readers.get(client.type(key), lambda _: [])(key)

    keys = client.keys()
    return [key for key in keys if text.encode() in b" ".join([key, *read_members(key)])]


@pytest.mark.parametrize(
    "arguments",
    [{"name": ""}, {"name": "a@b"}, {"name": "a\n"}, {"tags": ["gpu,ssd"]}, {"tags": [1]}],
)
def test_worker_with_invalid_name_or_tag_is_rejected(server, arguments):
    with pytest.raises(ml.InputError, match="must start with a letter or digit"):
        ml.worker(server.url, **arguments)


def test_heartbeat_during_job_describes_worker_and_job(start_worker, job_client, pause_path):
    start_worker("--tag", "gpu", "--allow", "lightgbm", FAULT_PAUSE_FILE=str(pause_path))
    job_client.submit_job(required_tags=("gpu",))
    [running_job] = wait_until(lambda: job_client.read_heartbeat().running_jobs)
    assert running_job.title == "plants · class · other"
    heartbeat = job_client.read_heartbeat()
    assert (heartbeat.worker.name, heartbeat.worker.tags) == (WORKER_NAME, ("gpu",))
    assert heartbeat.worker.versions["lightgbm"] == version("lightgbm")
    assert heartbeat.memory_used_bytes > 50 * 2**20


def test_register_worker_refuses_live_name_and_accepts_crashed_name(
    start_worker, server, job_client
):
    first_worker = start_worker()
    server.client.client_kill_filter(_type="pubsub")  # the worker must subscribe again
    wait_until(lambda: server.client.pubsub_channels("*presence*"))
    duplicate = run_metaloom("worker", "--broker", server.url, "--name", "w1")
    assert duplicate.returncode == 2
    assert f"{WORKER_NAME} is already running" in duplicate.stderr
    assert job_client.read_heartbeat()
    first_worker.kill()
    # As if the restart were immediate, and the crashed worker had been asked to drain.
    keys = RedisKeys("metaloom")
    server.client.persist(keys.get_heartbeat_key(WORKER_NAME))
    server.client.set(keys.get_drain_key(WORKER_NAME), "")
    start_worker()
    assert job_client.wait_for_outcome(job_client.submit_job()) == "done"
    assert not job_client.read_heartbeat().is_draining


@pytest.mark.parametrize("is_killed", [False, True])
def test_unregister_worker_leaves_no_key_or_member(start_worker, server, is_killed):
    worker = start_worker()
    assert any(b"_kombu" in key for key in find_references(server.client, WORKER_NAME))
    if is_killed:
        worker.kill()
        unregister_worker(server.client, RedisKeys("metaloom"), WORKER_NAME)
    else:
        worker.process.terminate()
        assert worker.wait() == 0
    assert find_references(server.client, WORKER_NAME) == []
