"""What a ranking's scores mean: its decision rule, that rule's effect, and the scores it lacks."""

from collections import defaultdict
from statistics import fmean

from msgspec import Struct
from msgspec.structs import astuple

from ...common.config.campaign_settings import CampaignSettings
from ...common.config.settings import DecisionRule
from ...common.metrics import get_custom_metric_name, get_tuned_accuracy_name
from ...common.text import format_count
from .reader import CampaignReader

_MAX_LISTED_NAMES = 3


class RuleEffect(Struct):
    """The mean changes from the estimators' own `predict` to the tuned decision rule.

    Attributes
    ----------
    score_change : float
        The change in the metric for which the classes are chosen.
    accuracy_change : float
        The change in plain accuracy, which is usually negative.
    """

    score_change: float
    accuracy_change: float


class UndefinedSummary(Struct):
    """The results that did not fail but have no score in the metric, for one reason.

    Attributes
    ----------
    reason : str
        Why the metric is undefined.
    algorithms : list of str
        The algorithms that it concerns.
    datasets : list of str
        The original datasets that it concerns.
    datasetoids : int
        The number of datasetoids that it concerns.
    """

    reason: str
    algorithms: list[str]
    datasets: list[str]
    datasetoids: int

    def describe(self, metric: str) -> str:
        """Return a sentence that says where and why `metric` is undefined."""
        count_texts = []
        if self.datasets:
            count_text = format_count(len(self.datasets), "dataset")
            count_texts.append(f"{count_text} ({_list_names(self.datasets)})")
        if self.datasetoids:
            count_texts.append(format_count(self.datasetoids, "datasetoid"))
        return (
            f"Metric {metric} is undefined for {_list_names(self.algorithms)} on "
            f"{' and '.join(count_texts)}: {self.reason.rstrip('.')}."
        )


def get_effective_rule(settings: CampaignSettings) -> DecisionRule:
    """Return "tuned" if the settings ask for that rule and their metric has one."""
    return "predict" if settings.score_name == settings.metric else "tuned"


def get_metric_path(settings: CampaignSettings) -> str:
    """Return the import path of the settings' metric, or its name if it is builtin."""
    paths = {get_custom_metric_name(path): path for path in settings.protocol.metrics}
    return paths.get(settings.metric, settings.metric)


def load_rule_effects(reader: CampaignReader, *, is_datasetoid: bool) -> dict[int, RuleEffect]:
    """Return the tuned rule's mean effect on each algorithm, on the problems of one kind.

    It is empty unless the reader's settings rank by that rule.
    """
    settings = reader.settings
    if get_effective_rule(settings) != "tuned":
        return {}
    rows = reader._connection.execute(
        f"SELECT algorithm, avg({settings.score_name} - {settings.metric}), "
        f"avg({get_tuned_accuracy_name(settings.metric)} - accuracy) "
        f"FROM scores JOIN problems ON id = problem WHERE {settings.score_name} IS NOT NULL "
        "AND is_datasetoid = ? GROUP BY algorithm",
        [is_datasetoid],
    )
    return {algorithm: RuleEffect(*changes) for algorithm, *changes in rows}


def load_mean_rule_effect(reader: CampaignReader) -> RuleEffect | None:
    """Average `load_rule_effects` on original datasets, or else on datasetoids."""
    for is_datasetoid in (False, True):
        if effects := load_rule_effects(reader, is_datasetoid=is_datasetoid).values():
            return RuleEffect(*map(fmean, zip(*map(astuple, effects), strict=True)))
    return None


def summarize_undefined_scores(reader: CampaignReader) -> list[UndefinedSummary]:
    """Group the results that lack the ranking's score by their reason, the most frequent first."""
    results_by_reason = defaultdict(list)
    for result in reader.get_undefined_scores(reader.settings.score_name):
        results_by_reason[result.reason].append(result)
    names = list(reader.settings.portfolio.algorithms)
    problems = reader.get_problems() if results_by_reason else []
    summaries = []
    for reason, results in sorted(results_by_reason.items(), key=lambda item: -len(item[1])):
        affected = [problems[index] for index in sorted({result.problem for result in results})]
        datasets = [problem.dataset_name for problem in affected if not problem.is_datasetoid]
        algorithms = [names[index] for index in sorted({result.algorithm for result in results})]
        summaries.append(
            UndefinedSummary(reason, algorithms, datasets, len(affected) - len(datasets))
        )
    return summaries


def _list_names(names: list[str]) -> str:
    hidden_count = len(names) - _MAX_LISTED_NAMES
    suffix = f" and {hidden_count:,} more" if hidden_count > 0 else ""
    return ", ".join(names[:_MAX_LISTED_NAMES]) + suffix
