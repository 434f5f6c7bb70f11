"""The winner and the ensemble: the shortlist, raw input, label types and the decision rule."""

import metaloom.api as ml
import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score


def test_winner_with_rare_class_predicts_raw_rows_by_the_decision_rule(tmp_path):
    rng = np.random.default_rng(0)
    y = (rng.random(2000) < 0.07).astype(int)
    masses = rng.normal(60, 5, 2000) + 8 * y
    frame = pd.DataFrame({"mass": [f"{x:.1f} kg" for x in masses], "noise": rng.random(2000)})
    pool = frame[:1000].assign(label=pd.Series(y[:200]))
    portfolio = {"logistic": ml.Algorithm("sklearn.linear_model.LogisticRegression")}
    with ml.select(pool, portfolio=portfolio, workers=1, answers_db=tmp_path / "a.db") as session:
        assert session.show(0).loc[0, "mass"] == frame.loc[0, "mass"]
        assert session.standings().metric == "balanced_accuracy"
        models = session.winner(), session.ensemble()
    new_rows = frame[1000:][["noise", "mass"]].assign(extra="x")
    for model in models:
        assert model.predict(new_rows).dtype == np.int64
        plain_score = balanced_accuracy_score(y[1000:], model.predict_proba(new_rows).argmax(1))
        assert balanced_accuracy_score(y[1000:], model.predict(new_rows)) > plain_score + 0.05


def test_winner_of_default_shortlist_learns_from_free_text(tmp_path):
    rng = np.random.default_rng(0)
    labels = rng.choice(["late", "broken"], 300)
    words = ["the", "parcel", "order", "was", "again", "today", "very", "my", "box", "item"]
    texts = [" ".join([*rng.choice(words, 7), label]) for label in labels]
    frame = pd.DataFrame({"message": texts, "label": pd.Series(labels[:40])}, index=range(300))
    with ml.select(frame, workers=1, answers_db=tmp_path / "a.db") as session:
        assert "logistic_regression" in session.algorithms
        assert len(session.algorithms) <= 6
        assert (session.winner().predict(frame[["message"]]) == labels).mean() > 0.9
