"""An estimator's descendants when its scheduler or worker is killed, or has other packages."""

import shutil
import signal

import metaloom.api as ml
import psutil
import pytest

import faulty_estimators
from processes import have_all_exited, wait_until
from synthetic_data import write_portfolio


def write_parallel_portfolio(directory, *steps):
    path = directory / "parallel.toml"
    path.write_text(
        '[algorithms.parallel]\nestimator = "parallel_estimators.ParallelClassifier"\n'
        f"parameters = {{ steps = {list(steps)}, marker_path = '{directory / 'marker'}' }}\n"
    )
    return path


def wait_for_child(directory):
    """Wait until a fit has written the marker, and return its process."""
    path = directory / "marker"
    return psutil.Process(int(wait_until(lambda: path.exists() and path.read_text())))


@pytest.mark.parametrize(
    ("command", "signal_name", "recipient"),
    [
        ("collect", "SIGKILL", "process"),
        ("collect", "SIGKILL", "group"),
        ("collect", "SIGKILL", "reaper"),
        ("collect", "SIGHUP", "group"),
        ("worker", "SIGTERM", "process"),
        ("worker", "SIGHUP", "process"),
    ],
)
def test_descendants_after_signal_all_exit(
    start, data, tmp_path, request, command, signal_name, recipient
):
    portfolio = write_parallel_portfolio(tmp_path, "start_sleepers", "write_marker", "hang")
    arguments = ["collect", data, "--portfolio", portfolio]
    if command == "worker":
        options = ["--broker", request.getfixturevalue("server").url]
        start(*arguments, *options)
        parent = start("worker", *options, "--concurrency", 1, "--allow", "parallel_estimators")
    else:
        parent = start(*arguments, "--workers", 1)
    child = wait_for_child(tmp_path)
    processes = [child.parent(), child, *child.children(recursive=True)]
    assert len(processes) >= 5
    signal_number = signal.Signals[signal_name]
    if recipient == "group":
        parent.signal_group(signal_number)
    elif recipient == "process":
        parent.process.send_signal(signal_number)
    else:
        # The supervisor must have scanned the descendants, which it does ten times a second.
        scheduler = psutil.Process(parent.process.pid)
        read_count = scheduler.io_counters().read_count
        wait_until(lambda: scheduler.io_counters().read_count > read_count + 500)
        child.parent().send_signal(signal_number)
    wait_until(lambda: have_all_exited(processes), timeout_seconds=30)


def test_descendants_of_suspended_scheduler_stop_and_resume(start, data, tmp_path):
    portfolio = write_parallel_portfolio(tmp_path, "wait_for_subprocess")
    scheduler = start("collect", data, "--portfolio", portfolio, "--workers", 1)
    child = wait_for_child(tmp_path)
    processes = [child, *child.children()]
    for signal_number, expected_status in [
        (signal.SIGSTOP, "stopped"),
        (signal.SIGCONT, "sleeping"),
    ]:
        scheduler.signal_group(signal_number)
        wait_until(lambda expected=expected_status: {p.status() for p in processes} == {expected})
    scheduler.signal_group(signal.SIGTERM)
    assert scheduler.wait() == 130
    assert have_all_exited(processes)
    assert ml.status(tmp_path / "process-0" / "campaign").failed_runs == 0


def install_distribution(directory, version):
    """Install `faulty_estimators` as `version` in `directory`, and return it for PYTHONPATH."""
    metadata_directory = directory / f"faulty_estimators-{version}.dist-info"
    metadata_directory.mkdir(parents=True)
    (metadata_directory / "METADATA").write_text(f"Name: faulty_estimators\nVersion: {version}\n")
    shutil.copy(faulty_estimators.__file__, directory)
    return str(directory)


def test_worker_with_other_package_series_is_named_and_stores_no_run(
    start, start_worker, server, data, tmp_path
):
    campaign = tmp_path / "campaign"
    old_worker = start_worker(PYTHONPATH=install_distribution(tmp_path / "old", "3.0.2"))
    old_worker.wait_for_output("is ready")
    scheduler = start(
        *("collect", data, "--campaign", campaign, "--broker", server.url, "--folds", 2),
        *("--portfolio", write_portfolio(tmp_path / "portfolio.toml")),
        PYTHONPATH=install_distribution(tmp_path / "scheduler", "3.4.1"),
    )
    reason = (
        "package faulty_estimators has version 3.0.2, but the campaign uses 3.4.1; "
        "install 'faulty_estimators==3.4.*'"
    )
    scheduler.wait_for_output(reason)
    new_worker = start_worker(PYTHONPATH=install_distribution(tmp_path / "new", "3.4.0"))
    assert scheduler.wait() == 0
    [excluded] = [worker for worker in ml.status(campaign).workers if worker.error]
    assert excluded.name.startswith(f"worker-{old_worker.process.pid}-")
    assert reason in excluded.error
    runs = ml.table("runs", campaign).query("algorithm == 'other'")
    assert runs["status"].tolist() == ["ok"] * 12
    assert runs["worker"].str.startswith(f"worker-{new_worker.process.pid}-").all()
