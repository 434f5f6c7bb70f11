"""The rows and folds of a campaign's problems."""

from pathlib import Path

import pandas as pd

from ..common.config.settings import EvaluationProtocol
from ..common.data.dataset import Dataset, Problem
from ..common.errors import InputError
from ..common.types import IntArray
from ..scheduler.storage.connection import open_reader
from ..scheduler.storage.lookup import find_problem
from ..scheduler.storage.paths import CampaignPath, find_builtin_directory, get_dataset_path
from ..worker.evaluation.splits import assign_folds


def problem(
    dataset: str, target: str | None = None, *, repeat: int = 0, campaign: CampaignPath = "campaign"
) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    """Return a problem's rows and folds, exactly as the campaign's algorithms received them.

    Parameters
    ----------
    dataset : str
        The name of the dataset, as in the table "problems".
    target : str, optional
        The target column. By default the dataset's own; another column selects a datasetoid.
    repeat : int, default 0
        The index of the cross-validation repetition whose folds are returned.
    campaign : path-like, default "campaign"
        The campaign directory.

    Returns
    -------
    X : DataFrame
        The attributes.
    y : Series
        The target.
    folds : Series
        The index of the fold in which each row is tested, or -1 if none tests it.

    Raises
    ------
    InputError
        If `campaign` is not a campaign, has no such problem or repetition, or does not store its
        rows, as "builtin" does not.
    """
    stored_problem, protocol = _load_problem(dataset, target, campaign)
    assignments = assign_folds(stored_problem, protocol)
    if not 0 <= repeat < len(assignments):
        raise InputError(f"repeat must be from 0 to {len(assignments) - 1}; got {repeat}")
    X, y = stored_problem.to_pandas()
    return X, y, pd.Series(assignments[repeat], name="fold")


def problem_folds(
    dataset: str, target: str | None = None, *, campaign: CampaignPath = "campaign"
) -> list[tuple[IntArray, IntArray]]:
    """Return the training and test rows of each of a problem's folds.

    Parameters
    ----------
    dataset : str
        The name of the dataset, as in the table "problems".
    target : str, optional
        The target column. By default the dataset's own; another column selects a datasetoid.
    campaign : path-like, default "campaign"
        The campaign directory.

    Returns
    -------
    list of (ndarray, ndarray)
        Positions in the rows that `problem` returns. scikit-learn accepts the list as `cv`.

    Raises
    ------
    InputError
        If `campaign` is not a campaign, has no such problem, or does not store its rows.
    """
    stored_problem, protocol = _load_problem(dataset, target, campaign)
    return list(stored_problem.iter_folds(protocol))


def _load_problem(
    dataset: str, target: str | None, campaign: CampaignPath
) -> tuple[Problem, EvaluationProtocol]:
    if find_builtin_directory(campaign):
        raise InputError("campaign 'builtin' stores only measurements, and no rows of data")
    with open_reader(campaign, snapshot=False) as reader:
        protocol, record = reader.settings.protocol, find_problem(reader, dataset, target)
    path = get_dataset_path(Path(campaign), record.dataset_hash)
    return Dataset.load(path, record.dataset_hash).get_problem(record.target_index), protocol
