"""The table of the folds that a reader cannot derive from the protocol's seed."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pandas as pd

from ...common.data.dataset import Dataset
from ...scheduler.storage.paths import get_dataset_path
from ...scheduler.storage.reader import CampaignReader

_DTYPES = {
    "dataset": "category",
    "target": "category",
    "is_datasetoid": "bool",
    "fold": "int32",
    "role": "category",
    "row": "int32",
}


def build_folds_table(reader: CampaignReader) -> pd.DataFrame:
    """Return a row per fold and row of each chosen problem whose split is not random.

    A split by groups lists only the test rows, because it trains on all others.
    """
    parts = list(_iter_fold_rows(reader))
    keys = pd.DataFrame([key for key, _ in parts], columns=list(_DTYPES)[:-1]).assign(row=0)
    # Repeating categoricals copies no text.
    frame = keys.astype(_DTYPES).take(np.repeat(keys.index, [len(rows) for _, rows in parts]))
    rows = np.concatenate([np.empty(0, np.int32), *(rows for _, rows in parts)])
    return frame.assign(row=rows).reset_index(drop=True)


def _iter_fold_rows(reader: CampaignReader) -> Iterator[tuple[tuple[object, ...], np.ndarray]]:
    if reader.directory is None:
        return
    chosen_problems = {choice.problem for choice in reader.get_choices()}
    load_dataset = lru_cache(maxsize=1)(Dataset.load)
    for record, has_data in zip(reader.get_problems(), reader.get_data_availability(), strict=True):
        if not has_data or record.id not in chosen_problems:
            continue
        if (kind := reader.get_split_kind(record.id)) == "random":
            continue
        path = get_dataset_path(reader.directory, record.dataset_hash)
        problem = load_dataset(path, record.dataset_hash).get_problem(record.target_index)
        key = record.dataset_name, record.target_name, record.is_datasetoid
        for index, fold in enumerate(problem.iter_folds(reader.settings.protocol)):
            if kind != "group":
                yield (*key, index, "train"), fold.train_rows.astype(np.int32)
            yield (*key, index, "test"), fold.test_rows.astype(np.int32)
