"""Rank a campaign by any metric and decision rule, with scores from its stored predictions."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean

from msgspec.structs import replace

from ...common.config.campaign_settings import CampaignSettings
from ...common.config.settings import DecisionRule
from ...common.errors import InputError
from ...common.metrics import TUNED_SCORES, format_undefined_message
from ..metadata.learning_config import resolve_decision_rule, resolve_metric
from .connection import open_reader
from .paths import CampaignPath
from .predictions import RunPredictions, format_missing_predictions, require_predictions
from .reader import CampaignReader, format_metric_column
lazy from ...worker.plugins.custom_metrics import CustomMetric, score_custom_metrics
lazy from ...worker.plugins.stored_model import StoredModel


@contextmanager
def open_ranked_reader(
    campaign: CampaignPath,
    metric: str | None = None,
    decision_rule: DecisionRule | None = None,
    *,
    snapshot: bool = True,
    include_runs: bool = True,
) -> Iterator[CampaignReader]:
    """Open a campaign as `open_reader` does, with `metric` and `decision_rule` in its settings.

    None keeps the campaign's value. An import path that the campaign has not measured is computed
    from the stored predictions, in a temporary copy. Raises InputError if a value is unknown, or
    needs predictions that the campaign lacks.
    """
    paths = [metric] if metric and "." in metric else []
    with open_reader(
        campaign, snapshot=snapshot or bool(paths), include_runs=include_runs
    ) as reader:
        stored = reader.settings
        settings = stored.add_metrics(paths)
        reader.settings = replace(
            settings,
            metric=resolve_metric(settings, metric),
            decision_rule=resolve_decision_rule(settings, decision_rule),
        )
        if settings != stored:
            require_predictions(reader, f"metric {metric}")
        compute_custom_metrics(reader, paths)
        if reader.settings.score_name != stored.score_name:
            require_score(reader, reader.settings)
        yield reader


def require_score(reader: CampaignReader, settings: CampaignSettings) -> None:
    """Raise InputError if the campaign has results, but lacks predictions to rank by `settings`."""
    name = settings.score_name
    if (name in TUNED_SCORES or name == "log_loss") and not reader.has_score(name):
        purpose = "--decision-rule tuned" if name in TUNED_SCORES else f"metric {name}"
        if reader.has_score("accuracy") and not reader.get_problems_with_predictions():
            raise InputError(format_missing_predictions(reader, purpose))


def compute_custom_metrics(reader: CampaignReader, paths: Sequence[str]) -> None:
    """Compute the metrics at `paths` for each run that has predictions but lacks their value.

    It updates the reader's database, which must be a snapshot or a writer's. Raises InputError if
    a metric cannot be imported.
    """
    for path in paths:
        metric = CustomMetric(path, [path.partition(".")[0]])
        missing_runs = defaultdict(set)
        for problem, algorithm, fold in reader._connection.execute(
            "SELECT problem, algorithm, fold FROM runs WHERE has_predictions AND "
            f"{format_metric_column(metric.name)} IS NULL AND NOT instr(coalesce(message, ''), ?)",
            [format_undefined_message(metric.name)],
        ):
            missing_runs[problem].add((algorithm, fold))
        for problem, runs in missing_runs.items():
            _compute_problem_metric(reader, problem, runs, metric)


def _compute_problem_metric(
    reader: CampaignReader, problem: int, runs: Collection[tuple[int, int]], metric: CustomMetric
) -> None:
    connection, class_count = reader._connection, len(reader.get_classes(problem))
    rows = connection.execute(
        "SELECT algorithm, fold, custom_metrics, message FROM runs "
        "WHERE problem = ? AND status = 'ok' ORDER BY 1, 2",
        [problem],
    ).fetchall()
    values_by_algorithm, updates = defaultdict(list), []
    with RunPredictions(reader, problem) as stored:
        for algorithm, fold, text, message in rows:
            values = json.loads(text or "{}")
            values_by_algorithm[algorithm].append(values)
            if (algorithm, fold) not in runs or fold not in stored.folds.get(algorithm, ()):
                continue
            run = stored.read_run(algorithm, fold)
            new_values, lines = score_custom_metrics(
                [metric], StoredModel(run, class_count), None, run
            )
            values |= new_values
            new_message = "\n".join(filter(None, [message, lines])) or None
            updates.append((_to_json(values), new_message, problem, algorithm, fold))
    connection.executemany(
        "UPDATE runs SET custom_metrics = ?, message = ? "
        "WHERE (problem, algorithm, fold) = (?, ?, ?)",
        updates,
    )
    # A label that is being extended keeps the scores of its earlier folds.
    labels = connection.execute(
        "SELECT algorithm, fold_count FROM scores WHERE problem = ? AND status = 'ok'", [problem]
    )
    connection.executemany(
        "UPDATE scores SET custom_metrics = ? WHERE (problem, algorithm) = (?, ?)",
        [
            (_to_json(_average_values(values_by_algorithm[algorithm][:count])), problem, algorithm)
            for algorithm, count in labels.fetchall()
            if algorithm in values_by_algorithm
        ],
    )


def _average_values(folds: Collection[dict[str, float]]) -> dict[str, float]:
    names = sorted({name for values in folds for name in values})
    return {name: fmean(values[name] for values in folds if name in values) for name in names}


def _to_json(values: dict[str, float]) -> str | None:
    return json.dumps(values) if values else None
