"""Convert between a fitted estimator and a saved model."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .classifier import MetaloomClassifier
from .estimator import MetaloomEstimator
from .regressor import MetaloomRegressor
from .training.model_file import Manifest, SavedModel, read_model, write_model
from .transformers import TableSchema

ESTIMATOR_CLASSES = {"classification": MetaloomClassifier, "regression": MetaloomRegressor}
# The others are not stored: a broker's URL may have a password, and a path belongs to one machine.
_STORED_PARAMETERS = "metric", "decision_rule", "time_budget"


def save_estimator(estimator: MetaloomEstimator, path: Path) -> None:
    """Write a fitted estimator to `path`."""
    check_is_fitted(estimator)
    schema = estimator.schema_
    manifest = Manifest(
        summary=estimator.summary_,
        schema=schema.schema_,
        ranking=estimator.ranking_,
        parameters={name: np.array(getattr(estimator, name)).item() for name in _STORED_PARAMETERS},
        has_feature_names=hasattr(schema, "feature_names_in_"),
        has_string_labels=bool(schema.has_string_labels_),
    )
    classes = getattr(estimator, "classes_", None)
    write_model(path, SavedModel(manifest, estimator.ensemble_, classes))


def load_estimator(path: Path, allowed_packages: Collection[str]) -> MetaloomEstimator:
    """Return the estimator that was saved to `path`. `read_model` documents the errors."""
    manifest, ensemble, classes = read_model(path, allowed_packages)
    parameters = {name: manifest.parameters.get(name) for name in _STORED_PARAMETERS}
    estimator: MetaloomEstimator = ESTIMATOR_CLASSES[manifest.summary.task]().set_params(
        **parameters
    )
    estimator.schema_ = TableSchema().adopt_schema(
        manifest.schema,
        manifest.summary.notes,
        has_feature_names=manifest.has_feature_names,
        has_string_labels=manifest.has_string_labels,
    )
    estimator.ensemble_, estimator.summary_ = ensemble, manifest.summary
    estimator.ranking_ = manifest.ranking
    if classes is not None:
        estimator.classes_ = classes
    return estimator
