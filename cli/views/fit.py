"""The output of `metaloom fit` and `metaloom predict`."""

from functools import partial

from ...common.metrics import orient_score
from ...common.text import format_count
from ...reports.console.formatting import format_duration, print_lines, print_table
from ...reports.ranking_text import MAX_LISTED_ALGORITHMS, format_score
lazy from ...api import FitSummary

_STOP_TEXTS = {
    "no_budget": "With --time-budget 60s, it searches for a better ensemble.",
    "time_budget": "The search used its time budget; a larger one may find a better model.",
    "converged": "The search stopped early, as more algorithms would not help.",
    "interrupted": "The search was interrupted; this is the best model so far.",
}


def show_fit_summary(summary: FitSummary) -> None:
    """Print the leaderboard, the estimate and where the model is."""
    print_lines(
        f"{format_count(summary.rows, 'row')}, {summary.task}, target {summary.target}",
        *(f"note: {note}" for note in summary.notes),
    )
    _show_leaderboard(summary)
    print_lines(
        "",
        *format_estimate(summary),
        _STOP_TEXTS[summary.stop_reason],
        f"Saved {summary.model} after {format_duration(summary.seconds)}.",
    )


def format_estimate(summary: FitSummary) -> list[str]:
    """Return the lines that state the expected score beside that of guessing."""
    estimate, guessing_score = summary.estimate, summary.guessing_score
    if estimate is None:
        return ["The score on new rows cannot be estimated from these rows."]
    format_metric = partial(format_score, summary.metric)
    guessing_text = (
        "" if guessing_score is None else f"; guessing scores {format_metric(guessing_score)}"
    )
    lines = [
        f"Expected {summary.metric.replace('_', ' ')} on new rows: {format_metric(estimate.value)} "
        f"[{format_metric(estimate.low)}, {format_metric(estimate.high)}]{guessing_text}.",
        f"That is from {summary.validation}, with a 90% interval.",
    ]
    sign = orient_score(summary.metric, 1) or 1
    if (
        guessing_score is not None
        and min(sign * estimate.low, sign * estimate.high) <= sign * guessing_score
    ):
        lines.append("warning: the model is not clearly better than guessing.")
    return lines


def _show_leaderboard(summary: FitSummary) -> None:
    # Every member is listed, however low its own score is.
    listed = sorted(summary.leaderboard, key=lambda entry: not entry.weight)[:MAX_LISTED_ALGORITHMS]
    rows: list[list[object]] = [
        [
            entry.algorithm,
            format_score(summary.metric, entry.score),
            f"{entry.weight:.0%}" if entry.weight else "",
            f"{entry.rows:,}",
            format_duration(entry.seconds),
            entry.message or "",
        ]
        for entry in sorted(summary.leaderboard, key=lambda entry: entry not in listed)
    ]
    print_table(
        ["algorithm", f">{summary.metric.replace('_', ' ')}", ">weight", ">rows", ">time", ""],
        rows,
        MAX_LISTED_ALGORITHMS,
    )


def show_prediction_result(row_count: int, path: str, notes: list[str]) -> None:
    """Print the notes on the data, and how many rows were written."""
    print_lines(
        *(f"note: {note}" for note in notes),
        f"Wrote {format_count(row_count, 'prediction')} to {path}.",
    )
