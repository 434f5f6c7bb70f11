"""The entry point of a child process.

The parent imports this module to start its children, so it must not import scikit-learn at the
top level.
"""

import os
import signal
import sys
import threading
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection

from ...common.logging import configure_child_logging
from ...common.messaging.results import JobFinished, is_failure
from ...common.messaging.status import JobOutcome
from .cpu_clock import read_total_cpu_seconds
from .diagnostics import WarningRecorder, enable_stack_dumps
from .reaper import start_reaper


def serve_jobs(
    pipe: Connection, stack_pipe: Connection, allowed_packages: tuple[str, ...], parent_pid: int
) -> None:
    """Run each `(job, dataset_path)` received on `pipe`, until the parent closes it or exits.

    The first message sent is this process's PID. Then each value that `execute_job` yields is sent
    with the CPU time of the process tree so far, after the text of each warning that preceded it.
    """
    # Ctrl-C, a closed terminal and preemption signal the whole process group. Only the parent
    # handles them, so that none is recorded as a crash.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    os.dup2(2, 1)  # redirect stdout to stderr, or an estimator could corrupt --json output
    start_reaper(parent_pid, [pipe, stack_pipe])
    received_signals = _catch_sigterm()
    configure_child_logging()
    enable_stack_dumps(stack_pipe)
    # For descendants: a resource tracker warns of each semaphore that it deletes for a killed pool.
    os.environ["PYTHONWARNINGS"] = "ignore"
    send_lock = threading.RLock()  # any thread may emit a warning

    def send_message(message: object) -> None:
        with send_lock:
            pipe.send(message)

    # Not a lazy import: scikit-learn must load while the child waits for its first job.
    from .job_execution import execute_job

    warning_recorder = WarningRecorder(send_message)
    with suppress(EOFError, OSError):
        send_message(os.getpid())
        while True:
            job, dataset_path = pipe.recv()
            received_signals.clear()
            warning_recorder.install()
            for result in execute_job(job, dataset_path, allowed_packages):
                if received_signals and is_failure(result):  # SIGTERM killed its descendants
                    lost = JobFinished(JobOutcome.LOST, "the worker stopped")
                    send_message((lost, read_total_cpu_seconds()))
                    break
                send_message((result, read_total_cpu_seconds()))
                warning_recorder.reset()


def _catch_sigterm() -> set[int]:
    """Return a set to which SIGTERM is added on receipt, and give descendants its default action.

    They would inherit `SIG_IGN`, and then `Popen.terminate` and `Pool.terminate` could hang.
    """
    received_signals: set[int] = set()
    if sys.platform == "win32":
        return received_signals
    signal.signal(signal.SIGTERM, lambda number, _: received_signals.add(number))
    signal.siginterrupt(signal.SIGTERM, False)
    # Blocked during a fork, or the new process could receive it before the action is restored.
    unblock_signal = partial(signal.pthread_sigmask, signal.SIG_UNBLOCK, {signal.SIGTERM})
    os.register_at_fork(
        before=partial(signal.pthread_sigmask, signal.SIG_BLOCK, {signal.SIGTERM}),
        after_in_parent=unblock_signal,
        after_in_child=partial(signal.signal, signal.SIGTERM, signal.SIG_DFL),
    )
    os.register_at_fork(after_in_child=unblock_signal)
    return received_signals
