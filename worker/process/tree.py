"""Measure the CPU time and the memory of a process together with its descendants.

On Linux these functions read only the tree's own entries in /proc. psutil, which they use
elsewhere, finds a process's children by reading every process of the machine.
"""

import os
import re
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

if sys.platform != "win32":
    import resource

_HAS_CHILDREN_FILES = Path("/proc/thread-self/children").exists()
_MAX_SCAN_ATTEMPTS = 3
_MIN_SCAN_INTERVAL_SECONDS = 0.1
_SCAN_INTERVAL_PER_SCAN_SECOND = 20  # so scans take at most 5% of a core
_PROPORTIONAL_SIZE_PATTERN = re.compile(rb"^Pss_(?:Anon|Shmem): +(\d+) kB", re.MULTILINE)


class ProcessTree:
    """Monitors the process `root_pid` and its descendants from another process."""

    def __init__(self, root_pid: int) -> None:
        self.root = psutil.Process(root_pid)
        self._descendants: dict[int, psutil.Process] = {}  # by PID, at the latest scan
        self._next_scan_time = 0.0
        self._root_baseline = self.root.memory_info()
        self._descendant_baseline_bytes = 0
        self._was_above_limit = False
        self._descendant_seconds = 0.0
        self.cpu_seconds = 0.0  # of the whole tree, at the latest measurement

    def reset_root_baseline(self) -> None:
        """Exclude the memory that the root has now from the limit."""
        self._root_baseline = self.root.memory_info()
        self._was_above_limit = False

    def reset_descendant_baseline(self) -> None:
        """Exclude the memory of the known descendants, such as an idle pool of an earlier job."""
        self._descendant_baseline_bytes = sum(
            map(_read_anonymous_bytes, self._descendants.values())
        )

    def scan_descendants(self) -> list[psutil.Process]:
        """Update and return the known descendants. Those of a dead root remain known."""
        pids = list_descendants(self.root.pid)
        self._descendants = {
            pid: process for pid, process in self._descendants.items() if process.is_running()
        }
        new_pids = set(pids) - self._descendants.keys()
        if new_pids and self.root.is_running():  # otherwise its PID may have been reused
            for pid in new_pids:
                with suppress(psutil.Error):
                    self._descendants[pid] = psutil.Process(pid)
        return list(self._descendants.values())

    def count_descendant_statuses(self) -> Counter[str]:
        """Count the descendants by their psutil status."""
        counts: Counter[str] = Counter()
        for process in self.scan_descendants():
            with suppress(psutil.Error):
                counts[process.status()] += 1
        return counts

    def update_cpu_seconds(self) -> None:
        """Measure the tree's CPU time. It never decreases, even if the root has just died."""
        root_seconds = read_cpu_seconds(self.root.pid) or 0.0
        self._descendant_seconds = measure_descendant_cpu_seconds(self.root.pid)
        self.cpu_seconds = max(self.cpu_seconds, root_seconds + self._descendant_seconds)

    def sample_usage(self, limit_bytes: int) -> bool:
        """Update `cpu_seconds`, and return whether memory has grown by more than `limit_bytes`.

        Every call measures the root, but the descendants only at intervals.
        """
        root_seconds = read_cpu_seconds(self.root.pid) or 0.0
        self.cpu_seconds = max(self.cpu_seconds, root_seconds + self._descendant_seconds)
        if self.root.memory_info().rss - self._root_baseline.rss > limit_bytes:
            return True
        if time.monotonic() < self._next_scan_time:
            return False
        start_cpu_seconds = time.thread_time()
        self.update_cpu_seconds()
        processes = [self.root, *self.scan_descendants()]
        is_above_limit = len(processes) > 1 and self._is_above_limit(processes, limit_bytes)
        # The next call must confirm it: between vfork and exec, two processes have the same pages.
        is_confirmed = is_above_limit and self._was_above_limit
        self._was_above_limit = is_above_limit
        if not is_above_limit:
            interval = _SCAN_INTERVAL_PER_SCAN_SECOND * (time.thread_time() - start_cpu_seconds)
            self._next_scan_time = time.monotonic() + max(interval, _MIN_SCAN_INTERVAL_SECONDS)
        return is_confirmed

    def kill_processes(self) -> None:
        """Kill the root and the known descendants. psutil never signals a PID that was reused."""
        for process in (self.root, *self._descendants.values()):
            with suppress(psutil.Error):
                process.kill()

    def _is_above_limit(self, processes: list[psutil.Process], limit_bytes: int) -> bool:
        root_bytes = self._root_baseline.rss - getattr(self._root_baseline, "shared", 0)
        max_bytes = root_bytes + self._descendant_baseline_bytes + limit_bytes
        # Resident sizes count a shared page once per process, so they are an upper bound. The
        # exact sizes take the kernel milliseconds to compute.
        return all(
            sum(map(read_bytes, processes)) > max_bytes
            for read_bytes in (_read_resident_bytes, _read_proportional_bytes)
        )


