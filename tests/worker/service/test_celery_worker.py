"""How a worker drains, handles signals and survives a failover of Redis."""

import signal
from contextlib import closing

import metaloom.api as ml
import pytest
from metaloom.common.messaging.redis_keys import get_shared_queue_name

from network_link import NetworkLink
from processes import (
    PASSWORD,
    RedisServer,
    find_free_port,
    have_all_exited,
    run_metaloom,
    wait_until,
)


def test_drain_finishes_running_job_and_takes_no_other(
    start, start_worker, server, job_client, pause_path
):
    worker = start_worker(slot_count=2, FAULT_PAUSE_FILE=str(pause_path))
    running_id = job_client.submit_job()
    job_client.wait_for_lease(running_id)
    worker_name = ml.drain("w1", server.url)
    assert job_client.read_heartbeat().is_draining
    queued_id = job_client.submit_job()
    command = start("drain", worker_name, "--broker", server.url, "--wait")
    wait_until(lambda: job_client.read_heartbeat().running_jobs[0].elapsed_seconds > 7)
    assert job_client.read_heartbeat().job_ids == [running_id]
    assert command.process.poll() is None
    pause_path.unlink()
    assert (command.wait(), worker.wait()) == (0, 0)
    assert "has finished its jobs" in command.output
    assert job_client.wait_for_outcome(running_id) == "done"
    assert server.client.llen(f"metaloom:{get_shared_queue_name()}") == 1
    assert not server.client.keys("*w1*")
    start_worker()
    assert job_client.wait_for_outcome(queued_id) == "done"


@pytest.mark.parametrize(
    ("signal_number", "expected_exit_code"), [(signal.SIGHUP, 0), (signal.SIGINT, 130)]
)
def test_signal_hands_back_jobs_and_ends_all_processes(
    start_worker, job_client, pause_path, signal_number, expected_exit_code
):
    # The test runner may itself ignore these signals.
    prefix = ["env", "--default-signal=HUP,INT"]
    worker = start_worker(command_prefix=prefix, FAULT_PAUSE_FILE=str(pause_path))
    job_id = job_client.submit_job()
    job_client.wait_for_lease(job_id)
    descendants = worker.get_descendants()
    worker.process.send_signal(signal_number)
    assert worker.wait() == expected_exit_code
    assert job_client.wait_for_outcome(job_id) == "lost"
    assert not job_client.read_heartbeat()
    wait_until(lambda: have_all_exited(descendants))


def test_sighup_under_nohup_is_ignored(start_worker, job_client):
    worker = start_worker(command_prefix=["nohup"])
    worker.signal_group(signal.SIGHUP)
    assert job_client.wait_for_outcome(job_client.submit_job()) == "done"
    assert worker.output.count("is ready") == 1


def test_worker_after_demotion_and_promotion_continues(
    start_worker, server, job_client, pause_path
):
    worker = start_worker(slot_count=2, FAULT_PAUSE_FILE=str(pause_path))
    job_id = job_client.submit_job()
    job_client.wait_for_lease(job_id)
    server.client.replicaof("127.0.0.1", find_free_port())
    pause_path.unlink()
    worker.wait_for_output("is a read-only replica")
    server.client.replicaof("NO", "ONE")
    assert job_client.wait_for_outcome(job_id) == "done"
    assert job_client.wait_for_outcome(job_client.submit_job()) == "done"
    assert "Traceback" not in worker.output


def test_worker_after_address_moves_uses_new_primary(
    start_worker, server, create_job_client, tmp_path
):
    (tmp_path / "primary").mkdir()
    primary = RedisServer(tmp_path / "primary")
    try:
        with closing(NetworkLink(server.port)) as proxy:
            worker = start_worker(broker_url=proxy.url)
            proxy.target_port = primary.port  # open connections still lead to the old server
            server.client.replicaof("127.0.0.1", find_free_port())
            job_client = create_job_client(primary)
            assert job_client.wait_for_outcome(job_client.submit_job()) == "done"
            wait_until(job_client.read_heartbeat)
            ml.drain("w1", primary.url, wait=True)
            assert worker.wait() == 0
    finally:
        primary.kill()


def test_worker_after_fatal_broker_error_exits_with_failure(start_worker, server):
    worker = start_worker()
    server.client.execute_command("ACL", "SETUSER", "default", "-brpop")
    assert worker.wait() == 1
    assert "error: permission denied by Redis" in worker.output
    assert "Traceback" not in worker.output


def test_worker_without_redis_exits_with_failure(server):
    server.kill()
    process = run_metaloom("worker", "--broker", server.url)
    assert process.returncode == 1
    assert "cannot use Redis" in process.stderr
    assert PASSWORD not in process.stderr
