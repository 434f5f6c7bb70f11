"""Kill a child process and all its descendants once the child or its parent has exited.

On Linux a reaper process sits between the supervisor and the child. It runs no estimator, so
neither a crash nor the GIL can stop it, and it adopts every orphan. It signals only its own
unreaped children, whose PIDs cannot have been reused.
"""

import ctypes
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NoReturn

import psutil

from .tree import list_children, list_descendants

HAS_REAPER = sys.platform == "linux"

_PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36
# A resource tracker deletes its pool's semaphores and shared memory when the pool has died, and
# then exits. Killing it at once would leak them until the next reboot.
_RESOURCE_TRACKER_TIMEOUT_SECONDS = 2


def start_reaper(parent_pid: int, child_pipes: Iterable[Connection]) -> None:
    """Make the caller's process tree end with the process `parent_pid`, which started the caller.

    On Linux this forks, and returns only in the new process. The original process closes
    `child_pipes`, becomes the reaper, and finally exits with the new process's status.
    """
    if sys.platform != "linux":
        threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
        return
    reaper_pid = os.getpid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, children are never zombies
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD, signal.SIGUSR1})
    _call_prctl(_PR_SET_CHILD_SUBREAPER, 1)
    if child_pid := os.fork():
        for pipe in child_pipes:
            pipe.close()
        _run_reaper(parent_pid, child_pid)
    signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
    _call_prctl(_PR_SET_CHILD_SUBREAPER, 1)  # orphans stay in the tree that is charged and limited
    _call_prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != reaper_pid:
        os._exit(1)


def stop_reaper(reaper_pid: int) -> None:
    """Make a reaper kill its descendants and exit. The caller must not have reaped it."""
    with suppress(ProcessLookupError):
        os.kill(reaper_pid, signal.SIGUSR1)


def _run_reaper(parent_pid: int, child_pid: int) -> NoReturn:
    # The child stays in the parent's process group, so job control suspends it. The reaper leaves,
    # so it survives a SIGKILL to that group, which misses descendants that have left too.
    os.setsid()
    _call_prctl(_PR_SET_PDEATHSIG, signal.SIGCHLD)
    exit_codes: dict[int, int] = {}
    while _reap_children(exit_codes) and child_pid not in exit_codes and os.getppid() == parent_pid:
        if signal.sigwait({signal.SIGCHLD, signal.SIGUSR1}) == signal.SIGUSR1:
            break
    deadline = time.monotonic() + _RESOURCE_TRACKER_TIMEOUT_SECONDS
    while _reap_children(exit_codes):
        for pid in list_children(os.getpid()):  # the next iteration kills their children
            if time.monotonic() > deadline or not _is_resource_tracker(pid):
                with suppress(PermissionError):
                    os.kill(pid, signal.SIGKILL)
        signal.sigtimedwait({signal.SIGCHLD}, 0.05)
    _exit_with_code(exit_codes[child_pid])


def _reap_children(exit_codes: dict[int, int]) -> bool:
    """Add each exited child to `exit_codes`, by PID, and return whether any child remains."""
    try:
        while (status := os.waitpid(-1, os.WNOHANG))[0]:
            exit_codes[status[0]] = os.waitstatus_to_exitcode(status[1])
    except ChildProcessError:
        return False
    return True


def _is_resource_tracker(pid: int) -> bool:
    with suppress(psutil.Error):
        return any("resource_tracker import main" in text for text in psutil.Process(pid).cmdline())
    return False


def _exit_with_code(exit_code: int) -> NoReturn:
    """Exit with the status `exit_code` or, if it is negative, die of the signal `-exit_code`."""
    if exit_code < 0:
        _call_prctl(_PR_SET_DUMPABLE, 0)  # or this core dump would replace the child's
        with suppress(OSError):  # SIGKILL has no handler
            signal.signal(-exit_code, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        signal.raise_signal(-exit_code)
    os._exit(exit_code)


def _call_prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def _exit_with_parent(parent_pid: int) -> None:
    """Kill the descendants and exit once the parent has exited. This needs the GIL."""
    while os.getppid() == parent_pid:
        time.sleep(0.5)
    for pid in list_descendants(os.getpid()):
        with suppress(psutil.Error):
            psutil.Process(pid).kill()
    os._exit(1)
