"""Imported campaigns with wide portfolios."""

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def import_scores(tmp_path):
    """Return a function that imports a frame of scores by dataset and algorithm; NaN is not run."""

    def import_frame(scores):
        table = scores.rename_axis("dataset").reset_index()
        table = table.melt("dataset", var_name="algorithm", value_name="score").dropna()
        table["cpu_seconds"] = 1.02 ** pd.factorize(table["algorithm"])[0]
        table.to_csv(tmp_path / "scores.csv", index=False)
        ml.import_csv(tmp_path / "scores.csv", campaign=tmp_path / "imported")
        return tmp_path / "imported"

    return import_frame


@pytest.fixture
def wide_campaign(import_scores):
    """300 configurations with long names. Two in three ran on only 6 of the 12 datasets."""
    families = ["boosting", "histogram_gradient_boosting_with_early_stopping", "svm", "<b>knn</b>"]
    names = [f"{families[i % 4]}[learning_rate=0.001,solver=adaptive,seed={i}]" for i in range(299)]
    scores = np.random.default_rng(0).uniform(0.6, 0.7, (12, 300)) + 0.1 * (np.arange(300) % 4 == 0)
    scores[6:, 100:] = np.nan
    return import_scores(pd.DataFrame(scores, columns=[*names, "bayes"]))
