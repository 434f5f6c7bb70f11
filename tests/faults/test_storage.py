"""Storage faults: Redis restarts or runs out of memory, or the disk is full."""

import sqlite3
import time

import pytest
from metaloom.common.messaging.heartbeat import HEARTBEAT_TTL_SECONDS
from metaloom.scheduler.executors.worker_registry import LOST_JOB_TIMEOUT_SECONDS

from processes import METALOOM, BackgroundProcess, build_unshare_prefix

# Long enough for every lease to expire and every job to time out.
OUTAGE_SECONDS = HEARTBEAT_TTL_SECONDS + LOST_JOB_TIMEOUT_SECONDS + 2


@pytest.mark.parametrize("has_snapshot", [False, True], ids=["empty", "stale snapshot"])
def test_campaign_after_redis_restart_matches_reference(
    campaign, start_worker, server, has_snapshot
):
    start_worker()
    campaign.start_scheduler(server.url)
    campaign.wait_for_fits(3)
    if has_snapshot:
        server.client.save()
    campaign.wait_for_fits(9)
    server.kill()
    campaign.scheduler.wait_for_output("cannot use Redis")
    server.start()
    campaign.assert_matches_reference()
    assert not server.client.keys("metaloom:campaign:*")


def test_campaign_after_redis_out_of_memory_matches_reference(campaign, start_worker, server):
    worker = start_worker()
    campaign.start_scheduler(server.url)
    campaign.wait_for_fits(6)
    server.client.config_set("maxmemory", 1)
    campaign.scheduler.wait_for_output("is out of memory; raise its maxmemory")
    time.sleep(OUTAGE_SECONDS)
    server.client.config_set("maxmemory", 0)
    campaign.assert_matches_reference()
    assert worker.process.poll() is None


def test_scheduler_on_full_disk_exits_with_database_intact(campaign, tmp_path, linux_namespaces):
    # The campaign is on a small file system, which is filled after the first fit. It is copied
    # out when the scheduler exits.
    directory, copy_directory = campaign.directory, tmp_path / "copy"
    directory.mkdir()
    script = (
        f"mount -t tmpfs -o size=2m disk {directory}; "
        f"(until [ -s {campaign.log_path} ]; do sleep 0.1; done; "
        f"cat /dev/zero > {directory}/fill) & "
        f'"$@"; status=$?; cp -r {directory} {copy_directory}; exit $status'
    )
    command_prefix = build_unshare_prefix("--mount", script)
    campaign.start_scheduler(
        "", "--workers", 1, fold_count=20, sleep_seconds=0.02, command_prefix=command_prefix
    )
    assert campaign.scheduler.wait() == 1
    assert "disk is full; what was saved is intact" in campaign.scheduler.output
    assert "Traceback" not in campaign.scheduler.output
    copy_directory.replace(directory)
    database = sqlite3.connect(directory / "campaign.db")
    assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    campaign.scheduler = BackgroundProcess(
        [METALOOM, "collect", "--campaign", directory], tmp_path / "log"
    )
    campaign.assert_matches_reference()
