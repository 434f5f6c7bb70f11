"""The CPUs and memory available to this process, and the speed of its machine."""

import logging
import math
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import psutil
from loky import cpu_count

from ...common.errors import InputError
from ...common.messaging.results import WorkerInfo
from ...common.versions import get_library_versions, get_package_versions

logger = logging.getLogger(__name__)

MAX_SLOT_COUNT = 1024
# The memory of a process that has loaded scikit-learn, before any run.
IDLE_PROCESS_BYTES = 256 * 2**20
# The bounds of a run's default memory limit, in bytes.
MIN_DEFAULT_MEMORY = 256 * 2**20
MAX_DEFAULT_MEMORY = 4 * 2**30


def resolve_slot_count(requested_count: int | None) -> int:
    """Return the number of child processes to run: `requested_count`, or a default if it is None.

    The default is the number of cores that CPU affinity and cgroup quotas allow, or fewer if memory
    is insufficient. Raises `InputError` if `requested_count` is out of range.
    """
    if requested_count is None:
        max_count = get_usable_memory() // (IDLE_PROCESS_BYTES + MIN_DEFAULT_MEMORY) - 1
        return max(1, min(count_usable_cores(), max_count))
    if not 1 <= requested_count <= MAX_SLOT_COUNT:
        raise InputError(
            f"the number of processes (workers or concurrency) must be from 1 to {MAX_SLOT_COUNT}; "
            f"got {requested_count}"
        )
    return requested_count


def compute_default_memory_limit(slot_count: int) -> int:
    """Return a run's default memory limit in bytes: an equal share for each of `slot_count` slots.

    The limit is then reached before the kernel's out-of-memory killer acts.
    """
    share_bytes = (get_usable_memory() - IDLE_PROCESS_BYTES) // slot_count - IDLE_PROCESS_BYTES
    return min(MAX_DEFAULT_MEMORY, max(MIN_DEFAULT_MEMORY, share_bytes))


def count_usable_cores(root: Path = Path("/")) -> int:
    """Return the cores that CPU affinity and the lowest cgroup quota, rounded up, allow.

    The quotas of parent cgroups count too. `root` is the directory that contains proc and sys.
    """
    counts = [int(cpu_count())]  # loky reads only the quota of the root cgroup
    for directory in _iter_cgroup_directories(root, "cpu"):
        # "max" and -1 mean no quota, in cgroup v2 and v1 respectively.
        match _read_cgroup_values(directory, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period] if quota.isdecimal():
                counts.append(math.ceil(int(quota) / int(period)))
    return min(counts)


def get_usable_memory(root: Path = Path("/")) -> int:
    """Return the machine's memory in bytes, or the lowest limit of this process's cgroups.

    The limits of parent cgroups count too. `root` is the directory that contains proc and sys.
    """
    limits = [psutil.virtual_memory().total]
    for directory in _iter_cgroup_directories(root, "memory"):
        # Above memory.high, which is systemd's MemoryHigh=, the kernel throttles the processes.
        values = _read_cgroup_values(
            directory, "memory.max", "memory.high", "memory.limit_in_bytes"
        )
        limits += [int(value) for value in values if value.isdecimal()]
    return min(limits)


def _iter_cgroup_directories(root: Path, controller: str) -> Iterator[Path]:
    """Yield the directories of this process's cgroups for `controller`, and of their ancestors."""
    membership_path = root / "proc/self/cgroup"
    memberships = membership_path.read_text().splitlines() if membership_path.exists() else []
    for membership in memberships:
        _, controllers, cgroup_name = membership.split(":", 2)
        if not controllers or controller in controllers.split(","):  # cgroup v2 and v1
            cgroup = Path(cgroup_name.lstrip("/"))
            # A hierarchy such as cpu,cpuacct is mounted under either name, or under both.
            for mount_name in {controllers, controllers and controller}:
                for ancestor in (cgroup, *cgroup.parents):
                    yield root / "sys/fs/cgroup" / mount_name / ancestor


def _read_cgroup_values(directory: Path, *file_names: str) -> list[str]:
    """Return the whitespace-separated values of those of `file_names` that are readable."""
    values = []
    for file_name in file_names:
        with suppress(OSError):
            values += (directory / file_name).read_text().split()
    return values


def create_worker_info(
    name: str, slot_count: int, packages: Collection[str] = (), tags: Collection[str] = ()
) -> WorkerInfo:
    """Describe a worker on this machine: its speed, memory, and versions, also of `packages`."""
    return WorkerInfo(
        name,
        slot_count,
        get_library_versions() | get_package_versions(packages),
        measure_calibration_seconds(),
        tags=tuple(sorted(set(tags))),
        memory_bytes=get_usable_memory(),
        memory_limit_bytes=compute_default_memory_limit(slot_count),
    )


@cache
def measure_calibration_seconds() -> float:
    """Return the lowest CPU time in nine runs of a fixed Python and NumPy workload."""
    values, durations = np.random.default_rng(0).random(20_000), []
    for _ in range(9):
        start_time = time.thread_time()
        sorted(values[:10_000].tolist())
        np.tanh(values.argsort(kind="stable"))
        durations.append(time.thread_time() - start_time)
    logger.debug("the calibration workload took %.2f ms", 1000 * min(durations))
    return min(durations)
