"""The Nemenyi test."""

import numpy as np
import pytest
from metaloom.reports.html.critical_difference import compute_critical_difference, find_cliques


def test_compute_critical_difference_matches_demsar_example():
    assert compute_critical_difference(4, 14) == pytest.approx(1.25, abs=0.005)


def test_find_cliques_overlapping_ranges_returns_maximal_ones():
    assert find_cliques(np.array([1, 1.5, 2.2, 4]), 1) == [(0, 1), (1, 2)]
