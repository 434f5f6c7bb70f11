"""The choice of configurations under a budget."""

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest
from metaloom.scheduler.learners.cost_model import estimate_cost_shares
from metaloom.scheduler.metadata.learning_config import LearningConfig
from metaloom.scheduler.metadata.pool import Pool
from metaloom.scheduler.strategies import elimination
from metaloom.scheduler.strategies.elimination import AlgorithmSelector

from synthetic_data import make_plants
from synthetic_pools import create_pool

ALGORITHM_COUNT = 200
GENERALIST, SPECIALIST, LATECOMER = range(3)


def create_labeled_pool(label_count, whole_labels=False):
    """The specialist is the worst on average, but wins a fifth of the problems by far."""
    rng = np.random.default_rng(0)
    pool = Pool(
        create_pool(range(60)).catalogue, LearningConfig(ALGORITHM_COUNT, whole_labels=whole_labels)
    )
    for problem in range(label_count):
        scores = rng.normal(0.6, 0.01, ALGORITHM_COUNT)
        scores[:3] = 0.7, 0.1 if problem % 5 else 0.95, np.nan
        pool.ask(problem)
        pool.tell(problem, scores, np.where(np.isnan(scores), 0, 1.0))
    return pool


def test_selector_after_trial_keeps_complementary_and_untried_algorithms():
    is_selected = AlgorithmSelector(create_labeled_pool(40)).select_algorithms()
    assert is_selected[[GENERALIST, SPECIALIST, LATECOMER]].all()
    assert is_selected.sum() <= ALGORITHM_COUNT / 4


@pytest.mark.parametrize(("label_count", "whole_labels"), [(3, False), (40, True)])
def test_selector_in_trial_or_with_whole_labels_selects_all(label_count, whole_labels):
    pool = create_labeled_pool(label_count, whole_labels)
    assert AlgorithmSelector(pool).select_algorithms() is None


def test_selector_with_ample_budget_eliminates_only_what_is_unaffordable():
    selector = AlgorithmSelector(create_labeled_pool(40))
    assert selector.select_algorithms(affordable_share=0.5).mean() == pytest.approx(0.5, abs=0.05)
    assert selector.select_algorithms(affordable_share=1) is None


def test_estimate_cost_shares_algorithm_timed_on_small_problems_is_not_cheap():
    seconds = np.outer([1, 2, 100, 300], [1.0, 9.0])
    seconds[2:, 1] = 0
    assert estimate_cost_shares(seconds) == pytest.approx([0.1, 0.9], abs=0.001)


def test_collect_eliminates_under_a_budget_and_completes_without_one(
    campaign, tmp_path, monkeypatch
):
    monkeypatch.setattr(elimination, "TRIAL_SCORE_COUNT", 0)
    data = {f"plants{seed}": make_plants(seed=seed) for seed in range(9)}

    def collect_scores(samples, **options):
        tree = ml.Algorithm(
            "sklearn.tree.DecisionTreeClassifier",
            space={"min_samples_leaf": {"integer": [1, 30]}},
            samples=samples,
        )
        options |= {"folds": 2, "datasetoids": False, "workers": 1}
        ml.collect(data, campaign=campaign, portfolio={"tree": tree}, **options)
        return pd.crosstab(*ml.table("scores", campaign)[["dataset", "algorithm"]].to_numpy().T)

    has_score = collect_scores(24, until_stable=True)
    assert (has_score.shape, has_score.sum(axis=1).max()) == ((9, 24), 24)
    assert has_score.sum(axis=1).min() < 20
    # Neither a merge nor a retry with no budget left may reopen the labels that lack scores.
    assert ml.merge(campaign, campaign=tmp_path / "merged").labeled == 9
    assert ml.collect(campaign=campaign, cpu_budget=0.001, retry_failed=True).labeled == 9
    stored_runs = ml.table("runs", campaign)
    assert collect_scores(25, cpu_budget="1h")["tree[#25]"].sum() >= elimination.MIN_TRIAL_LABELS
    assert ml.recommend(make_plants(seed=99), campaign=campaign)[0].algorithm.startswith("tree[#")
    assert collect_scores(25).to_numpy().tolist() == [[1] * 25] * 9
    key = ["dataset", "algorithm", "fold", "cpu_seconds"]
    assert len(ml.table("runs", campaign).merge(stored_runs, on=key)) == len(stored_runs)
    assert set(ml.table("algorithms", campaign)["family"]) == {"tree"}
