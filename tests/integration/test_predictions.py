"""Stored predictions from `collect` to `export`, compared with scikit-learn on the same folds."""

import json
import shutil
from pathlib import Path

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest
from metaloom.common import tuned_scores
from metaloom.common.decision_rules import choose_tuned_classes
from metaloom.common.metrics import compute_macro_auc
from metaloom.scheduler.engine.planner import Planner
from metaloom.scheduler.storage import labels
from metaloom.scheduler.storage.connection import open_reader
from metaloom.scheduler.storage.loading import load_whole_label_scores
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import custom_plugins
from synthetic_data import TREE, read_prediction_files

OLD_CAMPAIGN = Path(__file__).parents[1] / "scheduler/storage/campaigns/v1"
CLASSES = ["a", "b", "c"]
PORTFOLIO = {
    "linear": LogisticRegression(),
    "pairwise": GridSearchCV(make_pipeline(SVC(decision_function_shape="ovo")), {}, cv=2),
}


def make_imbalanced_table(seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat([0, 1, 2], [150, 30, 20]))
    features = rng.normal(size=(200, 3)) + np.eye(3)[y]
    return pd.DataFrame(features, columns=list("uvw")).assign(label=np.array(CLASSES)[y])


def get_scores(campaign, algorithm):
    return ml.table("scores", campaign).set_index(["dataset", "algorithm"]).loc["one", algorithm]


def cross_validate_table(campaign, estimator, scoring):
    X, y, _ = ml.problem("one", campaign=campaign)
    pipeline, folds = (
        make_pipeline(StandardScaler(), estimator),
        ml.problem_folds("one", campaign=campaign),
    )
    return cross_validate(pipeline, X, y.astype(str), cv=folds, scoring=scoring)[
        "test_score"
    ].mean()


@pytest.fixture(scope="module")
def collected(tmp_path_factory):
    """A campaign that tests must not change."""
    directory = tmp_path_factory.mktemp("predictions") / "campaign"
    data = {"one": make_imbalanced_table(), "two": make_imbalanced_table(1)}
    ml.collect(
        data,
        campaign=directory,
        portfolio=PORTFOLIO,
        extra_metrics=["custom_plugins.hinge_scorer"],
        folds=4,
        workers=1,
    )
    return directory


@pytest.fixture
def copied(collected, campaign):
    return shutil.copytree(collected, campaign)


def test_load_predictions_matches_cross_val_predict(collected):
    X, y, fold_indices = ml.problem("one", campaign=collected)
    pipeline = make_pipeline(StandardScaler(), PORTFOLIO["linear"])
    folds = ml.problem_folds("one", campaign=collected)
    expected = cross_val_predict(pipeline, X, y.astype(str), cv=folds, method="predict_proba")
    frame = ml.load_predictions("one", "linear", campaign=collected)
    assert list(frame)[4:] == [f"probability_{name}" for name in CLASSES]
    assert frame["row"].tolist() == list(range(200))
    assert frame["fold"].tolist() == fold_indices.tolist()
    assert frame["y_true"].tolist() == y.tolist()
    assert frame["y_pred"].tolist() == [CLASSES[i] for i in expected.argmax(axis=1)]
    np.testing.assert_allclose(frame.iloc[:, 4:], expected, rtol=2e-3)
    assert get_scores(collected, "linear")["log_loss"] == pytest.approx(log_loss(y, expected))
    runs = ml.table("runs", collected)
    assert (runs[["predict_seconds", "peak_memory_bytes"]] > 0).all(axis=None)


def test_pairwise_svm_in_search_has_scores_of_one_vs_rest(collected):
    def score_auc(model, X, y):
        return compute_macro_auc(np.searchsorted(CLASSES, y), model.decision_function(X))

    expected = cross_validate_table(collected, SVC(), score_auc)
    assert get_scores(collected, "pairwise")["auc"] == pytest.approx(expected)


def test_scorer_gets_decision_function_as_in_cross_validate(collected):
    expected = cross_validate_table(collected, PORTFOLIO["linear"], custom_plugins.hinge_scorer)
    assert get_scores(collected, "linear")["hinge_scorer"] == pytest.approx(expected)


