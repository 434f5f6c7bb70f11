"""The metrics of `select`, and how sessions and simulations follow them."""

import json

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metaloom.advisor.selection.metrics import ClassCounts, Metric
from metaloom.cli.main import main
from sklearn.metrics import accuracy_score, f1_score, recall_score

REFERENCES = {
    Metric("accuracy"): accuracy_score,
    Metric("balanced_accuracy"): lambda y, votes: recall_score(
        y, votes, labels=np.unique(y), average="macro"
    ),
    Metric("macro_f1"): lambda y, votes: f1_score(y, votes, average="macro"),
    Metric("f1", 1): lambda y, votes: f1_score(y == 1, votes == 1, zero_division=0),
}


@pytest.fixture
def rare_pool(tmp_path, monkeypatch):
    """A pool with 4% fraud, on which the model `never` is the most accurate."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    is_fraud = rng.random(2000) < 0.04
    rates = {"never": (0, 0), "good": (0.9, 0.05), "weak": (0.35, 0.08), "label": (1, 0)}
    return pd.DataFrame(
        {
            name: np.where(rng.random(2000) < np.where(is_fraud, *rate), "fraud", "ok")
            for name, rate in rates.items()
        }
    )


@given(seed=st.integers(0, 10**6), metric=st.sampled_from(list(REFERENCES)))
def test_score_votes_with_absent_classes_equals_scikit_learn(seed, metric):
    y, votes = np.random.default_rng(seed).integers(5, size=(2, 8))
    score = metric.score_votes(votes[:, None], y, 5)
    assert score == pytest.approx([REFERENCES[metric](y, votes)])


@pytest.mark.parametrize("metric", REFERENCES)
def test_compute_gradients_on_relabeled_row_equals_finite_difference(metric):
    y, votes = np.random.default_rng(0).integers(3, size=(2, 30_000))
    y[0], votes[0] = 0, 1
    counts = ClassCounts.from_labels(votes[:, None], y, 3)
    hit_gradients, class_gradients = metric.compute_gradients(counts)
    y[0] = 1
    change = metric.score_votes(votes[:, None], y, 3) - metric.compute_scores(counts)
    expected = hit_gradients[1] + class_gradients[1] - class_gradients[0]
    assert change == pytest.approx(expected, rel=1e-2)


@pytest.mark.parametrize(
    ("metric", "expected_metric", "expected_leader"),
    [
        (None, "balanced_accuracy", "good"),
        ("f1:FRAUD", "f1:fraud", "good"),
        ("macro_f1", "macro_f1", "good"),
        ("accuracy", "accuracy", "never"),
    ],
)
def test_session_with_rare_class_stops_on_the_best_model(
    rare_pool, metric, expected_metric, expected_leader
):
    pool = rare_pool.assign(label=None)
    with ml.select(pool, predictions=True, metric=metric) as session:
        while not (standings := session.standings()).can_stop:
            session.tell(rare_pool["label"][session.ask(3).index])
        fraud_count = list(session.labels.values()).count("fraud")
    assert (standings.metric, standings.leader) == (expected_metric, expected_leader)
    assert (standings.metric_note is None) == (metric is not None)
    assert standings.labels < 200
    assert metric == "accuracy" or fraud_count >= 10


def test_session_on_shared_rare_class_case_settles_on_good(shared, tmp_path):
    table = pd.read_csv(shared / "cases/rare-class-predictions.csv")
    options = {"predictions": True, "answers_db": tmp_path / "a.db"}
    with ml.select(table.assign(label=None), **options) as session:
        while not session.standings().can_stop:
            session.tell(table["label"][session.ask().index])
        assert session.standings().leader == "good"


def test_standings_without_rare_labels_name_the_missing_class(rare_pool, capsys):
    labels = rare_pool["label"][:100]
    rare_pool.assign(label=labels[labels == "ok"]).to_csv("pool.csv", index=False)
    assert main(["select", "pool.csv", "--predictions", "--next", "1"]) == 0
    output = " ".join(capsys.readouterr().out.split())
    assert "one class dominates, so models are compared by balanced accuracy" in output
    assert "of fraud" in output
    assert "You can stop" not in output


def test_simulation_with_class_f1_measures_regret_in_it(rare_pool, capsys):
    rare_pool.to_csv("pool.csv", index=False)
    options = ["--metric", "f1:fraud", "--max-labels", "30", "--repeats", "2", "--workers", "1"]
    assert main(["select", "pool.csv", "--predictions", "--simulate", "--json", *options]) == 0
    comparison = json.loads(capsys.readouterr().out)
    last_point = comparison["curves"]["default"][-1]
    assert (comparison["metric"], last_point["regret"]) == ("f1:fraud", 0)
    assert 0.4 < last_point["score"] < 0.7 < last_point["accuracy"]
    # Without labels, `random` picks any of the three, two of which are far behind in F1.
    assert comparison["curves"]["random"][0]["regret"] > 0.2


@pytest.mark.parametrize(
    ("metric", "message"),
    [("f1", "or f1:CLASS for the F1 of one class; got 'f1'"), ("f1:frod", "closest are 'fraud'")],
)
def test_select_with_invalid_metric_names_the_choices(rare_pool, metric, message):
    with pytest.raises(ml.InputError, match=message):
        ml.select(rare_pool, predictions=True, metric=metric)