def list_children(pid: int) -> list[int]:
    """Return the PIDs of a process's children, including zombies, or none if it has exited."""
    children: list[int] = []
    with suppress(OSError, psutil.Error):
        if not _HAS_CHILDREN_FILES:
            return [child.pid for child in psutil.Process(pid).children()]
        for thread_id in os.listdir(f"/proc/{pid}/task"):  # noqa: PTH208
            with suppress(OSError):  # the thread has exited
                children += map(int, _read_proc_file(pid, f"task/{thread_id}/children").split())
    return children


def list_descendants(pid: int) -> list[int]:
    """Return the PIDs of a process's descendants, each after its parent."""
    pids = [pid]
    for parent_pid in pids:
        pids += [child for child in list_children(parent_pid) if child not in pids]
    return pids[1:]


def measure_descendant_cpu_seconds(pid: int) -> float:
    """Return the CPU time of a process's descendants, whether they are running or have exited."""
    for _ in range(_MAX_SCAN_ATTEMPTS):
        # When a process is reaped its time moves to its parent, which may have been read already.
        descendants = list_descendants(pid)
        durations = [*map(read_reaped_cpu_seconds, (pid, *descendants))]
        durations += map(read_cpu_seconds, descendants)
        if None not in durations:
            break
    return sum(filter(None, durations))


def read_cpu_seconds(pid: int) -> float | None:
    """Return the CPU time of one process, or None if it is gone."""
    with suppress(OSError, psutil.Error):
        if sys.platform != "linux":
            return float(sum(psutil.Process(pid).cpu_times()[:2]))  # user and system
        # The ID that clock_getcpuclockid returns. /proc has a resolution of only 10 ms.
        return time.clock_gettime(~pid << 3 | 2)
    return None


def read_reaped_cpu_seconds(pid: int) -> float | None:
    """Return the CPU time of the descendants that a process has reaped, or None if it is gone."""
    if pid == os.getpid() and sys.platform != "win32":
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime
    with suppress(OSError, psutil.Error):
        times = psutil.Process(pid).cpu_times()
        return times.children_user + times.children_system
    return None


def _read_resident_bytes(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return process.memory_info().rss
    return 0


def _read_anonymous_bytes(process: psutil.Process) -> int:
    """Return the resident size without mapped files, such as libraries, where that is known."""
    with suppress(psutil.Error):
        memory = process.memory_info()
        return memory.rss - getattr(memory, "shared", 0)
    return 0


def _read_proportional_bytes(process: psutil.Process) -> int:
    """Return the anonymous and shared memory, with each page divided among its processes."""
    with suppress(OSError):
        rollup = _read_proc_file(process.pid, "smaps_rollup")
        if sizes := _PROPORTIONAL_SIZE_PATTERN.findall(rollup):  # since Linux 5.3
            return 1024 * sum(map(int, sizes))
    with suppress(psutil.Error):
        return process.memory_full_info().uss
    return _read_anonymous_bytes(process)


def _read_proc_file(pid: int, name: str) -> bytes:
    with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
        return file.read()
