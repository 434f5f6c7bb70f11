"""The estimate of an ensemble's score on new rows."""

import numpy as np
import pytest
from metaloom.advisor.training.combination import MemberOutputs, fit_combination
from metaloom.advisor.training.scoring import estimate_score, extrapolate_estimate
from metaloom.scheduler.campaign.settings import create_settings
from metaloom.scheduler.metadata.bootstrap import Estimate


def test_estimate_score_of_many_useless_members_is_not_inflated_by_selection():
    rng, settings = np.random.default_rng(0), create_settings(None, "accuracy", {})
    actual, estimates, selected_scores = np.arange(100) % 2, [], []
    for _ in range(12):
        members = [MemberOutputs(rng.normal(size=(100, 2)), "decision") for _ in range(30)]
        estimates.append(estimate_score(settings, members, actual, np.arange(100), None).value)
        combination = fit_combination(members, actual, None)
        averages = combination.average_outputs([member.values for member in members])
        selected_scores.append((combination.predict_targets(averages) == actual).mean())
    assert np.mean(selected_scores) > 0.6
    assert 0.4 < np.mean(estimates) < 0.53


@pytest.mark.parametrize(("value", "expected"), [(0.4, 0.4), (0.5, 0.5), (0.75, 0.761), (1, 1)])
def test_extrapolate_estimate_raises_only_partial_skill(value, expected):
    estimate = extrapolate_estimate(Estimate(value, value, value), 0.5, row_ratio=1.25)
    assert estimate.value == pytest.approx(expected, abs=0.001)
