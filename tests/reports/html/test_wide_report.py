"""The report's sections on model families and configurations, in a real browser."""

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest
from metaloom.reports.html.training_time import estimate_typical_seconds, find_pareto_front

from synthetic_data import make_rare_diseases

# Returns the labels that are truncated, cross their chart's edge, or overlap another tick label.
FIND_CLIPPED_LABELS = """() => {
  const clipped = [];
  for (const chart of document.querySelectorAll(".chart")) {
    const outer = chart.getBoundingClientRect();
    const ticks = [];
    for (const label of chart.querySelectorAll("svg text")) {
      const box = label.getBoundingClientRect();
      if (!box.width) continue;
      const isTick = /^y\\d*tick$/.test(label.parentNode.getAttribute("class"));
      if (box.left < outer.left - 1 || box.right > outer.right + 1 || box.top < outer.top - 1
          || box.bottom > outer.bottom + 1 || label.textContent.includes("…")
          || isTick && ticks.some((tick) => box.top < tick.bottom - 1 && tick.top < box.bottom - 1))
        clipped.push(`${chart.id}: ${label.textContent}`);
      if (isTick) ticks.push(box);
    }
    if (chart.querySelector(".scrollbar")?.getAttribute("height") > 0) clipped.push(chart.id);
  }
  for (const cell of document.querySelectorAll("td, th"))
    if (cell.scrollWidth > cell.clientWidth + 1) clipped.push(cell.textContent);
  return clipped;
}"""


def read_family_table(page, campaign):
    page.goto(ml.report(campaign=campaign).as_uri())
    rows = [row.locator("td").all_inner_texts() for row in page.locator("#family-table tr").all()]
    return {name: cells for name, *cells in rows[1:]}


def test_report_300_configurations_starts_with_families_and_clips_no_label(page, wide_campaign):
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    url = ml.report(campaign=wide_campaign).as_uri()
    for width in (380, 1200):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(url)
        assert page.evaluate(FIND_CLIPPED_LABELS) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert errors == []
    assert page.locator("h2").first.inner_text() == "Which model family is best?"
    assert page.locator("#family-table td").first.inner_text() == "boosting"
    assert (page.locator("#matrix image").count(), page.locator("b").count()) == (5, 0)
    assert page.locator("#training-time .scatterlayer .point").count() == 300
    expected_members = list(ml.build_portfolio(10, wide_campaign).algorithms)
    assert page.locator("#portfolio td:nth-child(2)").all_inner_texts() == expected_members
    text = page.inner_text("body")
    assert "Ensembling needs stored predictions" in text
    assert "33.3% of all, were not run" in text
    assert "What failed, and why?\n\nNothing." in text
    page.fill("#dataset-standings input", "bayes")
    assert page.locator("#dataset-standings td").last.inner_text() == "6"


def test_report_tuned_configuration_is_chosen_without_the_scored_dataset(page, import_scores):
    # Each dataset favors the configuration that is worst on the other.
    scores = pd.DataFrame({"svm[C=1]": [0.9, 0.5], "svm[C=2]": [0.6, 0.9], "svm": [0.55, 0.45]})
    _, default, tuned, default_name = read_family_table(page, import_scores(scores))["svm"]
    assert (default.split()[0], tuned.split()[0], default_name) == ("40.00", "35.00", "svm")


def test_report_stored_predictions_give_the_regret_of_score_ensemble(page, campaign):
    tables = {f"d{seed}": make_rare_diseases(seed=seed) for seed in range(2)}
    tree = ml.Algorithm("sklearn.tree.DecisionTreeClassifier", grid={"max_depth": [1, 2, 5]})
    options = {"folds": 3, "whole_labels": True, "workers": 1}
    status = ml.collect(tables, campaign=campaign, portfolio={"tree": tree}, **options)
    ensembles = ml.score_ensemble([entry.name for entry in status.standings], campaign)
    expected = 100 * (ensembles["best_member_score"] - ensembles["score"]).mean()
    *_, ensembled, dataset_count, _ = read_family_table(page, campaign)["tree"]
    assert float(ensembled.split()[0]) == pytest.approx(expected, abs=0.006)
    assert dataset_count == "2 datasets"


def test_estimate_typical_seconds_algorithm_timed_on_small_problem_is_scaled():
    seconds = estimate_typical_seconds(np.array([[1, 2, 0], [100, 0, 0.0]]))
    assert seconds == pytest.approx([10, 20, np.nan], rel=0.01, nan_ok=True)


def test_find_pareto_front_omits_dominated_and_untimed_algorithms():
    seconds, regrets = np.array([3, 1, 2, np.nan, 1]), np.array([0.1, 0.5, 0.4, 0, 0.4])
    assert find_pareto_front(seconds, regrets).tolist() == [4, 0]
