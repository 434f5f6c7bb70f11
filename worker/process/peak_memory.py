"""Measure the peak resident size of this process during one run."""

import re
from contextlib import suppress
from pathlib import Path

import psutil

_CLEAR_REFS_PATH = Path("/proc/self/clear_refs")
_STATUS_PATH = Path("/proc/self/status")
_PEAK_PATTERN = re.compile(rb"VmHWM:\s+(\d+) kB")


def reset_peak_memory() -> None:
    """Lower the kernel's record of the peak to the current size, on Linux."""
    with suppress(OSError):
        _CLEAR_REFS_PATH.write_bytes(b"5")


def read_peak_memory() -> int:
    """Return the peak in bytes since the last reset. Other systems give the current size."""
    with suppress(OSError):
        if match := _PEAK_PATTERN.search(_STATUS_PATH.read_bytes()):
            return 1024 * int(match[1])
    return psutil.Process().memory_info().rss
