"""Load a campaign's rows into the arrays of `scheduler.metadata`."""

from collections import defaultdict

import numpy as np
import pandas as pd

from ...common.metrics import compute_majority_score
from ...common.types import FloatArray, IntArray
from ..metadata.catalogue import Catalogue
from ..metadata.families import group_families
from ..metadata.learning_config import LearningConfig
from ..metadata.pool import Pool
from .reader import CampaignReader


def load_pool(reader: CampaignReader, config: LearningConfig) -> Pool:
    """Return the pool with every stored choice requested, and the finished ones answered."""
    pool = Pool(load_catalogue(reader, config.score_name), config)
    scores, cpu_seconds = _load_score_matrices(reader, config.score_name)
    for choice in reader.get_choices():
        pool.ask(choice.problem, choice.fold_count)
        if choice.is_done:
            pool.tell(choice.problem, scores[choice.problem], cpu_seconds[choice.problem])
    return pool


def load_catalogue(reader: CampaignReader, score_name: str) -> Catalogue:
    problems, families = reader.get_problems(), load_families(reader)
    meta_features = reader.get_meta_features()
    features = pd.DataFrame([meta_features.get(problem.id, {}) for problem in problems])
    return Catalogue(
        is_datasetoid=np.array([problem.is_datasetoid for problem in problems], bool),
        family=np.array([families[problem.dataset_id] for problem in problems], np.intp),
        rows=np.array([problem.row_count for problem in problems], np.intp),
        fold_counts=np.array([problem.fold_count for problem in problems], np.intp),
        baseline_scores=load_baseline_scores(reader, score_name),
        is_described=np.array([problem.id in meta_features for problem in problems], bool),
        feature_names=list(features.columns),
        features=features.to_numpy(np.float64, copy=True),
    )


def load_baseline_scores(reader: CampaignReader, score_name: str) -> FloatArray:
    """Return each problem's score for always predicting the majority class, or the mean."""
    return np.array(
        [
            compute_majority_score(score_name, [*counts.values()])
            for counts in reader.get_class_counts()
        ]
    )


def load_whole_label_scores(reader: CampaignReader, score_name: str) -> tuple[IntArray, FloatArray]:
    """Return the problems that are labeled on all folds, and their rows of `Pool.scores`."""
    problems = np.array(reader.get_fully_labeled_problems(), np.intp)
    return problems, _load_score_matrices(reader, score_name)[0][problems]


def load_fit_seconds(reader: CampaignReader) -> FloatArray:
    """Return the mean seconds of one fit, by problem and algorithm; NaN where none finished."""
    fit_seconds = np.full(_get_matrix_shape(reader), np.nan)
    for record in reader.get_scores(reader.settings.metric):
        fit_seconds[record.problem, record.algorithm] = record.fit_seconds
    return fit_seconds


def load_families(reader: CampaignReader) -> dict[int, int]:
    """Map each dataset id to its family, which is the id of the family's first dataset."""
    return group_families({dataset.id: dataset.family_keys for dataset in reader.get_datasets()})


def get_family_keys(reader: CampaignReader) -> dict[int, set[str]]:
    """Return, by family, the keys and hashes that relate another campaign's dataset to it."""
    families, keys = load_families(reader), defaultdict(set)
    for dataset in reader.get_datasets():
        keys[families[dataset.id]].update([dataset.content_hash, *dataset.family_keys])
    return keys


def _load_score_matrices(reader: CampaignReader, score_name: str) -> tuple[FloatArray, FloatArray]:
    """Return scores and CPU seconds by problem and algorithm, as `Pool.tell` takes them."""
    shape = _get_matrix_shape(reader)
    scores, cpu_seconds = np.full(shape, np.nan), np.zeros(shape)
    cells = reader.read_score_cells(score_name)
    scores.flat[cells["index"]], cpu_seconds.flat[cells["index"]] = cells["score"], cells["seconds"]
    return scores, cpu_seconds


def _get_matrix_shape(reader: CampaignReader) -> tuple[int, int]:
    return reader.count_problems(), len(reader.settings.portfolio.algorithms)
