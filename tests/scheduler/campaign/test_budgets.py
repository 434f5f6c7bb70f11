"""Partial labels, the holdout and convergence, on local processes."""

import metaloom.api as ml
import pandas as pd
import pytest

from synthetic_data import TREE, make_faulty_algorithm, make_plants

PORTFOLIO = ml.Portfolio({"tree": TREE, "first": make_faulty_algorithm()})


def test_partial_labels_grow_to_same_scores_as_whole_labels(campaign):
    frames = {f"p{seed}": make_plants(1000, seed) for seed in range(2)}
    options = {"campaign": campaign, "portfolio": PORTFOLIO, "workers": 1}
    ml.collect(frames, cpu_budget="1h", **options)
    steps = ml.table("choices", campaign).groupby(["dataset", "target"])["folds"].agg(tuple)
    assert set(steps) == {(1, 3, 10)}
    for name, overrides in {
        "whole": {"whole_labels": True, "cpu_budget": "1h"},
        "plain": {},
    }.items():
        other = campaign.with_name(name)
        ml.collect(frames, **options | overrides | {"campaign": other})
        assert set(ml.table("choices", other)["folds"]) == {10}
        stepwise, at_once = (
            ml.table("scores", c).filter(regex="^(?!.*seconds)") for c in (campaign, other)
        )
        pd.testing.assert_frame_equal(stepwise, at_once)


def test_holdout_is_fully_labeled_and_never_learned_from(campaign, capsys):
    frames = {f"p{seed}": make_plants(seed=seed) for seed in range(5)}
    status = ml.collect(frames, campaign=campaign, portfolio=PORTFOLIO, holdout=2, workers=1)
    choices = ml.table("choices", campaign)
    holdout = choices.query("strategy == 'holdout'")
    assert (len(holdout), holdout["is_datasetoid"].any(), status.labeled) == (2, False, 2 + 3 * 3)
    assert choices["dataset"].isin(holdout["dataset"]).sum() == 2
    scores = ml.table("scores", campaign).merge(holdout[["dataset"]])
    table = scores.pivot(index="dataset", columns="algorithm", values="balanced_accuracy")
    assert status.holdout.single_best.value == pytest.approx(
        (table.max(axis=1) - table["tree"]).mean()
    )
    assert "holdout regret" in capsys.readouterr().err
    assert ml.collect(campaign=campaign, workers=1) == status
    with pytest.raises(ml.InputError, match="from 0 to 3"):
        ml.collect(campaign=campaign, holdout=4)


def test_collect_until_stable_stops_at_convergence(campaign, capsys):
    frames = {f"p{seed}": make_plants(seed=seed) for seed in range(45)}
    options = {"campaign": campaign, "portfolio": PORTFOLIO, "folds": 2, "until_stable": True}
    status = ml.collect(frames, **options)
    assert 30 < status.labeled < 135
    assert "no longer changed the recommendations" in capsys.readouterr().err
    assert ml.collect(frames, **options).labeled == status.labeled


def test_collect_run_longer_than_cpu_budget_is_stopped_and_not_failed(campaign):
    boosting = ml.Algorithm("sklearn.ensemble.GradientBoostingClassifier", {"n_estimators": 10**7})
    status = ml.collect(
        make_plants(),
        campaign=campaign,
        portfolio=ml.Portfolio({"boosting": boosting}),
        cpu_budget=1,
        workers=1,
    )
    assert (status.runs, status.failed_runs, status.pending) == (0, 0, 1)
    assert 1 <= status.cpu_seconds < 10
