"""Complete a label: apply the tuned decision rule, pool the folds, and file the predictions."""

from functools import partial

from ...common.tuned_scores import compute_tuned_confusions
from ..metadata.aggregation import PooledScore, ProblemResults, pool_problem_results
from .predictions import RunPredictions, file_staged_predictions
from .reader import CampaignReader
from .writer import CampaignWriter


def complete_label(
    writer: CampaignWriter, problem: int, results: ProblemResults
) -> dict[int, PooledScore]:
    """Store and return the pooled scores of `results`, which are a problem's stored runs.

    The rule is fitted for each algorithm that has a run without `tuned_statistics`, even if
    another fold failed: `--retry-failed` may complete it after the predictions were discarded.
    """
    untuned_results = {
        algorithm: folds
        for algorithm, folds in results.items()
        if any(f.has_predictions and not f.tuned_statistics for f in folds.values())
    }
    for algorithm, fold in tune_results(writer, problem, untuned_results):
        confusions = results[algorithm][fold].tuned_statistics
        writer.save_tuned_statistics(problem, algorithm, fold, confusions)
    scores = pool_problem_results(results, writer.settings.task)
    writer.save_label(problem, scores)
    file_staged_predictions(writer, problem)
    return scores


def tune_results(
    reader: CampaignReader, problem: int, results: ProblemResults
) -> list[tuple[int, int]]:
    """Set the `tuned_statistics` in `results`, from rules that are fitted on those folds alone.

    Returns the algorithm and fold of each changed result. One without predictions is unchanged.
    """
    has_predictions = any(f.has_predictions for folds in results.values() for f in folds.values())
    if reader.settings.task != "classification" or not has_predictions:
        return []
    tuned_runs = []
    with RunPredictions(reader, problem) as stored:
        class_count, past_only = len(reader.get_classes(problem)), reader.is_split_by_time(problem)
        for algorithm, fold_results in sorted(results.items()):
            folds = [fold for fold in stored.folds.get(algorithm, ()) if fold in fold_results]
            if not folds:
                continue
            read_run = partial(stored.read_run, algorithm)
            confusions = compute_tuned_confusions(read_run, folds, class_count, past_only=past_only)
            for fold in folds:
                fold_results[fold] = fold_results[fold]._replace(tuned_statistics=confusions[fold])
                tuned_runs.append((algorithm, fold))
    return tuned_runs
