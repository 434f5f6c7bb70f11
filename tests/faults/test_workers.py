"""Worker faults: processes that are killed, hang, are suspended or are misconfigured."""

import re
import signal
import time
from collections import Counter
from importlib.metadata import version

import metaloom.api as ml
import psutil
import pytest
from metaloom.common.messaging.redis_keys import get_shared_queue_name
from metaloom.scheduler.executors.worker_health import MAX_CONSECUTIVE_FAILURES

from processes import have_all_exited, wait_until
from synthetic_data import load_dataset


@pytest.fixture
def flag_path(tmp_path):
    """An existing file for `FAULT_HANG_FILE` or `FAULT_PAUSE_FILE`. Deleting it ends the fault."""
    path = tmp_path / "flag"
    path.touch()
    return path


def get_worker_error(worker, campaign):
    """Return the error that `status` shows for `worker`, which must be the only one with any."""
    [worker_status] = [status for status in ml.status(campaign.directory).workers if status.error]
    assert worker_status.name.startswith(f"worker-{worker.process.pid}-")
    return worker_status.error


@pytest.mark.parametrize("target", ["child", "worker", "worker by SIGTERM"])
def test_job_of_killed_process_restarts_within_30_seconds(
    campaign, start_worker, server, flag_path, target
):
    first_worker = start_worker(FAULT_HANG_FILE=str(flag_path))
    campaign.start_scheduler(server.url, sleep_seconds=0)
    campaign.wait_for_fits(1)
    [hung_fit] = campaign.read_fits()
    start_worker().wait_for_output("is ready")
    descendants, kill_time = first_worker.get_descendants(), time.monotonic()
    flag_path.unlink()
    if target == "child":
        psutil.Process(hung_fit.pid).kill()
    else:
        first_worker.process.send_signal(signal.SIGKILL if target == "worker" else signal.SIGTERM)
        assert first_worker.wait() == (-signal.SIGKILL if target == "worker" else 0)
        wait_until(lambda: have_all_exited(descendants), timeout_seconds=10)

    def count_attempts():
        return sum(fit.data_checksum == hung_fit.data_checksum for fit in campaign.read_fits())

    wait_until(lambda: count_attempts() == 2)
    assert time.monotonic() - kill_time < 30
    campaign.assert_matches_reference()


def test_job_longer_than_lease_runs_once(campaign, start_worker, server, flag_path):
    start_worker(FAULT_HANG_FILE=str(flag_path), FAULT_HANG_SECONDS="45")
    campaign.start_scheduler(server.url, sleep_seconds=0)
    campaign.wait_for_fits(1)
    flag_path.unlink()
    start_worker()
    campaign.assert_matches_reference()
    assert set(Counter(fit.data_checksum for fit in campaign.read_fits()).values()) == {1}


def test_late_result_of_suspended_worker_is_stored_once(campaign, start_worker, server):
    worker = start_worker()
    worker.wait_for_output("is ready")
    campaign.start_scheduler(server.url, "--time-limit", 8, sleep_seconds=0.6)
    campaign.wait_for_fits(2)
    worker.signal_group(signal.SIGSTOP)
    campaign.scheduler.wait_for_output("no worker is online")
    # Once the worker's job is declared lost, every remaining job is in the queue.
    [jobs_key] = server.client.keys("metaloom:campaign:*:jobs")
    queue_key = f"metaloom:{get_shared_queue_name()}"
    wait_until(lambda: server.client.hlen(jobs_key) == server.client.llen(queue_key))
    worker.signal_group(signal.SIGCONT)
    start_worker(slot_count=2)
    campaign.assert_matches_reference()


def test_repeated_preemption_is_not_stored_as_crash(campaign, start_worker, server, flag_path):
    campaign.start_scheduler(server.url, sleep_seconds=0)
    for attempt in range(1, 5):
        worker = start_worker(FAULT_HANG_FILE=str(flag_path))
        campaign.wait_for_fits(attempt)
        psutil.Process(campaign.read_fits()[-1].pid).kill()
        time.sleep(0.2)  # preemption signals the parent shortly after it kills the child
        worker.signal_group(signal.SIGTERM)
        worker.wait()
    start_worker()
    campaign.assert_matches_reference()


