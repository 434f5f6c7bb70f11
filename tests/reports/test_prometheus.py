"""The metrics that `metaloom monitor` serves."""

import re
from pathlib import Path

from metaloom.common.messaging.heartbeat import RunningJob
from prometheus_client.parser import text_string_to_metric_families

from heartbeats import KEYS, write_campaign_heartbeat, write_worker_heartbeat
from monitor_client import MonitorClient

MANUAL_PATH = Path(__file__).parents[2] / "docs/monitoring.md"


def scrape_metrics(monitor):
    """Return the value of each series, by its name and label values."""
    status_code, text = monitor.send_request("/metrics")
    assert status_code == 200
    assert "flower_events_total" in text
    samples = [
        ((sample.name, *sample.labels.values()), sample.value)
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name.startswith("metaloom_")
    ]
    assert len(dict(samples)) == len(samples)
    return dict(samples)


def test_metrics_with_running_cluster_match_heartbeats_and_manual(start, server):
    name = 'gpu"\n\\1'
    write_campaign_heartbeat(server.client, "killed", timestamp=0, labeled_count=1)
    write_campaign_heartbeat(server.client, worker_errors={name: "no xgboost"})
    jobs = [RunningJob("iris", 3)]
    write_worker_heartbeat(server.client, name, jobs, memory_used_bytes=5, failed_run_count=2)
    monitor = MonitorClient(start, server.url)
    metrics = scrape_metrics(monitor)
    assert metrics["metaloom_campaign_labels", "head:/study"] == 12
    assert metrics["metaloom_worker_failed_runs_total", name] == 2
    assert metrics["metaloom_worker_excluded", name] == 1
    documented_names = set(re.findall(r"metaloom_\w+", MANUAL_PATH.read_text()))
    assert {key[0] for key in metrics} == documented_names
    server.client.delete(KEYS.get_heartbeat_key(name))
    assert not any(name in key for key in scrape_metrics(monitor))


def test_metrics_during_redis_outage_report_redis_down(start, server):
    monitor = MonitorClient(start, server.url)
    server.client.client_pause(60_000)
    assert scrape_metrics(monitor) == {("metaloom_redis_up",): 0}
    server.kill()
    assert scrape_metrics(monitor) == {("metaloom_redis_up",): 0}
    server.start()
    assert scrape_metrics(monitor)["metaloom_redis_up",] == 1
