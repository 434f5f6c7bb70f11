"""Savings, and the figures of a replay with a tie margin."""

import metaloom.api as ml
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metaloom.scheduler.metadata.bootstrap import Bootstrap
from metaloom.scheduler.replay.simulation import CPU_SHARES
from metaloom.scheduler.replay.summary import compute_savings


def create_curve(speedup):
    """Create a curve for three test datasets whose regret is -log(speedup * CPU share)."""
    regrets = -np.log(np.array(CPU_SHARES) * speedup)
    return np.broadcast_to(regrets[:, None], (4, 1, len(CPU_SHARES), 3))


@given(st.floats(0.5, 20))
def test_compute_savings_shifted_curve_returns_speedup(speedup):
    savings = compute_savings(create_curve(speedup), create_curve(1), Bootstrap(np.arange(3)))
    assert savings[0] == pytest.approx(speedup, rel=0.035)


def test_replay_tie_margin_makes_tie_an_outcome(labeled_campaign):
    replay = ml.replay(
        labeled_campaign,
        strategy="uncertainty",
        learner="1nn",
        features="paper",
        tie_margin=0.9,
        max_labels=7,
        repeats=2,
        workers=1,
    )
    assert replay.winners["datasets"]["tie"] == replay.baselines["majority"].accuracy == 1
    assert replay.baselines["single_best"].accuracy == 0
    assert [point.labels for point in replay.label_curves["uncertainty"]] == [1, 2, 5, 7]
    assert replay.savings == {}
