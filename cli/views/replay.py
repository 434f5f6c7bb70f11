"""The output of `metaloom replay`."""

from ...api import Estimate, Replay
from ...common.text import format_count
from ...reports.console.formatting import format_duration, format_points, print_lines, print_table
from ...reports.ranking_text import MAX_LISTED_ALGORITHMS, format_rule_note
from ...scheduler.replay.summary import SAVING_FACTORS, CurvePoint


def show_replay(replay: Replay) -> None:
    """Print the baselines, the learning curves and the CPU savings of a replay."""
    print_lines(
        f"{format_count(replay.problems, 'problem')}; "
        f"tested on {format_count(replay.test_datasets, 'dataset')}, "
        f"each with its family left out; {format_count(replay.repeats, 'repeat')}",
        f"Regret is in points of {replay.metric.replace('_', ' ')}. "
        "Top-1 accuracy is how often the best algorithm is predicted.",
        *(
            [f"It is that of the best of {replay.shortlist} algorithms."]
            if replay.shortlist > 1
            else []
        ),
        "Brackets are 90% intervals over families, and ± is the standard deviation over repeats.",
        *format_rule_note(replay.metric, replay.decision_rule, replay.rule_effect),
    )
    _show_curve_points("baseline", replay.baselines)
    _show_regret_reductions(replay)
    _show_learning_curves(replay)
    _show_savings(replay)
    _show_curve_points("at the stopping point", replay.stops)
    _show_win_rates(replay)
    for caveat in replay.caveats:
        print_lines("", caveat)


def _show_curve_points(heading: str, points: dict[str, CurvePoint]) -> None:
    print_table(
        [heading, ">labels", ">CPU", ">regret", ">top-1 accuracy"],
        [
            [
                name.replace("_", " "),
                f"{point.labels:.0f}",
                format_duration(point.cpu_seconds),
                format_points(Estimate(point.regret, point.low, point.high)),
                f"{point.accuracy:.1%} [{point.accuracy_low:.0%}, {point.accuracy_high:.0%}]",
            ]
            for name, point in points.items()
        ],
    )


def _show_regret_reductions(replay: Replay) -> None:
    print_lines("")
    if guessing_regret := replay.guessing_regret:
        print_lines(f"Guessing has a regret of {format_points(guessing_regret)} points.")
    if gap := replay.gap_closed:
        print_lines(
            f"With all labels, regret is {gap.value:.0%} [{gap.low:.0%}, {gap.high:.0%}] "
            "lower than the single best algorithm's."
        )
    if gain := replay.datasetoid_gain:
        print_lines(f"Datasetoids lower the regret by {format_points(gain)} points.")


def _show_learning_curves(replay: Replay) -> None:
    strategy_headings = [f">{name}" for name in replay.curves]
    print_table(
        [">regret by CPU", *strategy_headings],
        [
            [f"{fraction:.2%}", *(_format_regret(curve[i]) for curve in replay.curves.values())]
            for i, fraction in enumerate(replay.cpu_shares)
        ],
    )
    print_table(
        [">top-1 accuracy by labels", *strategy_headings],
        [
            [f"{points[0].labels:.0f}", *map(_format_accuracy, points)]
            for points in zip(*replay.label_curves.values(), strict=True)
        ],
    )


def _show_savings(replay: Replay) -> None:
    first_strategy = next(iter(replay.curves))
    savings = replay.savings.get(first_strategy, {})
    print_table(
        [f"{first_strategy} against", ">times less CPU"],
        [[strategy, _format_saving(saving)] for strategy, saving in savings.items()],
    )


def _show_win_rates(replay: Replay) -> None:
    names = list(next(iter(replay.winners.values())))
    if len(names) > MAX_LISTED_ALGORITHMS:
        names.sort(key=lambda name: [-rates[name] for rates in replay.winners.values()])
    print_table(
        ["best algorithm", *(f">{problem_kind}" for problem_kind in replay.winners)],
        [
            [name, *(f"{win_rates[name]:.0%}" for win_rates in replay.winners.values())]
            for name in names
        ],
        MAX_LISTED_ALGORITHMS,
    )


def _format_regret(point: CurvePoint) -> str:
    interval = f"[{100 * point.low:.1f}, {100 * point.high:.1f}]"
    return f"{100 * point.regret:.2f} {interval} ±{100 * point.sd:.1f}"


def _format_accuracy(point: CurvePoint) -> str:
    return f"{point.accuracy:.1%} ±{100 * point.accuracy_sd:.1f}"


def _format_saving(saving: Estimate) -> str:
    """Format a saving and its interval; `+` marks the largest factor that replay tests."""
    value, low, high = (
        f"{factor:.1f}" if factor < SAVING_FACTORS[-1] else f"{factor:.0f}+"
        for factor in (saving.value, saving.low, saving.high)
    )
    return f"{value} [{low}, {high}]"
