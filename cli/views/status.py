"""The output of `metaloom status`."""

import shlex
from itertools import islice

from ...common.text import format_count, format_estimate_caveats
from ...reports.console.formatting import format_duration, format_points, print_lines, print_table
from ...reports.ranking_text import (
    MAX_LISTED_ALGORITHMS,
    build_standings_table,
    list_ranking_notes,
    list_standings_notes,
    select_leaders,
)
lazy from ...api import Status

MAX_TABLE_ROWS = 12
# With a wide portfolio, every table but the first is this short, so that all fit on a screen.
MAX_SHORT_TABLE_ROWS = 4


def show_status(status: Status) -> None:
    """Print a campaign's totals, then tables of its algorithms, workers and failures."""
    is_wide = len(status.standings or status.datasetoid_standings) > MAX_LISTED_ALGORITHMS
    max_rows = MAX_SHORT_TABLE_ROWS if is_wide else MAX_TABLE_ROWS
    _show_totals(status)
    _show_rankings(status, max_rows)
    _show_workers(status, max_rows)
    _show_failures(status, max_rows)


def _show_totals(status: Status) -> None:
    partial_count = status.labeled - status.labeled_whole
    partial_note = f" ({partial_count:,} on some folds only)" if partial_count else ""
    print_lines(
        f"{format_count(status.datasets, 'dataset')} and "
        f"{format_count(status.datasetoids, 'datasetoid')}; "
        f"{status.task} with portfolio {status.portfolio}, "
        f"ranked by {status.metric.replace('_', ' ')}",
        f"{status.labeled:,} labelled{partial_note}, {status.pending:,} pending; "
        f"{format_count(status.runs, 'run')}, {status.failed_runs:,} failed; "
        f"{format_duration(status.cpu_seconds)} of CPU",
        *list_ranking_notes(status),
        *format_estimate_caveats(status.estimated_scores),
    )
    if status.running:
        print_lines(status.blocked_reason or "a scheduler is running")
    for name, reason in islice(status.suspended_algorithms.items(), MAX_SHORT_TABLE_ROWS):
        print_lines(f"algorithm {name} suspended: {reason}")
    if (hidden_count := len(status.suspended_algorithms) - MAX_SHORT_TABLE_ROWS) > 0:
        print_lines(f"and {hidden_count:,} more suspended; --json lists them all")
    for name, versions in status.mixed_versions.items():
        print_lines(f"the runs were made with {name} {' and '.join(versions)}")
    if holdout := status.holdout:
        print_lines(
            f"regret on {format_count(holdout.datasets, 'held-out dataset')}, in points: "
            f"{format_points(holdout.regret)} with meta-learning, "
            f"{format_points(holdout.single_best)} with the single best algorithm"
        )


def _show_rankings(status: Status, max_rows: int) -> None:
    for noun, standings, problems in (
        ("dataset", status.standings, status.ranked_datasets),
        ("datasetoid", status.datasetoid_standings, status.ranked_datasetoids),
    ):
        is_second = noun == "datasetoid" and status.standings
        leaders = select_leaders(standings, max_rows if is_second else MAX_LISTED_ALGORITHMS)
        print_table(*build_standings_table(status.metric, noun, leaders, problems))
        if hidden_count := len(standings) - len(leaders):
            print_lines(
                f"and {hidden_count:,} more, as each family's best has priority; "
                "--json lists them all"
            )
        print_lines(*list_standings_notes(noun, problems))


def _show_workers(status: Status, max_rows: int) -> None:
    print_table(
        ["worker", ">runs", ">CPU", ">slots online", ""],
        [
            [
                worker.name,
                f"{worker.runs:,}",
                format_duration(worker.cpu_seconds),
                worker.slots or "-",
                worker.error or "",
            ]
            for worker in status.workers
        ],
        max_rows,
    )


def _show_failures(status: Status, max_rows: int) -> None:
    print_table(
        ["failed algorithm", "status", ">runs", "example problem", "cause"],
        [
            [
                failure.algorithm,
                failure.status,
                failure.runs,
                f"{failure.dataset} / {failure.target}",
                failure.message or "",
            ]
            for failure in status.failures
        ],
        max_rows,
    )
    if status.failures:
        first = status.failures[0]
        arguments = [first.dataset, first.algorithm, "--target", first.target]
        print_lines(
            "",
            "`metaloom status --json` has the tracebacks. To debug the first failure, run "
            f"`metaloom rerun {shlex.join(arguments)} --fold {first.fold}` on this campaign.",
        )
