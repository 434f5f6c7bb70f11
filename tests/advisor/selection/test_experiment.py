"""Comparing query strategies with `simulate_select`."""

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest
from metaloom.advisor.selection.query_strategies import METHODS

from synthetic_data import FAST_PORTFOLIO, make_plants, make_predictions


def test_simulation_with_pretrained_models_shows_default_halves_random_regret(tmp_path, page):
    options = {"predictions": True, "max_labels": 40, "workers": 1, "plot": tmp_path / "p.html"}
    comparison = ml.simulate_select({"<i>": make_predictions()}, repeats=12, **options)
    assert list(comparison.curves) == list(METHODS)
    mean_regrets = {
        method: np.mean([point.regret for point in curve])
        for method, curve in comparison.curves.items()
    }
    assert mean_regrets["default"] < mean_regrets["random"] / 2
    page.goto(options["plot"].as_uri())
    assert (page.inner_text("h1"), page.locator("#regret .legendtext").count()) == ("<i>", 7)


def test_simulation_on_local_and_cluster_executors_is_identical(cluster):
    options = {"portfolio": FAST_PORTFOLIO, "max_labels": 45, "repeats": 2}
    local_comparison = ml.simulate_select(make_plants(200), broker="", **options)
    cluster_comparison = ml.simulate_select(make_plants(200), broker=cluster.url, **options)
    assert local_comparison == cluster_comparison
    for curve in local_comparison.curves.values():
        assert [point.labels for point in curve] == [20, 30, 40, 45]
        assert 0.55 < curve[-1].accuracy < 0.95


def test_simulation_with_random_labels_reports_chance_accuracy():
    """Accuracy is measured outside the pool, so a tree gains nothing by memorizing its rows."""
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.random((400, 3))).assign(label=rng.integers(2, size=400))
    options = {"portfolio": FAST_PORTFOLIO, "method": "default", "batch": 100, "repeats": 3}
    assert ml.simulate_select(noise, **options).curves["default"][-1].accuracy < 0.6


def test_simulation_with_too_few_labels_names_the_limits():
    with pytest.raises(ml.InputError, match="at least 20; got 5 and 160"):
        ml.simulate_select(make_plants(200), max_labels=5)


def test_simulation_with_one_class_names_the_target():
    with pytest.raises(ml.InputError, match="2 classes in the target 'class'; got 1"):
        ml.simulate_select(make_plants(200).assign(**{"class": "crop"}), target="class")
