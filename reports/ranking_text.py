"""The sentences and tables that explain a ranking, in the terminal and in the report."""

from ..common.config.portfolio import TIE_OUTCOME
from ..common.config.settings import DecisionRule
from ..common.metrics import BUILTIN_SCORES, LOSS_METRICS, TUNED_METRICS
from ..common.text import format_count
lazy from ..scheduler.storage.comparison import RuleEffect
lazy from .standings import AlgorithmStanding, RankedProblems
lazy from .status import Status

# A portfolio with more algorithms is summarized instead of listed.
MAX_LISTED_ALGORITHMS = 12


def is_percentage(metric: str) -> bool:
    """Return whether the scores of `metric` are shown in percent."""
    return metric in BUILTIN_SCORES and metric not in LOSS_METRICS


def format_score(metric: str, score: float | None) -> str:
    """Format a score in `metric`, or return "" for None."""
    if score is None:
        return ""
    return f"{score:.2%}" if is_percentage(metric) and score > -100 else f"{score:.4g}"


def format_change(change: float | None) -> str:
    """Format a difference of scores in points, with its sign, or return "" for None."""
    return "" if change is None else f"{100 * change:+z.2f}"


def format_rule_note(metric: str, rule: DecisionRule, effect: RuleEffect | None) -> list[str]:
    """Return the sentence on the decision rule, or nothing if `metric` does not depend on it."""
    if metric not in TUNED_METRICS:
        return []
    if rule == "predict":
        return ["Decision rule: predict. The classes are those of each estimator's own predict."]
    metric_text = metric.replace("_", " ")
    if effect is None:
        return [f"Decision rule: tuned. The classes are chosen for {metric_text}."]
    return [
        f"Decision rule: tuned. Compared with predict, the mean {metric_text} changes by "
        f"{format_change(effect.score_change)} points, and plain accuracy by "
        f"{format_change(effect.accuracy_change)}."
    ]


def list_ranking_notes(status: Status) -> list[str]:
    """Return sentences on the decision rule, on undefined scores and on missing predictions."""
    notes = format_rule_note(status.metric, status.decision_rule, status.rule_effect)
    notes += [summary.describe(status.metric) for summary in status.undefined_scores]
    if status.runs_without_predictions:
        needs = "ensembles and metrics that are added later need them"
        if status.task == "classification":
            needs = needs if status.rule_effect else f"the tuned decision rule, log loss, {needs}"
        count_text = format_count(status.runs_without_predictions, "run")
        notes.append(f"No predictions are stored for {count_text}; {needs}.")
    return notes


def list_standings_notes(noun: str, problems: RankedProblems) -> list[str]:
    """Return the sentences on problems that have no winner, and on missing scores, if any."""
    notes = []
    if problems.unlearned_count:
        notes.append(
            f"No winner on {problems.unlearned_count:,} of {format_count(problems.count, noun)}: "
            "no algorithm is clearly better than guessing."
        )
    if problems.missing_score_count:
        notes.append(
            f"Not every algorithm has a result on every {noun}: wins and means include "
            f"{format_count(problems.missing_score_count, 'estimate')} from similar {noun}s."
        )
    return notes


def select_leaders(standings: list[AlgorithmStanding], count: int) -> list[AlgorithmStanding]:
    """Return `count` of `standings` in their order: each family's best, then the next best."""
    first_by_family = {entry.family: entry for entry in reversed(standings)}
    order = sorted(
        range(len(standings)),
        key=lambda i: first_by_family[standings[i].family] is not standings[i],
    )
    return [standings[index] for index in sorted(order[:count])]


def build_standings_table(
    metric: str, noun: str, standings: list[AlgorithmStanding], problems: RankedProblems
) -> tuple[list[str], list[list[object]]]:
    """Return the headings and rows of `standings`, as `print_table` takes them.

    `noun` names the kind of the problems. The last row has the score of guessing, if it is known.
    """
    if not standings:
        return [], []
    metric_text = metric.replace("_", " ")
    columns = {
        f"algorithm, on {format_count(problems.count, noun)}": [entry.name for entry in standings],
        ">wins": [f"{entry.wins:.1f}".removesuffix(".0") for entry in standings],
        ">mean regret (points)": [
            format_change(entry.mean_regret).removeprefix("+") for entry in standings
        ],
        f">mean {metric_text}": [format_score(metric, entry.mean_score) for entry in standings],
    }
    if any(entry.accuracy_change is not None for entry in standings):
        columns[">accuracy vs predict"] = [
            format_change(entry.accuracy_change) for entry in standings
        ]
    if problems.missing_score_count or any(
        entry.problems < problems.count for entry in standings if entry.name != TIE_OUTCOME
    ):
        columns[f">{noun}s with a result"] = [f"{entry.problems:,}" for entry in standings]
    rows: list[list[object]] = [list(row) for row in zip(*columns.values(), strict=True)]
    if problems.guessing_score is not None:
        guessing_row = ["(guessing)", "", "", format_score(metric, problems.guessing_score)]
        rows.append([*guessing_row, *[""] * (len(columns) - len(guessing_row))])
    return list(columns), rows
