"""The clock that times runs: the CPU time of this process and of all its descendants."""

import os
import sys
import time

from .tree import (
    list_children,
    list_descendants,
    measure_descendant_cpu_seconds,
    read_cpu_seconds,
    read_reaped_cpu_seconds,
)


class _TreeClock:
    """Measures this process's tree, and scans the descendants only if one of them has run."""

    def __init__(self) -> None:
        self._scan_seconds = 0.0  # the CPU time that this clock has spent on the descendants
        self._descendant_pids: list[int] = []
        self._descendant_seconds = 0.0
        self._cache_key: object = None

    def read_seconds(self) -> float:
        """Return seconds of CPU time. Only the difference between two calls is meaningful.

        The clock stops while it reads the descendants, so an idle pool adds nothing to a run.
        """
        pid = os.getpid()
        own_seconds = time.process_time() - self._scan_seconds
        if not _has_children():
            return own_seconds + (read_reaped_cpu_seconds(pid) or 0.0)
        start_seconds = time.thread_time()
        cache_key = (
            list_children(pid),
            read_reaped_cpu_seconds(pid),
            [read_cpu_seconds(descendant_pid) for descendant_pid in self._descendant_pids],
        )
        if cache_key != self._cache_key:
            self._cache_key, self._descendant_pids = cache_key, list_descendants(pid)
            self._descendant_seconds = measure_descendant_cpu_seconds(pid)
        self._scan_seconds += time.thread_time() - start_seconds
        return own_seconds + self._descendant_seconds

    def read_total_seconds(self) -> float:
        """Return the tree's CPU time since this process started, as `ProcessTree` measures it."""
        return self.read_seconds() + self._scan_seconds


def _has_children() -> bool:
    """Return whether this process has a child, in one system call. Windows has no such call."""
    if sys.platform == "win32":
        return False
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


_clock = _TreeClock()
read_cpu_clock = _clock.read_seconds
read_total_cpu_seconds = _clock.read_total_seconds