def test_new_campaign_ranks_by_rule_applied_to_stored_predictions(collected):
    frame = ml.load_predictions("one", "linear", campaign=collected)
    actual, predicted = (np.searchsorted(CLASSES, frame[name]) for name in ("y_true", "y_pred"))
    arrays = (
        frame.iloc[:, 4:].to_numpy(),
        predicted,
        actual,
        frame["fold"].values,
        frame["row"].values,
    )
    chosen = choose_tuned_classes(*arrays, is_probability=True)["balanced_accuracy"]
    scores = get_scores(collected, "linear")
    assert scores["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(actual, predicted))
    assert scores["accuracy_tuned_for_balanced_accuracy"] == pytest.approx(
        (actual == chosen).mean()
    )
    with open_reader(collected) as reader:
        _, ranked_scores = load_whole_label_scores(reader, reader.settings.score_name)
    assert ranked_scores[0, 0] == pytest.approx(balanced_accuracy_score(actual, chosen))
    assert ranked_scores[0, 0] > scores["balanced_accuracy"]


def test_rule_fitted_by_workers_equals_rule_fitted_by_scheduler(collected, campaign, monkeypatch):
    monkeypatch.setattr(Planner, "_should_split_by_fold", lambda *_: False)
    monkeypatch.setattr(labels, "compute_tuned_confusions", None)  # the scheduler must not call it
    ml.collect(
        {"one": make_imbalanced_table()}, campaign=campaign, portfolio=PORTFOLIO, folds=4, workers=1
    )
    monkeypatch.undo()
    with open_reader(campaign) as reader:
        stored, refitted = reader.get_fold_results(0), reader.get_fold_results(0)
        labels.tune_results(reader, 0, refitted)
    np.testing.assert_equal(
        *(
            [run.tuned_statistics for folds in results.values() for run in folds.values()]
            for results in (stored, refitted)
        )
    )


def test_tune_results_of_large_problem_samples_other_folds(collected, monkeypatch):
    monkeypatch.setattr(tuned_scores, "MAX_LOADED_SCORES", 400)
    with open_reader(collected) as reader:
        results = reader.get_fold_results(0)
        assert len(labels.tune_results(reader, 0, results)) == 8
    for run in results[0].values():
        tuned = run.tuned_statistics["balanced_accuracy"]
        assert (tuned.sum(axis=1) == np.sum(run.score_statistics, axis=1)).all()


def test_metric_added_afterwards_needs_no_run(copied):
    path = "sklearn.metrics.brier_score_loss"
    content = (copied / "campaign.db").read_bytes()
    assert ml.status(copied, metric=path).metric == "neg_brier_score_loss"
    assert (copied / "campaign.db").read_bytes() == content
    cpu_seconds = ml.status(copied).cpu_seconds
    assert ml.collect(campaign=copied, extra_metrics=[path], workers=1).cpu_seconds == cpu_seconds
    expected = cross_validate_table(copied, PORTFOLIO["linear"], "neg_brier_score")
    assert get_scores(copied, "linear")["neg_brier_score_loss"] == pytest.approx(expected, abs=1e-4)
    with open_reader(copied) as reader:
        for name in ("neg_brier_score_loss", "log_loss"):
            undefined = reader.get_undefined_scores(name)
            assert [(row.problem, row.algorithm) for row in undefined] == [(0, 1), (1, 1)]
            assert "predict_proba" in undefined[0].reason


def test_merge_and_export_keep_predictions(collected, tmp_path):
    ml.merge(collected, campaign=tmp_path / "merged")
    ml.export(tmp_path / "export", campaign=tmp_path / "merged")
    assert read_prediction_files(tmp_path / "export") == read_prediction_files(collected)
    pd.testing.assert_frame_equal(
        ml.table("scores", tmp_path / "merged"), ml.table("scores", collected)
    )
    path = pd.read_csv(tmp_path / "export/problems.csv")["predictions"][0]
    assert len(pd.read_parquet(tmp_path / "export" / path)) == 2 * 200
    ml.export(tmp_path / "private", predictions=False, campaign=collected)
    assert not (tmp_path / "private/predictions").exists()


def test_remove_deletes_only_its_predictions(copied, collected):
    ml.remove(algorithms=["linear"], datasets=["one"], campaign=copied)
    [path] = (copied / "predictions").iterdir()
    assert set(pd.read_parquet(path)["algorithm"]) == {"pairwise"}
    actual, expected = (
        ml.load_predictions("two", "pairwise", campaign=c) for c in (copied, collected)
    )
    pd.testing.assert_frame_equal(actual, expected)


def test_load_predictions_of_damaged_or_deleted_file_names_it(copied):
    path = copied / ml.table("problems", copied)["predictions"][0]
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ml.MetaloomError, match=f"{path.name} cannot be read"):
        ml.load_predictions("one", "linear", campaign=copied)
    path.unlink()
    with pytest.raises(ml.InputError, match=f"missing from .*{path.name}"):
        ml.load_predictions("one", "linear", campaign=copied)


def test_collect_without_predictions_gives_same_scores(collected, campaign):
    data = {"one": make_imbalanced_table()}
    ml.collect(data, campaign=campaign, portfolio=PORTFOLIO, folds=4, predictions=False, workers=1)
    assert not (campaign / "predictions").exists()
    name = "tuned_balanced_accuracy"
    assert get_scores(campaign, "linear")[name] == get_scores(collected, "linear")[name]
    with pytest.raises(ml.InputError, match="collected with --no-predictions"):
        ml.load_predictions("one", "linear", campaign=campaign)


