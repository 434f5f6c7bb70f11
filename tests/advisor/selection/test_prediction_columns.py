"""Reading the classes and probabilities of pretrained models."""

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest
from metaloom.advisor.selection.labeling_table import read_labeling_table
from metaloom.common.data.read_options import ReadOptions
from metaloom.common.data.sources import Source

FIRST, SECOND = np.array([0.9, 0.2, 0.6, 0.3]), np.array([0.7, 0.1, 0.4, 0.2])


def read_models(columns, labels=None):
    frame = pd.DataFrame(columns | {"label": labels})
    return read_labeling_table(Source("pool", frame, ReadOptions()), pretrained=True).models


@pytest.mark.parametrize(
    "pattern", ["{}_probability_{}", "{}.proba.{}", "{}:{}", "{}[{}]", "{}_{}", "{}_p_{}"]
)
def test_read_predictions_with_a_column_per_class_needs_no_labels(pattern):
    models = read_models(
        {
            pattern.format(model, name): probabilities
            for model, values in {"m_1": FIRST, "m_2": SECOND}.items()
            for name, probabilities in {"is_ok": 1 - values, "fraud": values}.items()
        }
    )
    assert (models.model_names, models.classes) == (["m_1", "m_2"], ["fraud", "is_ok"])
    np.testing.assert_allclose(models.predictions.probabilities[..., 0].T, [FIRST, SECOND], 1e-6)
    assert models.predictions.votes.T.tolist() == [[0, 1, 0, 1], [0, 1, 1, 1]]


def test_read_predictions_with_one_column_per_model_reads_the_positive_class():
    models = read_models({"model_0": FIRST, "model_1": SECOND})
    assert (models.model_names, models.classes) == (["model_0", "model_1"], ["0", "1"])
    np.testing.assert_allclose(models.predictions.probabilities[..., 1].T, [FIRST, SECOND], 1e-6)


def test_read_predictions_with_classes_and_probabilities_keeps_the_models_classes():
    classes = ["fraud", "ok", "ok", "ok"]
    models = read_models({"strict": classes, "strict_prob": FIRST, "plain": classes[::-1]})
    assert models.predictions.votes.T.tolist() == [[0, 1, 1, 1], [1, 1, 1, 0]]
    expected = [FIRST, [0, 0, 0, 1]]
    np.testing.assert_allclose(models.predictions.probabilities[..., 0].T, expected, 1e-6)


def test_read_predictions_with_unnamed_class_among_three_raises():
    with pytest.raises(ml.InputError, match="name it MODEL_probability_CLASS"):
        read_models({"first": FIRST, "second": SECOND}, ["a", "b", "c", None])