@pytest.mark.parametrize(
    ("fault", "expected_error"),
    [("raise", "ValueError: injected fault"), ("segfault", "the process died of signal 11")],
)
def test_worker_that_fails_every_job_is_excluded(
    campaign, start_worker, server, flag_path, fault, expected_error
):
    faulty_worker = start_worker(FAULT_TYPE=fault)
    # Paused, or it could finish the campaign while the faulty worker restarts its child process.
    healthy_worker = start_worker(FAULT_PAUSE_FILE=str(flag_path))
    for worker in (faulty_worker, healthy_worker):
        worker.wait_for_output("is ready")
    campaign.start_scheduler(server.url, sleep_seconds=0)
    campaign.wait_for_fits(MAX_CONSECUTIVE_FAILURES + 1)
    flag_path.unlink()
    campaign.assert_matches_reference()
    worker_error = get_worker_error(faulty_worker, campaign)
    assert worker_error.startswith("cannot run other: ")
    assert f"succeeded on other workers; last error: {expected_error}" in worker_error


@pytest.mark.parametrize(
    ("sklearn_version", "error_pattern"),
    [
        (version("scikit-learn"), r"cannot run other: .*faulty_estimators"),
        ("0.1.0", r"incompatible versions: it has Metaloom \S+ and scikit-learn 0\.1\.0"),
    ],
    ids=["package", "version"],
)
def test_worker_with_missing_package_or_other_version_is_excluded(
    campaign, start_worker, server, tmp_path, flag_path, sklearn_version, error_pattern
):
    # This PYTHONPATH lacks faulty_estimators, and overrides the version of scikit-learn.
    dist_info = tmp_path / "site" / "scikit_learn-0.dist-info"
    dist_info.mkdir(parents=True)
    (dist_info / "METADATA").write_text(f"Name: scikit-learn\nVersion: {sklearn_version}\n")
    faulty_worker = start_worker(PYTHONPATH=str(dist_info.parent))
    healthy_worker = start_worker(FAULT_PAUSE_FILE=str(flag_path))
    for worker in (faulty_worker, healthy_worker):
        worker.wait_for_output("is ready")
    campaign.start_scheduler(server.url, sleep_seconds=0)
    campaign.scheduler.wait_for_output(f"worker-{faulty_worker.process.pid}-")
    flag_path.unlink()
    campaign.assert_matches_reference()
    worker_error = get_worker_error(faulty_worker, campaign)
    assert re.match(error_pattern, worker_error)
    assert worker_error in campaign.scheduler.output


def test_failure_on_every_worker_is_attributed_to_algorithm(campaign, start_worker, server):
    for worker in (start_worker(), start_worker()):
        worker.wait_for_output("is ready")
    campaign.start_scheduler(server.url, sleep_seconds=0, fault="raise")
    assert campaign.scheduler.wait() == 0
    status = ml.status(campaign.directory)
    assert (status.failed_runs, len(campaign.read_fits())) == (30, 60)
    assert not any(worker.error for worker in status.workers)


def test_scheduler_without_eligible_worker_reports_reason(campaign, start_worker, start, server):
    campaign.start_scheduler(server.url)
    scheduler = campaign.scheduler
    scheduler.wait_for_output("no worker is online; start one on any machine with `metaloom worker")
    wait_until(lambda: "no worker" in (ml.status(campaign.directory).blocked_reason or ""))
    start("worker", "--broker", server.url, "--concurrency", 1)
    scheduler.wait_for_output("--allow faulty_estimators")
    start_worker(slot_count=2)
    campaign.assert_matches_reference()


def test_corrupt_cached_dataset_is_downloaded_again(campaign, start_worker, server, data, tmp_path):
    cache_directory = tmp_path / "cache"
    cache_directory.mkdir()
    content_hash = load_dataset(data / "north.csv").dataset.hash
    (cache_directory / f"{content_hash}.parquet").write_text("corrupt")
    start_worker("--cache", cache_directory, slot_count=2)
    campaign.start_scheduler(server.url)
    campaign.assert_matches_reference()


def test_two_campaigns_on_one_worker_both_progress(campaign, second_campaign, start_worker, server):
    campaign.start_scheduler(server.url, sleep_seconds=0.3)
    second_campaign.start_scheduler(server.url, fold_count=4, sleep_seconds=0.3)
    for scheduler in (campaign.scheduler, second_campaign.scheduler):
        scheduler.wait_for_output("no worker is online")
    start_worker(slot_count=2)
    campaign.wait_for_fits(20)
    assert len(second_campaign.read_fits()) >= 8
    campaign.assert_matches_reference()
    second_campaign.assert_matches_reference()
    assert not server.client.keys("metaloom:campaign:*")


def test_child_in_native_code_exits_with_killed_scheduler(campaign):
    campaign.start_scheduler("", "--workers", 1, fault="hang")
    campaign.wait_for_fits(1)
    descendants = campaign.scheduler.get_descendants()
    campaign.scheduler.process.kill()
    wait_until(lambda: have_all_exited(descendants), timeout_seconds=10)
