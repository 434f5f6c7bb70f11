"""The settings that strategies and learners share."""

from dataclasses import dataclass
from typing import get_args

from ...common.config.campaign_settings import CampaignSettings
from ...common.config.settings import DecisionRule, FeatureSet, Scaling
from ...common.metrics import get_custom_metric_name, get_score_name
from ...common.validation import validate_choice
from .catalogue import PAPER_FEATURES, Catalogue


@dataclass(frozen=True)
class LearningConfig:
    """How scores and problems are compared. A strategy reads it as `pool.config`.

    Attributes
    ----------
    algorithm_count : int
        The number of algorithms in the portfolio.
    metric : str
        The metric of `Pool.scores`.
    tie_margin : float or None
        If the two best scores differ by at most this, the outcome is a tie. None disables ties.
    features : {"all", "paper"}
        The meta-features to use: all of them, or `PAPER_FEATURES`.
    scaling : {"rank", "range", "standard"}
        How the nearest-neighbor learner and uncertainty sampling scale meta-features.
    whole_labels : bool
        Whether every request runs all folds, regardless of `Choice.folds`.
    decision_rule : {"tuned", "predict"}
        Whether `metric` scores classes that were chosen for it, or those of `predict`.
    """

    algorithm_count: int
    metric: str = "accuracy"
    tie_margin: float | None = None
    features: FeatureSet = "all"
    scaling: Scaling = "rank"
    whole_labels: bool = True
    decision_rule: DecisionRule = "predict"

    @property
    def score_name(self) -> str:
        """The name under which a campaign stores the scores of `Pool.scores`."""
        return get_score_name(self.metric, self.decision_rule)

    def select_feature_names(self, catalogue: Catalogue) -> list[str]:
        """Return the names of the meta-features that `features` selects, in a fixed order."""
        return list(PAPER_FEATURES if self.features == "paper" else sorted(catalogue.feature_names))


def resolve_metric(settings: CampaignSettings, requested_metric: str | None) -> str:
    """Return the stored name of `requested_metric`, or the campaign's metric if it is None.

    A custom metric may be given by its import path. Raises `InputError` if the campaign does not
    record the metric.
    """
    metric = requested_metric or settings.metric
    if metric in settings.protocol.metrics:
        metric = get_custom_metric_name(metric)
    validate_choice("metric", metric, settings.metrics)
    return metric


def resolve_decision_rule(
    settings: CampaignSettings, requested_rule: DecisionRule | None
) -> DecisionRule:
    """Return `requested_rule`, or the campaign's if it is None. Raises `InputError` if unknown."""
    decision_rule = requested_rule or settings.decision_rule
    validate_choice("decision_rule", decision_rule, get_args(DecisionRule))
    return decision_rule


def create_learning_config(
    settings: CampaignSettings,
    metric: str | None = None,
    features: FeatureSet = "all",
    scaling: Scaling = "rank",
    *,
    whole_labels: bool = True,
    decision_rule: DecisionRule | None = None,
) -> LearningConfig:
    """Combine a campaign's `settings` with the options of one command.

    Raises `InputError` if `metric`, `features`, `scaling` or `decision_rule` is not allowed.
    """
    metric = resolve_metric(settings, metric)
    validate_choice("features", features, get_args(FeatureSet))
    validate_choice("scaling", scaling, get_args(Scaling))
    return LearningConfig(
        algorithm_count=len(settings.portfolio.algorithms),
        metric=metric,
        tie_margin=settings.portfolio.tie_margin,
        features=features,
        scaling=scaling,
        whole_labels=whole_labels,
        decision_rule=resolve_decision_rule(settings, decision_rule),
    )
