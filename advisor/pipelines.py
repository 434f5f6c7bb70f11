"""Build a scikit-learn pipeline: an algorithm and the preprocessing that it was evaluated with."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from sklearn.pipeline import make_pipeline

from ..common.config.campaign_settings import CampaignSettings
from ..common.config.portfolio import Algorithm, Portfolio
from ..common.config.settings import EvaluationProtocol
from ..common.data.read_options import ReadOptions
from ..common.data.table import Column, ColumnKind, to_typed_labels
from ..worker.evaluation.frames import create_frame_adapter
from ..worker.plugins.estimator_factory import build_estimator
from ..worker.plugins.validation import get_required_packages
from .codegen import format_pipeline
from .transformers import TableEncoder, TableSchema
from .tuned_classifier import TunedRuleClassifier


class PipelineSpec(Struct):
    """A serializable description of a pipeline.

    `columns` maps each attribute's name to its kind, and `read_options` are those of `TableSchema`.
    `classes` holds the class names in the order of their codes, and is empty if the model is to be
    fitted on the codes. If `tuned_metric` is set, the model chooses its classes for that metric.
    """

    algorithm: Algorithm
    protocol: EvaluationProtocol
    columns: dict[str, ColumnKind]
    classes: Sequence[str] = ()
    read_options: dict[str, Any] = {}
    tuned_metric: str | None = None

    @classmethod
    def from_columns(
        cls,
        settings: CampaignSettings,
        algorithm_name: str,
        columns: list[Column],
        classes: Sequence[str],
        options: ReadOptions,
        tuned_metric: str | None = None,
    ) -> PipelineSpec:
        """Describe the pipeline of `algorithm_name` for attributes read with `options`."""
        # A subset of the rows may be ambiguous where the whole table was not.
        formats = [column.number_format for column in columns]
        has_decimal_comma = any(item.decimal_mark == "comma" for item in formats)
        read_options = {
            "missing": list(options.missing),
            "na_is_level": options.na_is_level,
            "decimal": "comma" if has_decimal_comma else None,
            "date_order": next((item.date_order for item in formats if item.date_order), None),
        }
        return cls(
            settings.portfolio.algorithms[algorithm_name],
            settings.protocol,
            {column.name: column.kind for column in columns},
            classes,
            {name: value for name, value in read_options.items() if value},
            tuned_metric,
        )

    def to_pipeline(self) -> Any:
        """Return the unfitted pipeline: a `TableSchema`, the preprocessing and the estimator."""
        encoder, estimator = self.create_steps()
        if self.tuned_metric:
            estimator = TunedRuleClassifier(
                estimator, metric=self.tuned_metric, random_state=self.protocol.seed
            )
        steps = TableSchema(dict(self.columns), **self.read_options), encoder, estimator
        return make_pipeline(*(step for step in steps if step is not None))

    def create_steps(self) -> tuple[Any, Any]:
        """Return the unfitted preprocessing, or None if there is none, and the estimator."""
        estimator = self._create_estimator()
        if self.algorithm.preprocessing == "none":
            return create_frame_adapter(estimator, self.columns), estimator
        return TableEncoder(self.algorithm.preprocessing, self.protocol.max_levels), estimator

    def to_source(self) -> str:
        """Return Python source code that assigns the same pipeline to `model`."""
        return format_pipeline(self.to_pipeline())

    def _create_estimator(self) -> Any:
        """Build the estimator, with `class_weight` keyed by label if `classes` is set."""
        allowed_packages = get_required_packages(Portfolio({"": self.algorithm}))
        estimator = build_estimator(self.algorithm, self.protocol.seed, allowed_packages)
        labels = to_typed_labels(self.classes).tolist()
        for parameter, value in estimator.get_params().items():
            if labels and parameter.endswith("class_weight") and isinstance(value, dict):
                weights_by_label = {
                    labels[code]: weight for code, weight in value.items() if code < len(labels)
                }
                estimator.set_params(**{parameter: weights_by_label})
        return estimator
