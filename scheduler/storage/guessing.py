"""Compare a campaign's scores with those of guessing."""

import numpy as np

from ...common.data.inspection import SplitKind
from ...common.guessing import (
    compute_critical_value,
    compute_guessing_margin,
    compute_guessing_score,
)
from ...common.messaging.status import RunStatus
from ...common.metrics import BUILTIN_SCORES, DEFAULT_METRIC_BY_TASK, LOSS_METRICS
from ...common.types import FloatArray
from ..metadata.aggregation import score_first_folds, sort_by_fold, stack_fold_statistics
from .reader import CampaignReader, format_metric_column

# Dependent rows are assumed to multiply the margin by less than this.
_MAX_MARGIN_FACTOR = 6
_JACKKNIFE_BLOCK_COUNT = 10


def load_guessing_scores(reader: CampaignReader, score_name: str) -> FloatArray:
    """Return each problem's score for guessing, or NaN if it is unknown."""
    return np.array(
        [
            np.nan if counts is None else compute_guessing_score(score_name, counts)
            for counts in _load_tested_class_counts(reader)
        ]
    )


def find_unlearned_problems(reader: CampaignReader) -> set[int]:
    """Return the scored problems on which no algorithm is clearly better than guessing.

    A custom metric has no known score for guessing, so the task's default metric replaces it.
    """
    settings, score_name = reader.settings, reader.settings.score_name
    if score_name not in BUILTIN_SCORES:
        score_name = DEFAULT_METRIC_BY_TASK[settings.task]
    score = ("-" if score_name in LOSS_METRICS else "") + format_metric_column(score_name)
    best_results = reader._connection.execute(
        f"SELECT problem, algorithm, max({score}), count(*), fold_count FROM scores "
        f"WHERE status = 'ok' AND {score} IS NOT NULL GROUP BY problem"
    ).fetchall()
    dependent_problems = _find_problems_by_split(reader, "group", "time", "predefined")
    query = "SELECT id FROM datasets WHERE json_extract(inspection, '$.subject') IS NOT NULL"
    subject_datasets = {dataset for (dataset,) in reader._connection.execute(query)}
    problems, class_counts = reader.get_problems(), _load_tested_class_counts(reader)
    unlearned = set()
    for problem_id, algorithm, best_score, algorithm_count, fold_count in best_results:
        problem, counts = problems[problem_id], class_counts[problem_id]
        if counts is None or not (problem.row_count and fold_count):  # possible in an import
            continue
        row_count = sum(counts) or problem.row_count
        repeat_size = max(problem.fold_count // settings.protocol.repeats, 1)
        lead = best_score - compute_guessing_score(score_name, counts)
        margin = compute_guessing_margin(
            score_name, counts, row_count, min(fold_count / repeat_size, 1), algorithm_count
        )
        if problem_id in dependent_problems and margin < lead < _MAX_MARGIN_FACTOR * margin:
            error = _estimate_standard_error(reader, problem_id, algorithm, score_name, repeat_size)
            # With subjects the estimate is all that counts, so its own error matters too.
            block_count = min(fold_count, repeat_size, _JACKKNIFE_BLOCK_COUNT)
            degrees_of_freedom = block_count - 1 if problem.dataset_id in subject_datasets else None
            margin = max(
                margin, compute_critical_value(algorithm_count, degrees_of_freedom) * error
            )
        if lead <= margin:
            unlearned.add(problem_id)
    return unlearned


def _find_problems_by_split(reader: CampaignReader, *split_kinds: SplitKind) -> set[int]:
    rows = reader._connection.execute(
        "SELECT id FROM problems WHERE dataset IN (SELECT id FROM datasets WHERE "
        f"json_extract(inspection, '$.split') IN ({', '.join('?' * len(split_kinds))}))",
        split_kinds,
    )
    return {problem for (problem,) in rows}


def _load_tested_class_counts(reader: CampaignReader) -> list[list[int] | None]:
    """Return each problem's row counts by class: empty in regression, and None if unknown.

    A split by time or a predefined one may test only some rows, which its confusion matrices count.
    """
    class_counts = [[*counts.values()] for counts in reader.get_class_counts()]
    if reader.settings.task == "regression":
        return [*class_counts]
    for problem in _find_problems_by_split(reader, "time", "predefined"):
        stacks = stack_fold_statistics(reader.get_fold_results(problem), "accuracy")
        if stacks:
            tested_counts = max(stacks.values(), key=len).sum(axis=(0, 2))
            class_counts[problem] = [int(count) for count in tested_counts if count]
    return [counts or None for counts in class_counts]


def _estimate_standard_error(
    reader: CampaignReader, problem: int, algorithm: int, score_name: str, fold_count: int
) -> float:
    """Return the jackknife standard error of a score, from its first `fold_count` folds.

    Unlike an error from the row count, it holds if the rows of a subject depend on each other.
    """
    results = sort_by_fold(reader.get_fold_results(problem).get(algorithm, {}))[:fold_count]
    folds = [fold for fold in results if fold.status == RunStatus.OK]
    block_count = min(len(folds), _JACKKNIFE_BLOCK_COUNT)
    if block_count < 2:
        return 0.0
    scores = []
    for block in range(block_count):
        others = [fold for index, fold in enumerate(folds) if index % block_count != block]
        scores.append(score_first_folds(others, [score_name], [len(others)])[score_name])
    return float(np.nan_to_num(np.sqrt((block_count - 1) * np.var(scores))))
