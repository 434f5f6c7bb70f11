"""The scale and the biases that turn scores into probabilities."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from metaloom.advisor.training.calibration import Calibration, to_member_logits
from scipy.special import softmax


@pytest.mark.parametrize("response", ["probability", "decision"])
def test_calibration_of_distorted_logits_recovers_true_probabilities(response):
    rng = np.random.default_rng(0)
    true_logits = rng.normal(0, 1.5, (20_000, 3))
    actual = (true_logits + rng.gumbel(size=true_logits.shape)).argmax(axis=1)
    distorted = 3 * true_logits + [2, 0, -1]
    probabilities = Calibration.fit(distorted, actual, response).apply(distorted)
    assert abs(probabilities - softmax(true_logits, axis=1)).max() < 0.03


def test_calibration_of_inverted_logits_gives_nearly_the_class_frequencies():
    actual = (np.arange(1000) % 4 == 0).astype(int)
    logits = np.eye(2)[1 - actual]
    probabilities = Calibration.fit(logits, actual, "probability").apply(logits)
    assert probabilities[:, 1] == pytest.approx(0.25, abs=0.03)


@given(
    arrays(float, (12, 3), elements=st.floats(-1e6, 1e6) | st.just(-np.inf)),
    arrays(np.intp, 12, elements=st.integers(0, 3)),
)
def test_calibration_of_any_decision_values_gives_distributions(scores, actual):
    logits = to_member_logits(scores, "decision", np.array([0, 1, 3]), class_count=4)
    assert (logits[:, 2] <= logits.min(axis=1)).all()
    probabilities = Calibration.fit(logits, actual, "decision").apply(logits)
    assert probabilities.sum(axis=1) == pytest.approx(1)
