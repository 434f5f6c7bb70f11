"""Load the data of a replay: leave-family-out splits of stored results, and their caveats."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...common.errors import InputError
from ...common.text import format_count, format_estimate_caveats
from ...common.types import BoolArray, FloatArray, IntArray
from ..metadata.learning_config import LearningConfig
from ..metadata.pool import Pool
from ..storage.comparison import RuleEffect, load_mean_rule_effect, summarize_undefined_scores
from ..storage.guessing import find_unlearned_problems, load_guessing_scores
from ..storage.loading import get_family_keys
from ..storage.reader import CampaignReader
from .stored_results import StoredResults, load_stored_results

logger = logging.getLogger(__name__)

# With fewer test families, a caveat says that the bootstrap intervals are approximate.
MIN_RELIABLE_FAMILIES = 30
# The stored strategy names under which the labeled datasets are an unbiased sample.
_UNBIASED_STRATEGIES = {"random", "datasets-first", "holdout", "import"}


class FamilySplit(NamedTuple):
    """Test datasets, and the problems of the pool that are unrelated to them."""

    train_mask: BoolArray  # over `ReplayData.pool_results`
    test_indices: IntArray  # into `ReplayData.test_results`


@dataclass
class ReplayData:
    """The input of a replay.

    Attributes
    ----------
    pool_results : StoredResults
        The problems that strategies choose from.
    test_results : StoredResults
        The test datasets: original datasets with whole labels.
    splits : list of FamilySplit
        Each test dataset is in exactly one.
    guessing_scores : numpy.ndarray
        The score of guessing on each test dataset, or NaN if it is unknown.
    rule_effect : RuleEffect or None
        The effect of the tuned decision rule, if the scores are under it.
    caveats : list of str
        The limits of the replay, as sentences for the user.
    """

    pool_results: StoredResults
    test_results: StoredResults
    splits: list[FamilySplit]
    guessing_scores: FloatArray
    rule_effect: RuleEffect | None
    caveats: list[str]


def load_replay_data(
    reader: CampaignReader,
    test_reader: CampaignReader | None,
    config: LearningConfig,
    family_fold_count: int | None,
    max_problems: int | None = None,
) -> ReplayData:
    """Load the stored results, and split them by family.

    Parameters
    ----------
    reader : CampaignReader
        The campaign that provides the pool.
    test_reader : CampaignReader or None
        The campaign that provides the test datasets; None takes them from the pool.
    config : LearningConfig
        Selects the metric, and whether the scores of partial labels are loaded.
    family_fold_count : int or None
        The number of folds to divide the test families into; None leaves out one at a time.
    max_problems : int or None
        A larger pool is sampled down to this size.

    Raises
    ------
    InputError
        If there is no test dataset, or a split has no problem to train on.
    """
    pool_results, campaign_pool = load_stored_results(reader, config, max_problems)
    if test_reader is None:
        candidates = pool_results
    else:
        candidates, _ = load_stored_results(test_reader, replace(config, whole_labels=True))
    is_whole = candidates.max_fold_counts == candidates.catalogue.fold_counts
    test_results = candidates.take(is_whole & ~candidates.catalogue.is_datasetoid)
    problem_count, test_count = len(pool_results.catalogue), len(test_results.catalogue)
    splits = _create_splits(
        pool_results.catalogue.family,
        test_results.catalogue.family,
        _find_related_families(test_reader or reader, reader),
        family_fold_count,
    )
    if not splits or not all(split.train_mask.any() for split in splits):
        raise InputError(
            "replay needs an original dataset labelled whole to test on, and a labelled problem of "
            f"another family to train on; with a score in {config.metric}, the number of test "
            f"datasets is {test_count} and of labelled problems {problem_count}. Collect more with "
            "`--strategy datasets-first` or `--holdout N`, or test on another campaign with --test"
        )
    logger.debug(
        "replay data: %d problems, %d test datasets, %d splits",
        problem_count,
        test_count,
        len(splits),
    )
    caveats = list(
        _generate_caveats(reader, campaign_pool, test_results, has_test_campaign=bool(test_reader))
    )
    if problem_count == max_problems:
        caveats.append(f"The replay uses a sample of {max_problems:,} labels.")
    test_reader, test_ids = test_reader or reader, test_results.problem_ids
    if unlearned_count := len(find_unlearned_problems(test_reader).intersection(test_ids.tolist())):
        caveats.append(
            f"On {unlearned_count:,} of {format_count(test_count, 'test dataset')} no algorithm is "
            "clearly better than guessing, so the best one there may be best by chance."
        )
    guessing_scores = load_guessing_scores(test_reader, config.score_name)[test_ids]
    rule_effect = load_mean_rule_effect(test_reader)
    return ReplayData(pool_results, test_results, splits, guessing_scores, rule_effect, caveats)


def _find_related_families(
    test_reader: CampaignReader, pool_reader: CampaignReader
) -> dict[int, set[int]]:
    """Map each test family to the pool's families that share its content, file or group."""
    pool_family_by_key = {
        key: family for family, keys in get_family_keys(pool_reader).items() for key in keys
    }
    return {
        family: {pool_family_by_key[key] for key in keys if key in pool_family_by_key}
        for family, keys in get_family_keys(test_reader).items()
    }


