"""The output of `metaloom select`."""

from ...advisor.selection.metrics import get_metric_title
from ...api import Estimate, MethodComparison, Standings
from ...common.text import format_count
from ...reports.console.formatting import format_points, print_lines, print_table
lazy from ...advisor.selection.answer_log import ConflictingAnswer

MAX_TIED_NAMES = 5
MAX_TABLE_ROWS = 12


def format_standings_summary(standings: Standings) -> str:
    """Format the leading algorithm, the confidence in it and its ties as one line."""
    label_count_text = format_count(standings.labels, "label")
    if standings.leader is None:
        return f"{label_count_text}; no algorithm is trained yet"
    unit = "point" if standings.margin == 0.01 else "points"
    summary = (
        f"{label_count_text}; {standings.leader} leads in {get_metric_title(standings.metric)}, "
        f"and is within "
        f"{100 * standings.margin:g} {unit} of the best "
        f"with probability {min(standings.confidence, 0.99):.0%}"
    )
    if standings.tied:
        summary += f"; still tied: {', '.join(standings.tied[:MAX_TIED_NAMES])}"
    if len(standings.tied) > MAX_TIED_NAMES:
        summary += f" and {len(standings.tied) - MAX_TIED_NAMES} more"
    if standings.can_stop:
        summary += ". You can stop."
    elif standings.missing_labels:
        counts = [f"{count} of {name}" for name, count in standings.missing_labels.items()]
        summary += f"; more labels are needed: {', '.join(counts[:MAX_TIED_NAMES])}"
    return summary


def show_standings(standings: Standings) -> None:
    """Print the ranking of the algorithms, their failures, conflicting answers and open sheets."""
    print_lines("", *filter(None, [standings.metric_note]), format_standings_summary(standings))
    print_table(
        [
            "algorithm",
            f">estimated {get_metric_title(standings.metric)}",
            ">probability within the margin",
        ],
        [
            [entry.algorithm, f"{entry.score:.1%}", f"{entry.probability:.0%}"]
            for entry in standings.ranking
        ],
        MAX_TABLE_ROWS,
    )
    print_table(
        ["failed algorithm", "cause"], [[name, cause] for name, cause in standings.failed.items()]
    )
    print_table(
        [">row with conflicting answers", "earlier", "later, which counts"],
        [
            [
                conflict.row_number,
                ", ".join(map(_format_answer, conflict.answers[:-1])),
                _format_answer(conflict.answers[-1]),
            ]
            for conflict in standings.conflicts
        ],
    )
    print_table(
        ["sheet that is out", ">reserved rows", "written"],
        [[sheet.path, sheet.reserved_row_count, sheet.written_at] for sheet in standings.sheets],
    )


def _format_answer(answer: ConflictingAnswer) -> str:
    return f"{answer.label} ({answer.source})" if answer.source else answer.label


def show_comparison(comparison: MethodComparison, plot_path: str) -> None:
    """Print each method's results at the end of a simulation."""
    label_count = next(iter(comparison.curves.values()))[-1].labels
    print_lines(
        *comparison.notes,
        f"{format_count(comparison.repeats, 'repeat')} on pools of {comparison.pool_size:,} rows. "
        f"After {label_count} labels:",
    )
    print_table(
        [
            "method",
            ">regret (points)",
            f">{get_metric_title(comparison.metric)}",
            ">weighted ensemble",
            ">equal ensemble",
            ">critical number",
            ">labels to ¼ point",
        ],
        [_format_method_row(comparison, method) for method in comparison.curves],
    )
    if (summary := comparison.summaries.get("default")) and summary.stopped:
        print_lines(
            "",
            f"The default method reached 90% confidence in {summary.stopped} of "
            f"{comparison.repeats} repeats, after {summary.labels_at_stop:.0f} labels on average, "
            f"and was correct in {summary.stopped_rightly}.",
        )
    print_lines("", f"Plot: {plot_path}")


def _format_method_row(comparison: MethodComparison, method: str) -> list[object]:
    last_point, summary = comparison.curves[method][-1], comparison.summaries[method]
    critical_number = "not reached"
    if summary.critical_reached:
        critical_number = (
            f"{summary.critical_number:.0f} ±{summary.critical_sd:.0f} "
            f"({summary.critical_reached} of {comparison.repeats})"
        )
    label_count = summary.labels_to_quarter_point
    return [
        method,
        format_points(Estimate(last_point.regret, last_point.low, last_point.high)),
        f"{last_point.score:.1%} ±{100 * last_point.score_sd:.1f}",
        f"{last_point.weighted_ensemble:.1%}",
        f"{last_point.equal_ensemble:.1%}",
        critical_number,
        "not reached" if label_count is None else label_count,
    ]
