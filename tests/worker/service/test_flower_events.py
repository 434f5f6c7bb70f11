"""Flower's event receiver: its memory use, and its reconnection."""

import json
import subprocess
import sys
from pathlib import Path

from monitor_client import MonitorClient
from processes import wait_until

BENCHMARK_PATH = Path(__file__).parents[3] / "benchmarks/flower_memory.py"


def test_events_from_thousands_of_workers_use_bounded_memory():
    options = ["--jobs", "3000", "--jobs-per-worker", "1", "--max-tasks", "200"]
    output = subprocess.check_output([sys.executable, BENCHMARK_PATH, *options])
    measurements = [json.loads(line) for line in output.splitlines()]
    middle, last = measurements[4], measurements[-1]
    assert last["worker_name_count"] == 3000
    assert last["rss_mib"] - middle["rss_mib"] < 20
    assert last["metrics_line_count"] < 15_000


def test_events_after_redis_restart_are_received(start, server):
    monitor = MonitorClient(start, server.url)
    server.kill()
    monitor.process.wait_for_output("cannot receive events")
    server.start()
    start("worker", "--broker", server.url, "--concurrency", 1)
    wait_until(lambda: "worker-heartbeat" in monitor.send_request("/workers?json=1")[1])