def _create_splits(
    pool_families: IntArray,
    test_families: IntArray,
    related_families: dict[int, set[int]],
    fold_count: int | None,
) -> list[FamilySplit]:
    """Assign the test families to folds at random, and create one split per fold."""
    shuffled_families = np.random.default_rng(0).permutation(np.unique(test_families)).tolist()
    fold_count = fold_count or len(shuffled_families)
    families_by_fold = defaultdict(list)
    for i, family in enumerate(shuffled_families):
        # Families with no related family in the pool share one split, which trains on all of it.
        families_by_fold[i % fold_count if related_families[family] else None].append(family)
    splits = []
    for families in families_by_fold.values():
        excluded_families = [related for family in families for related in related_families[family]]
        splits.append(
            FamilySplit(
                train_mask=~np.isin(pool_families, excluded_families),
                test_indices=np.flatnonzero(np.isin(test_families, families)),
            )
        )
    return splits


def _generate_caveats(
    reader: CampaignReader,
    campaign_pool: Pool,
    test_results: StoredResults,
    *,
    has_test_campaign: bool,
) -> Iterator[str]:
    """Yield the limits of a replay. `campaign_pool` includes the campaign's unlabeled problems."""
    catalogue = campaign_pool.catalogue
    is_whole = campaign_pool.completed_fold_counts == catalogue.fold_counts
    if not is_whole.all():
        partial_count = ((campaign_pool.completed_fold_counts > 0) & ~is_whole).sum()
        partial_clause = f", and {partial_count:,} on some folds" if partial_count else ""
        yield (
            f"Only {is_whole.sum():,} of {len(catalogue):,} problems are labelled whole"
            f"{partial_clause}. The figures measure the learner and the strategies on these "
            "labels. They cannot show what a strategy would save on the full pool, because it "
            "can choose only among the stored labels."
        )
    yield from format_estimate_caveats(reader.count_estimated_scores())
    if undefined_scores := summarize_undefined_scores(reader):
        yield from (summary.describe(reader.settings.metric) for summary in undefined_scores)
        yield "Recommending an algorithm that has no score on any dataset counts as a failure."
    is_missing = np.isnan(test_results.final_scores)
    if incomplete_count := int((is_missing & ~is_missing.all(axis=0)).any(axis=1).sum()):
        yield (
            f"On {format_count(incomplete_count, 'test dataset')} some algorithms have no score, "
            "which is estimated from a similar dataset. `collect --holdout N` runs them all."
        )
    are_all_datasets_whole = is_whole[~catalogue.is_datasetoid].all()
    biased_strategies = reader.get_strategy_names() - _UNBIASED_STRATEGIES
    if not has_test_campaign and not are_all_datasets_whole and biased_strategies:
        yield (
            "A strategy also selected the test datasets, so their regret is a biased estimate for "
            "new data. `collect --holdout N` or `replay --test` gives an unbiased one."
        )
    family_count = len(np.unique(test_results.catalogue.family))
    if family_count < MIN_RELIABLE_FAMILIES:
        yield f"With only {family_count} test families, the intervals are approximate."
    if not reader.has_cpu_times():
        yield "The campaign has no CPU times, so every label is assigned a cost of one second."
