"""The settings that a campaign stores."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from ..errors import InputError
from ..metrics import (
    BUILTIN_SCORES,
    CLASS_SCORE_METRICS,
    METRICS_BY_TASK,
    TUNED_SCORES,
    get_custom_metric_name,
    get_score_name,
)
from ..validation import parse_settings
from .portfolio import Portfolio
from .settings import DecisionRule, EvaluationProtocol, Task


class CampaignSettings(Struct, frozen=True):
    """A campaign's identity and configuration. The field names are stored JSON keys."""

    id: str
    task: Task
    portfolio: Portfolio
    protocol: EvaluationProtocol
    metric: str  # the metric that ranks the algorithms by default
    versions: dict[str, str]  # of Python and the libraries, when the campaign was created
    decision_rule: DecisionRule = "predict"  # which classes `metric` scores

    @property
    def metrics(self) -> list[str]:
        """The names of the task's built-in metrics, then those of the custom metrics."""
        return [
            *METRICS_BY_TASK[self.task],
            *(CLASS_SCORE_METRICS if self.task == "classification" else ()),
            *map(get_custom_metric_name, self.protocol.metrics),
        ]

    @property
    def score_names(self) -> list[str]:
        """The names of `metrics`, then those of the scores under the tuned decision rule."""
        return [*self.metrics, *(TUNED_SCORES if self.task == "classification" else ())]

    @property
    def score_name(self) -> str:
        """The name of the score that ranks the algorithms by default."""
        return get_score_name(self.metric, self.decision_rule)

    def add_metrics(self, paths: Iterable[str]) -> CampaignSettings:
        """Return these settings with the custom metrics at the import paths `paths`.

        Raises InputError if a path is malformed, or if two metrics have the same name.
        """
        all_paths = sorted({*self.protocol.metrics, *paths})
        if len(all_paths) == len(self.protocol.metrics):
            return self
        for name, count in Counter(map(get_custom_metric_name, all_paths)).items():
            if count > 1 or name in BUILTIN_SCORES:
                raise InputError(f"there are two metrics named {name!r}; rename the function")
        metrics = parse_settings(EvaluationProtocol, metrics=all_paths).metrics
        return replace(self, protocol=replace(self.protocol, metrics=metrics))

    def replace_tie_margin(self, tie_margin: float | None) -> CampaignSettings:
        """Return these settings with the portfolio's `tie_margin` replaced, unless it is None."""
        if tie_margin is None:
            return self
        return replace(self, portfolio=replace(self.portfolio, tie_margin=tie_margin))
