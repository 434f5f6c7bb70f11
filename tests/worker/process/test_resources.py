"""Default process counts and memory limits under cgroups and CPU affinity."""

import os
import subprocess
import sys
from functools import partial

import pytest
from metaloom.worker.process import resources


def write_files(directory, texts_by_path):
    for name, text in texts_by_path.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


@pytest.mark.parametrize(
    ("membership", "limited_path", "unlimited_path"),
    [
        ("0::/job/step", "job/memory.max", "job/step/memory.max"),
        ("4:memory:/job\n1:cpu:/", "memory/job/memory.limit_in_bytes", "memory.max"),
        ("0::/job/step", "job/step/memory.high", "job/step/memory.max"),
    ],
)
def test_usable_memory_nested_cgroups_returns_lowest_limit(
    tmp_path, membership, limited_path, unlimited_path
):
    files = {"proc/self/cgroup": membership}
    files |= {
        f"sys/fs/cgroup/{limited_path}": "1000000\n",
        f"sys/fs/cgroup/{unlimited_path}": "max\n",
    }
    write_files(tmp_path, files)
    assert resources.get_usable_memory(tmp_path) == 1000000


@pytest.mark.parametrize(
    ("membership", "quota_files", "expected_count"),
    [
        ("0::/slice/unit", {"slice/unit/cpu.max": "400000 100000"}, 4),
        (
            "0::/slice/unit",
            {"slice/cpu.max": "125000 50000", "slice/unit/cpu.max": "max 100000"},
            3,
        ),
        ("0::/unit", {"unit/cpu.max": "20000 100000"}, 1),
        ("0::/unit", {"other/cpu.max": "100000 100000"}, 64),
        *(
            (
                "3:cpuset:/\n2:cpu,cpuacct:/slice/unit\n0::/",
                {
                    f"{mount_name}/slice/cpu.cfs_quota_us": "200000",
                    f"{mount_name}/slice/cpu.cfs_period_us": "100000",
                    f"{mount_name}/slice/unit/cpu.cfs_quota_us": "-1",
                    f"{mount_name}/slice/unit/cpu.cfs_period_us": "100000",
                },
                2,
            )
            for mount_name in ("cpu", "cpu,cpuacct")
        ),
    ],
)
def test_slot_count_nested_cgroups_follows_lowest_quota(
    tmp_path, monkeypatch, membership, quota_files, expected_count
):
    write_files(tmp_path, {"proc/self/cgroup": membership})
    write_files(tmp_path / "sys/fs/cgroup", quota_files)
    monkeypatch.setattr(resources, "cpu_count", lambda: 64)
    monkeypatch.setattr(resources, "get_usable_memory", lambda: 2**40)
    count_cores = partial(resources.count_usable_cores, tmp_path)
    monkeypatch.setattr(resources, "count_usable_cores", count_cores)
    assert resources.resolve_slot_count(None) == expected_count


def test_default_limits_many_cores_fit_in_memory(monkeypatch):
    monkeypatch.setattr(resources, "get_usable_memory", lambda: 2 * 2**30)
    monkeypatch.setattr(resources, "cpu_count", lambda: 64)
    slot_count = resources.resolve_slot_count(None)
    assert slot_count == 3
    slot_bytes = resources.compute_default_memory_limit(slot_count) + resources.IDLE_PROCESS_BYTES
    assert slot_count * slot_bytes < 2 * 2**30


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_slot_count_restricted_affinity_counts_allowed_cores():
    code = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
        "from metaloom.worker.process.resources import resolve_slot_count; "
        "print(resolve_slot_count(None))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"
