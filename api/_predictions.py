"""Load the out-of-fold predictions that a campaign stores."""

import numpy as np
import pandas as pd

from ..common.errors import InputError
from ..common.messaging.status import FAILED_STATUSES
from ..scheduler.storage.connection import open_reader
from ..scheduler.storage.lookup import find_algorithm, find_problem
from ..scheduler.storage.paths import CampaignPath
from ..scheduler.storage.predictions import (
    RunPredictions,
    format_missing_predictions,
    locate_prediction_file,
    require_predictions,
)
from ..scheduler.storage.reader import CampaignReader


def load_predictions(
    dataset: str, algorithm: str, target: str | None = None, campaign: CampaignPath = "campaign"
) -> pd.DataFrame:
    """Return an algorithm's out-of-fold predictions on one problem.

    Parameters
    ----------
    dataset : str
        The name of the dataset, as in the table "problems".
    algorithm : str
        The name of the algorithm in the campaign's portfolio.
    target : str, optional
        The target column. By default the dataset's own; another column selects a datasetoid.
    campaign : path-like, default "campaign"
        The campaign directory.

    Returns
    -------
    DataFrame
        A row for each test row of each successful fold, ordered by `row` and `fold`. `row` is a
        position in the rows that `problem` returns. `y_true` and `y_pred` are class names
        or numbers, the latter from the estimator's `predict`. Then come `probability_<class>` in
        class order or, for a classifier without `predict_proba`, `decision_<class>`.

    Raises
    ------
    InputError
        If `campaign` is not a campaign, has no such dataset, target or algorithm, or has no
        predictions of that algorithm on that problem.
    MetaloomError
        If the campaign's database or the file of predictions cannot be read.
    """
    with open_reader(campaign, snapshot=False, include_runs=False) as reader:
        if reader.directory is None:
            require_predictions(reader, "load_predictions")
        problem = find_problem(reader, dataset, target)
        algorithm_index = find_algorithm(reader, algorithm)
        classes = np.array(reader.get_classes(problem.id), object)
        with RunPredictions(reader, problem.id) as stored:
            if algorithm_index not in stored.folds:
                title = f"algorithm {algorithm!r} on dataset {dataset!r}"
                raise InputError(_explain_absence(reader, stored, algorithm_index, title))
            predictions = stored.read_algorithm(algorithm_index)
    columns = {"row": predictions.rows, "fold": predictions.folds}
    for name, values in (("y_true", predictions.y_true), ("y_pred", predictions.y_pred)):
        columns[name] = classes[values] if len(classes) else values
    if predictions.scores is not None:
        for name, values in zip(classes, predictions.scores.T, strict=True):
            columns[f"{predictions.response}_{name}"] = values
    return pd.DataFrame(columns).sort_values(["row", "fold"], ignore_index=True)


def _explain_absence(
    reader: CampaignReader, stored: RunPredictions, algorithm: int, title: str
) -> str:
    runs = reader.get_fold_results(stored.problem).get(algorithm, {}).values()
    if any(index == algorithm for index, _ in stored.lost_runs):
        assert reader.directory is not None
        path = locate_prediction_file(reader, stored.problem, reader.directory)
        return f"the predictions of {title} are missing from {path}, which was deleted or replaced"
    if failure := next((run.status for run in runs if run.status in FAILED_STATUSES), None):
        return f"{title} has no predictions: its runs failed with status {failure}"
    if not runs:
        return f"{title} has no predictions: it has not been run; continue with `metaloom collect`"
    return format_missing_predictions(reader, f"load_predictions of {title}")
