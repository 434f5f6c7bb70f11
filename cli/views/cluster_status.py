"""The output of `metaloom status --broker`."""

from collections import defaultdict
from collections.abc import Iterable

from ...common.messaging.redis_keys import get_shared_queue_name
from ...common.text import format_count
from ...reports.cluster_status import ClusterStatus, LiveCampaign, LiveWorker
from ...reports.console.formatting import format_duration, print_lines, print_table

MAX_WORKER_ROWS = 20
MAX_JOB_ROWS = 10
MAX_REASON_COUNT = 10
MAX_NAMES_PER_REASON = 3


def show_cluster_status(status: ClusterStatus) -> None:
    """Print a cluster's totals, its campaigns, and tables of its workers and running jobs."""
    print_lines(
        f"{status.broker}: {format_count(len(status.campaigns), 'campaign')}, "
        f"{format_count(len(status.workers), 'worker')}, "
        f"{status.busy_slot_count:,} of {format_count(status.slot_count, 'slot')} busy, "
        f"{format_count(status.queued_job_count, 'job')} queued",
        *(
            f"queue {name}: {format_count(length, 'job')}"
            for name, length in status.queue_lengths.items()
        ),
        *_format_reasons("unreadable heartbeat", status.unreadable_heartbeats.items()),
    )
    for campaign in status.campaigns:
        _show_campaign(campaign)
    _show_workers(status.workers)
    _show_jobs(status.workers)


def _show_campaign(campaign: LiveCampaign) -> None:
    budget = f" of {format_duration(campaign.cpu_budget)}" if campaign.cpu_budget else ", no budget"
    usage = f"CPU {format_duration(campaign.cpu_seconds)}{budget}"
    if campaign.seconds_left and not campaign.is_paused:
        usage += f"; about {format_duration(campaign.seconds_left)} left"
    details = [
        f"{campaign.labeled_count:,} of {campaign.label_goal:,} labelled, "
        f"{campaign.pending_count:,} pending; {format_count(campaign.run_count, 'run')}, "
        f"{campaign.failed_run_count:,} failed; {campaign.runs_per_second:,.2f} runs/s",
        usage,
        *([f"blocked: {campaign.blocked_reason}"] if campaign.blocked_reason else []),
        *_format_reasons("suspended", campaign.suspended_algorithms.items()),
        *_format_reasons("excluded", campaign.worker_errors.items()),
    ]
    state = " (paused)" if campaign.is_paused else ""
    print_lines("", f"campaign {campaign.name}{state}", *(f"  {line}" for line in details))


def _format_reasons(prefix: str, named_reasons: Iterable[tuple[str, str]]) -> list[str]:
    """Return a line for each distinct reason, with the first names to which it applies."""
    names_by_reason = defaultdict(list)
    for name, reason in named_reasons:
        names_by_reason[reason].append(name)
    lines = []
    for reason, names in names_by_reason.items():
        omitted_count = len(names) - MAX_NAMES_PER_REASON
        suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
        lines.append(f"{prefix} {', '.join(names[:MAX_NAMES_PER_REASON])}{suffix}: {reason}")
    if (omitted_count := len(lines) - MAX_REASON_COUNT) > 0:
        lines[MAX_REASON_COUNT:] = [f"and {omitted_count:,} more; --json lists them all"]
    return lines


def _show_workers(workers: list[LiveWorker]) -> None:
    """Print the workers, starting with those that have a note or a high failure rate."""
    ordered_workers = sorted(
        workers,
        key=lambda worker: (
            not worker.exclusions,
            not _format_note(worker),
            -(worker.failure_rate or 0),
        ),
    )
    print_table(
        ["worker", "tags", ">busy slots", ">memory (GiB)", ">runs", ">failed", ""],
        [
            [
                worker.name,
                ",".join(worker.tags),
                f"{worker.busy_slot_count}/{worker.slot_count}",
                "/".join(
                    f"{size / 2**30:.1f}" if size else "?"
                    for size in (worker.memory_used_bytes, worker.memory_bytes)
                ),
                f"{worker.run_count:,}",
                "-" if worker.failure_rate is None else f"{worker.failure_rate:.1%}",
                _format_note(worker),
            ]
            for worker in ordered_workers
        ],
        MAX_WORKER_ROWS,
    )


def _format_note(worker: LiveWorker) -> str:
    notes = ["excluded"] if worker.exclusions else []
    if worker.is_draining:
        notes.append("draining")
    if worker.queue_name != get_shared_queue_name():
        notes.append(f"other version ({worker.queue_name})")
    return ", ".join(notes)


def _show_jobs(workers: list[LiveWorker]) -> None:
    """Print the running jobs: downloads first, and then the longest."""
    jobs = [(job, worker.name) for worker in workers for job in worker.running_jobs]
    jobs.sort(key=lambda pair: (pair[0].download_fraction is None, -pair[0].elapsed_seconds))
    print_table(
        ["running job", "worker", ">elapsed", ""],
        [
            [
                job.title,
                worker_name,
                format_duration(job.elapsed_seconds),
                "" if job.download_fraction is None else f"downloading {job.download_fraction:.0%}",
            ]
            for job, worker_name in jobs
        ],
        MAX_JOB_ROWS,
    )
