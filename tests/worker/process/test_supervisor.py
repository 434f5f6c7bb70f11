"""The limits, CPU time and diagnostics of a real child process and its descendants."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import msgspec
import psutil
import pytest
from metaloom.common.config.portfolio import Algorithm
from metaloom.common.config.settings import EvaluationProtocol, ResourceLimits
from metaloom.common.errors import MAX_MESSAGE_LENGTH
from metaloom.common.messaging.jobs import EvaluateJob
from metaloom.worker.process.diagnostics import MAX_TRACEBACK_LENGTH, MAX_WARNING_COUNT
from metaloom.worker.process.resources import MIN_DEFAULT_MEMORY
from metaloom.worker.process.supervisor import ProcessSupervisor
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from parallel_estimators import BURN_SECONDS
from processes import have_all_exited, wait_until
from synthetic_data import load_dataset, make_plants

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="requires Linux")


class JobRunner:
    """Runs jobs of two folds under one supervisor."""

    def __init__(self, directory):
        self._dataset = load_dataset(make_plants()).dataset
        self._dataset_path = directory / "data.parquet"
        self._dataset_path.write_bytes(self._dataset.to_parquet())
        self.marker_path = directory / "marker"
        self.supervisor = ProcessSupervisor(["parallel_estimators"], 1)

    def run_algorithm(self, algorithm, **limits):
        job = EvaluateJob(
            dataset_hash=self._dataset.hash,
            dataset_name="plants",
            target_index=4,
            target_name="class",
            algorithms={"algorithm": algorithm},
            runs=[("algorithm", 0), ("algorithm", 1)],
            protocol=EvaluationProtocol(folds=2),
            limits=ResourceLimits(**{"timeout_seconds": 120} | limits),
        )
        return list(self.supervisor.run_job(job, self._dataset_path, threading.Event()))

    def run_steps(self, *steps, **limits):
        self.marker_path.unlink(missing_ok=True)
        parameters = {"steps": steps, "marker_path": str(self.marker_path)}
        algorithm = Algorithm("parallel_estimators.ParallelClassifier", parameters)
        return self.run_algorithm(algorithm, **limits)

    def run_and_interrupt(self, interrupt, *steps):
        """Call `interrupt` with the child at the first marker. Return the results and the tree."""
        self.marker_path.unlink(missing_ok=True)
        with ThreadPoolExecutor() as executor:
            future = executor.submit(self.run_steps, *steps)
            child = wait_until(self.find_child)
            processes = [child, *child.children(recursive=True)]
            interrupt(child)
            return future.result(), processes

    def find_child(self):
        """Return the process that wrote the marker, or None."""
        pid = self.marker_path.exists() and self.marker_path.read_text()
        return psutil.Process(int(pid)) if pid else None


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    runner = JobRunner(tmp_path_factory.mktemp("supervisor"))
    with closing(runner.supervisor):
        yield runner


def test_supervisor_starts_child_without_importing_sklearn():
    code = (
        "import sys; from metaloom.worker.process.supervisor import ProcessSupervisor; "
        "ProcessSupervisor([], 1).close(); print('sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_memory_of_two_joblib_workers_is_within_lowest_default_limit(runner):
    algorithm = Algorithm.of(GridSearchCV(SVC(), {"C": [1, 2]}, n_jobs=2))
    *runs, finished = runner.run_algorithm(algorithm, memory_bytes=MIN_DEFAULT_MEMORY)
    assert ([run.status for run in runs], finished.outcome) == (["ok", "ok"], "done")


@pytest.mark.parametrize("method", ["joblib", "pool", "subprocess", "orphan"])
def test_cpu_time_of_descendants_is_charged_once(runner, method):
    *runs, _ = runner.run_steps(f"burn_in_{method}")
    for run in runs:
        assert (run.status, run.traceback, run.warnings) == ("ok", None, [])
        assert run.cpu_seconds >= run.fit_seconds >= 1.9 * BURN_SECONDS
    # The first run may start a pool.
    assert runs[1].cpu_seconds < 3.5 * BURN_SECONDS


def test_idle_pool_of_earlier_job_is_neither_charged_nor_limited(runner):
    runner.run_steps("burn_in_joblib")
    *runs, finished = runner.run_steps("burn_in_subprocess", memory_bytes=50 << 20)
    assert finished.outcome == "done"
    assert all(run.cpu_seconds < 3.5 * BURN_SECONDS for run in runs)


def test_memory_shared_with_forks_counts_once(runner):
    assert runner.run_steps("share_with_forks", memory_bytes=250 << 20)[-1].outcome == "done"


def test_subprocess_of_estimator_can_be_terminated(runner):
    assert runner.run_steps("terminate_subprocess", timeout_seconds=30)[-1].outcome == "done"


def test_error_with_same_cause_has_identical_diagnostics(runner):
    first_run, second_run, _ = runner.run_steps("warn", "raise_error")
    assert (
        first_run.message == "ValueError: <object object at <address>> failed in pid <pid> with 42"
    )
    assert first_run.warnings == second_run.warnings == ["RuntimeWarning: gap is <number>"]
    assert first_run.traceback == second_run.traceback
    lines = first_run.traceback.splitlines()
    assert (lines[0], lines[-1]) == ("Traceback (most recent call last):", first_run.message)
    assert lines[1].startswith('  File "parallel_estimators.py", line ')
    assert "in raise_error" in first_run.traceback


def test_error_with_huge_diagnostics_is_truncated(runner):
    run = runner.run_steps("flood")[0]
    assert len(run.traceback) <= MAX_TRACEBACK_LENGTH
    assert "in flood" in run.traceback
    assert [len(text) for text in run.warnings] == [MAX_MESSAGE_LENGTH] * MAX_WARNING_COUNT
    msgspec.json.encode(run)


@pytest.mark.parametrize(
    ("step", "expected_outcome", "timeout_seconds"),
    [("exhaust_memory", "memout", 120), ("segfault", "crash", 120), ("hang", "timeout", 1)],
)
def test_interrupted_run_keeps_stack_and_warnings(runner, step, expected_outcome, timeout_seconds):
    [finished] = runner.run_steps("warn", step, timeout_seconds=timeout_seconds)
    assert finished.outcome == expected_outcome
    assert finished.warnings == ["RuntimeWarning: gap is <number>"]
    assert finished.traceback.index("in fit") < finished.traceback.index(f"in {step}")
    assert finished.traceback.splitlines()[1].startswith('  File "parallel_estimators.py"')


def test_memout_of_descendants_is_charged_their_cpu_time(runner):
    steps = "burn_in_subprocess", "burn_in_orphan", "allocate_in_subprocesses", "hang"
    [finished] = runner.run_steps(*steps, memory_bytes=250 << 20)
    assert finished.outcome == "memout"
    assert finished.cpu_seconds >= 3.8 * BURN_SECONDS


def test_busy_descendant_of_finished_job_is_killed(runner):
    steps = "burn_forever", "write_marker", "wait_until_marker_deleted"

    def release_both_runs(_):
        runner.marker_path.unlink()
        wait_until(runner.find_child)
        runner.marker_path.unlink()

    results, processes = runner.run_and_interrupt(release_both_runs, *steps)
    assert results[-1].outcome == "done"
    assert have_all_exited(processes)


def test_descendants_of_killed_child_exit_and_release_shared_memory(runner):
    steps = "burn_in_joblib", "start_sleepers", "write_marker", "hang"
    shared_paths = []

    def kill_child(child):
        shared_paths.extend(Path("/dev/shm").glob(f"*[-_]{child.pid}[-_]*"))
        child.kill()

    [finished], processes = runner.run_and_interrupt(kill_child, *steps)
    assert (finished.outcome, "signal 9" in finished.message) == ("crash", True)
    assert len(processes) >= 6
    assert have_all_exited(processes)
    assert shared_paths
    assert not any(path.exists() for path in shared_paths)


def test_error_after_sigterm_to_tree_is_not_attributed_to_algorithm(runner):
    def terminate_tree(child):
        for process in (child, *child.children()):
            process.send_signal(signal.SIGTERM)

    [finished], _ = runner.run_and_interrupt(terminate_tree, "wait_for_subprocess")
    assert finished.outcome == "lost"
