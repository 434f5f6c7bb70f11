"""The timeline of concurrent runs."""

import numpy as np
from metaloom.reports.html.cpu_usage import compute_mean_concurrency


def test_compute_mean_concurrency_overlapping_runs_averages_per_bin():
    end_times, durations = np.array([2.0, 4.0]), np.array([2.0, 3.0])
    concurrency = compute_mean_concurrency(end_times, durations, np.array([0, 2, 4.0]))
    assert concurrency.tolist() == [1.5, 1]
