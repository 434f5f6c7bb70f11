"""Measure the wall time and peak memory of calls and commands."""

import subprocess
import sys
import time
from pathlib import Path

METALOOM_EXECUTABLE = str(Path(sys.executable).with_name("metaloom"))
# The unit of `ru_maxrss`.
MAX_RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024

_MEASURE_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure_seconds(function, *args, best_of=1, **kwargs):
    """Call `function` `best_of` times, and return the shortest wall time."""
    durations = []
    for _ in range(best_of):
        start_time = time.perf_counter()
        function(*args, **kwargs)
        durations.append(time.perf_counter() - start_time)
    return min(durations)


def run_command(*command):
    """Run `command`, which must succeed, and return its standard output."""
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert process.returncode == 0, f"{command} exited with {process.returncode}: {process.stderr}"
    return process.stdout


def measure_command(*command):
    """Return the wall seconds of `command`, and the peak megabytes of its largest process."""
    # A child's peak includes the memory of the process that forked it, so that one must be small.
    wall_seconds, max_rss = run_command(sys.executable, "-c", _MEASURE_SCRIPT, *command).split()
    return float(wall_seconds), int(max_rss) * MAX_RSS_UNIT_BYTES / 2**20
