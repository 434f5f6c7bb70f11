"""The output of `metaloom recommend`."""

from functools import partial

from ...common.text import format_count
from ...reports.console.formatting import format_duration, format_points, print_lines, print_table
from ...reports.ranking_text import MAX_LISTED_ALGORITHMS, format_rule_note, format_score
lazy from ...api import Recommendation


def show_recommendations(recommendations: list[Recommendation]) -> None:
    """Print each recommendation, followed by the source code of its pipeline."""
    for index, recommendation in enumerate(recommendations):
        if index:
            print_lines("", "")
        show_recommendation(recommendation)
        if not recommendation.verified:
            print_lines("To check this, --verify 3 cross-validates three algorithms on your data.")
        print_lines("", *recommendation.code.split("\n"))


def show_recommendation(recommendation: Recommendation) -> None:
    """Print the recommended algorithm and the evidence for it."""
    metric = recommendation.metric.replace("_", " ")
    print_lines(
        f"{recommendation.file}: {format_count(recommendation.rows, 'row')}, "
        f"target {recommendation.target} ({recommendation.target_reason})",
        *(f"note: {note}" for note in recommendation.notes),
        "",
        _format_advice(recommendation, metric),
        *(f"warning: {warning}" for warning in recommendation.warnings),
        *_format_rule_notes(recommendation),
    )
    _show_verified_scores(recommendation, metric)
    _show_ranking(recommendation)
    _show_similar_problems(recommendation)
    if comparison := recommendation.cross_validation:
        print_lines(
            "",
            f"Mean regret on {format_count(comparison.datasets, 'held-out dataset')}, "
            "in points [90% interval]:",
            f"{format_points(comparison.regret)} for these recommendations, "
            f"{format_points(comparison.single_best)} for the single best algorithm.",
        )


def _format_advice(recommendation: Recommendation, metric: str) -> str:
    if recommendation.beats_guessing is False:
        return "There is no winner: the differences below may be due to chance."
    if any(score.algorithm == recommendation.algorithm for score in recommendation.verified):
        return f"Use {recommendation.algorithm}: it has the best cross-validated {metric}."
    return f"Use {recommendation.algorithm}: it has the lowest expected regret in {metric}."


def _format_rule_notes(recommendation: Recommendation) -> list[str]:
    rule = recommendation.decision_rule
    notes = format_rule_note(recommendation.metric, rule, recommendation.rule_effect)
    if recommendation.ranking_decision_rule != rule:
        notes.append(
            "That usually costs plain accuracy, which --verify measures. The expected regrets are "
            "under predict, as the campaign has no predictions."
        )
    return notes


def _show_verified_scores(recommendation: Recommendation, metric: str) -> None:
    if not recommendation.verified:
        return
    format_metric = partial(format_score, recommendation.metric)
    comparison_headings = []
    if recommendation.decision_rule == "tuned":
        comparison_headings = [">under predict", ">accuracy", ">under predict"]
    rows: list[list[object]] = []
    for result in recommendation.verified:
        compared_scores = result.predict_score, result.accuracy, result.predict_accuracy
        missing_score_text = "undefined" if result.status == "ok" else result.status
        rows.append(
            [
                result.algorithm,
                format_metric(result.score) or missing_score_text,
                *map(format_metric, compared_scores[: len(comparison_headings)]),
                format_duration(result.cpu_seconds),
                result.message or "",
            ]
        )
    if recommendation.guessing_score is not None:
        rows.append(["(guessing)", format_metric(recommendation.guessing_score)])
    print_table(["cross-validated algorithm", f">{metric}", *comparison_headings, ">CPU", ""], rows)


def _show_ranking(recommendation: Recommendation) -> None:
    rows: list[list[object]] = []
    for entry in recommendation.ranking:
        fit_seconds = entry.predicted_seconds
        rows.append(
            [
                entry.algorithm,
                f"{100 * entry.expected_regret:.1f}",
                f"{100 * entry.low:.1f} to {100 * entry.high:4.1f}",
                "unknown" if fit_seconds is None else format_duration(fit_seconds),
            ]
        )
    print_table(
        ["algorithm", ">expected regret (points)", ">80% interval", ">training time"],
        rows,
        MAX_LISTED_ALGORITHMS,
    )


def _show_similar_problems(recommendation: Recommendation) -> None:
    print_table(
        ["nearest dataset", "target", ">distance", "best algorithm"],
        [
            [neighbor.dataset, neighbor.target, f"{neighbor.distance:.2f}", neighbor.winner]
            for neighbor in recommendation.similar
        ],
    )