def test_retry_failed_without_predictions_gives_tuned_score(campaign):
    portfolio = {"flaky": ml.Algorithm("faulty_estimators.FailsAfterFitsClassifier", {"fits": 2})}
    data, options = {"one": make_imbalanced_table()}, {"campaign": campaign, "workers": 1}
    status = ml.collect(data, portfolio=portfolio, folds=3, predictions=False, **options)
    assert status.failed_runs == 1
    assert ml.collect(retry_failed=True, **options).failed_runs == 0
    assert get_scores(campaign, "flaky")["tuned_balanced_accuracy"] > 0.4


@pytest.mark.parametrize(
    "options",
    [{"metric": "log_loss"}, {"metric": "sklearn.metrics.f1_score"}, {"decision_rule": "tuned"}],
)
def test_old_campaign_says_what_needs_predictions(campaign, options):
    shutil.copytree(OLD_CAMPAIGN, campaign)
    for call in (ml.status, ml.collect):
        with pytest.raises(ml.InputError, match=r"needs stored predictions.*earlier version"):
            call(campaign=campaign, **options)


def test_many_classes_keep_database_small_and_predictions_whole(campaign, executor):
    """Each run's predictions pass Redis in several chunks."""
    rng, y = np.random.default_rng(0), np.arange(1200) % 200
    frame = pd.DataFrame(rng.normal(size=(1200, 2))).assign(label=[f"c{i:03}" for i in y])
    options = {"portfolio": {"bayes": GaussianNB()}, "folds": 2, "target": "label"}
    ml.collect({"one": frame}, campaign=campaign, **options, **executor)
    assert (campaign / "campaign.db").stat().st_size < 200_000
    stored = ml.load_predictions("one", "bayes", campaign=campaign)
    expected = get_scores(campaign, "bayes")["log_loss"]
    assert log_loss(stored["y_true"], stored.iloc[:, 4:]) == pytest.approx(expected, abs=1e-3)
    confusion = np.sum([*map(json.loads, ml.table("runs", campaign)["confusion"])], axis=0)
    assert confusion.trace() == (stored["y_true"] == stored["y_pred"]).sum()


def test_time_split_with_late_class_keeps_classes_and_exports_folds(campaign):
    frame = make_imbalanced_table().assign(day=range(200))
    frame.loc[:119, "label"] = frame["label"][:120].replace("a", "c")
    options = {"folds": 3, "target": "label", "time_column": "day", "workers": 1}
    ml.collect({"one": frame}, campaign=campaign, portfolio={"tree": TREE}, **options)
    stored = ml.load_predictions("one", "tree", campaign=campaign)
    assert stored["row"].tolist() == list(range(50, 200))
    assert (stored.query("fold < 2")["probability_a"] == 0).all()
    assert set(stored.query("fold < 2")["y_pred"]) == {"b", "c"}
    folds = ml.table("folds", campaign).query("fold == 1")
    assert folds.query("role == 'train'")["row"].tolist() == list(range(100))
    assert folds.query("role == 'test'")["row"].tolist() == list(range(100, 150))


def test_regression_on_extreme_targets_scores_as_on_ordinary_ones(campaign):
    frame = make_imbalanced_table().drop(columns="label")
    target = frame["u"] + np.random.default_rng(5).normal(size=200)
    scales = {"one": 1, "huge": 1e307, "tiny": 1e-300}
    data = {name: frame.assign(target=target * scale) for name, scale in scales.items()}
    options = {"folds": 2, "datasetoids": False, "workers": 1}
    ml.collect(data, campaign=campaign, portfolio={"linear": LinearRegression()}, **options)
    scores = ml.table("scores", campaign)[["r2", "mae_skill"]].to_numpy()
    np.testing.assert_allclose(scores, scores[[0, 0, 0]], equal_nan=False)
    ordinary, huge = (ml.load_predictions(n, "linear", campaign=campaign) for n in ("one", "huge"))
    np.testing.assert_allclose(huge["y_pred"] / 1e307, ordinary["y_pred"], rtol=2e-3)


def test_racing_by_log_loss_spares_algorithm_without_probabilities(campaign):
    portfolio = {"linear": LogisticRegression(), "tree": TREE, "svm": SVC()}
    options = {"metric": "log_loss", "drop_losers": True, "folds": 5, "workers": 1}
    ml.collect({"one": make_imbalanced_table()}, campaign=campaign, portfolio=portfolio, **options)
    scores = ml.table("scores", campaign)
    assert scores["status"].tolist() == ["ok", "dropped", "ok"]
    assert 0 < scores["log_loss"][0] < scores["log_loss"][1]
