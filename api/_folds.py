"""The cross-validation folds of one table, for use with scikit-learn."""

from typing import Unpack

from ..common.config.settings import EvaluationProtocol
from ..common.data.read_options import ReadKeywords
from ..common.data.sources import DataItem
from ..common.types import IntArray
from ..common.validation import parse_settings
from ._data import resolve_single_source


def load_folds(
    data: DataItem,
    *,
    folds: int = 10,
    repeats: int = 1,
    seed: int = 0,
    **read_options: Unpack[ReadKeywords],
) -> list[tuple[IntArray, IntArray]]:
    """Return the folds on which a campaign with these settings scores a table.

    Parameters
    ----------
    data : path-like or DataFrame
        One table, as for `inspect`.
    folds : int, default 10
        The number of folds. Predefined folds have their own number.
    repeats : int, default 1
        The number of repetitions of a random or group split.
    seed : int, default 0
        The seed of a random or group split.
    **read_options
        The reading options, which `inspect` documents.

    Returns
    -------
    list of (ndarray, ndarray)
        The training and test indices of each fold, into the rows that `load` returns with the same
        options. scikit-learn accepts the list as `cv`.

    Raises
    ------
    InputError
        If `data` is not exactly one readable table, or an option has an invalid value.
    TypeError
        If a keyword is not a reading option.
    """
    protocol = parse_settings(EvaluationProtocol, folds=folds, repeats=repeats, seed=seed)
    dataset = resolve_single_source(data, read_options).load_dataset().dataset
    return list(dataset.get_problem(dataset.target_index).iter_folds(protocol))
