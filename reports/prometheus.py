"""A cluster's live state as Prometheus metrics.

Each scrape builds its series anew, so only running campaigns and online workers have any. Job
titles and error messages are never labels, because their number is unbounded.
"""

import logging
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ..common.errors import MetaloomError
from ..common.messaging.broker import Broker
from .cluster_status import ClusterStatus, LiveCampaign, LiveWorker, read_cluster_status

logger = logging.getLogger(__name__)

# Less than Prometheus's default scrape timeout of 10 s, and than the Redis client's timeouts.
READ_TIMEOUT_SECONDS = 5

# By name suffix: the help text, and a function that returns the value, or None if it is unknown.
# A name that ends in `_total` is a counter.
type MetricSpecs[Source] = dict[str, tuple[str, Callable[[Source], float | None]]]

_CLUSTER_METRICS: MetricSpecs[ClusterStatus] = {
    "campaigns": ("Running campaigns", lambda status: len(status.campaigns)),
    "workers": ("Online workers", lambda status: len(status.workers)),
    "slots": ("Slots of the online workers", lambda status: status.slot_count),
    "busy_slots": ("Slots that are running a job", lambda status: status.busy_slot_count),
    "queued_jobs": ("Jobs in all queues", lambda status: status.queued_job_count),
}
_QUEUE_METRICS: MetricSpecs[int] = {"length": ("Jobs in a shared queue", lambda length: length)}
_CAMPAIGN_METRICS: MetricSpecs[LiveCampaign] = {
    "labels": ("Labelled problems", lambda item: item.labeled_count),
    "pending_labels": ("Requested, unfinished labels", lambda item: item.pending_count),
    "label_goal": ("Labels at which the campaign ends", lambda item: item.label_goal),
    "runs_total": ("Stored runs", lambda item: item.run_count),
    "failed_runs_total": ("Stored runs that failed", lambda item: item.failed_run_count),
    "runs_per_second": ("Throughput over the last minute", lambda item: item.runs_per_second),
    "cpu_seconds_total": ("CPU time charged to the budget", lambda item: item.cpu_seconds),
    "cpu_budget_seconds": ("CPU budget", lambda item: item.cpu_budget),
    "remaining_seconds": ("Estimated time left", lambda item: item.seconds_left),
    "paused": ("1 if the campaign is paused", lambda item: item.is_paused),
    "blocked": ("1 if the campaign cannot progress", lambda item: bool(item.blocked_reason)),
    "suspended_algorithms": ("Suspended algorithms", lambda item: len(item.suspended_algorithms)),
}
_WORKER_METRICS: MetricSpecs[LiveWorker] = {
    "slots": ("Slots", lambda item: item.slot_count),
    "busy_slots": ("Slots that are running a job", lambda item: item.busy_slot_count),
    "downloading_jobs": (
        "Running jobs that are downloading their dataset",
        lambda item: sum(job.download_fraction is not None for job in item.running_jobs),
    ),
    "longest_job_seconds": (
        "Elapsed time of the oldest running job",
        lambda item: max((job.elapsed_seconds for job in item.running_jobs), default=0),
    ),
    "queued_jobs": ("Jobs in the dedicated queue", lambda item: item.queued_job_count),
    "memory_bytes": ("Memory available to the worker", lambda item: item.memory_bytes),
    "memory_used_bytes": ("Memory of its process tree", lambda item: item.memory_used_bytes),
    "runs_total": ("Runs since the worker started", lambda item: item.run_count),
    "failed_runs_total": ("Failed runs since it started", lambda item: item.failed_run_count),
    "draining": ("1 if the worker is draining", lambda item: item.is_draining),
    "excluded": ("1 if a campaign excludes the worker", lambda item: bool(item.exclusions)),
}


class ClusterCollector(Collector):
    """Reads the cluster's status from `broker` at each scrape."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._executor = ThreadPoolExecutor(max_workers=1)

    def collect(self) -> Iterator[Metric]:
        """Yield the metrics. If Redis is unavailable, the only one is `metaloom_redis_up` at 0."""
        status = self._read_status()
        yield GaugeMetricFamily("metaloom_redis_up", "1 if Redis answers", status is not None)
        if status is None:
            return
        for suffix, (help_text, get_value) in _CLUSTER_METRICS.items():
            yield GaugeMetricFamily(f"metaloom_{suffix}", help_text, get_value(status))
        yield from _build_metrics("queue", _QUEUE_METRICS, status.queue_lengths)
        # Of campaigns with one name, the last has the newest heartbeat. Series must be unique.
        campaigns = {campaign.name: campaign for campaign in status.campaigns}
        yield from _build_metrics("campaign", _CAMPAIGN_METRICS, campaigns)
        workers = {worker.name: worker for worker in status.workers}
        yield from _build_metrics("worker", _WORKER_METRICS, workers)
        worker_info = GaugeMetricFamily(
            "metaloom_worker_info", "Always 1", labels=["worker", "tags", "queue"]
        )
        for name, worker in workers.items():
            worker_info.add_metric([name, ",".join(worker.tags), worker.queue_name], 1)
        yield worker_info

    def _read_status(self) -> ClusterStatus | None:
        future = self._executor.submit(read_cluster_status, self._broker)
        try:
            return future.result(READ_TIMEOUT_SECONDS)
        except TimeoutError:
            future.cancel()
            logger.warning("Redis at %s did not answer in %d s", self._broker, READ_TIMEOUT_SECONDS)
        except MetaloomError as error:
            logger.warning("%s", error)
        return None


def _build_metrics[Source](
    label_name: str, specs: MetricSpecs[Source], sources: Mapping[str, Source]
) -> Iterator[Metric]:
    """Yield a metric for each of `specs`, with a series for each of `sources`, by label value."""
    for suffix, (help_text, get_value) in specs.items():
        family = CounterMetricFamily if suffix.endswith("_total") else GaugeMetricFamily
        metric = family(f"metaloom_{label_name}_{suffix}", help_text, labels=[label_name])
        for label_value, source in sources.items():
            if (value := get_value(source)) is not None:
                metric.add_metric([label_value], value)
        yield metric
