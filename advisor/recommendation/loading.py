"""Load a campaign as a meta-model, and compute the meta-features of new data for it."""

import logging
import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from ...common.config.campaign_settings import CampaignSettings
from ...common.config.settings import DecisionRule, EvaluationProtocol, Task
from ...common.data.dataset import Dataset
from ...common.errors import InputError
from ...common.metrics import METRICS_BY_TASK, TUNED_METRICS, get_score_name
from ...scheduler.metadata.catalogue import Catalogue
from ...scheduler.metadata.learning_config import create_learning_config, resolve_decision_rule
from ...scheduler.storage.comparison import (
    RuleEffect,
    UndefinedSummary,
    load_mean_rule_effect,
    summarize_undefined_scores,
)
from ...scheduler.storage.connection import open_reader
from ...scheduler.storage.guessing import find_unlearned_problems
from ...scheduler.storage.loading import load_fit_seconds, load_pool
from ...scheduler.storage.paths import (
    BUILTIN_CAMPAIGN,
    BUILTIN_CAMPAIGNS_BY_TASK,
    CampaignPath,
    find_builtin_directory,
)
from ...scheduler.storage.ranking import open_ranked_reader
from ...scheduler.storage.reader import CampaignReader
from ...scheduler.storage.records import ProblemRecord
from ...worker.metafeatures.extraction import extract_meta_features
from ...worker.plugins.validation import get_required_packages
from .meta_model import MetaModel

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RecommenderData:
    """The parts of a campaign that a recommendation needs."""

    settings: CampaignSettings
    meta_model: MetaModel
    problems: list[ProblemRecord]  # in the order of `meta_model.pool`
    model_rule: DecisionRule  # of a recommended model; `settings` has that of the ranking
    rule_effect: RuleEffect | None
    unlearned_problems: set[int]  # the ids of those that have no winner
    undefined_scores: list[UndefinedSummary]

    @property
    def tuned_metric(self) -> str | None:
        """The metric for which a recommended model chooses its classes, if any."""
        return self.settings.metric if self.model_rule == "tuned" else None

    @property
    def algorithm_names(self) -> list[str]:
        return list(self.settings.portfolio.algorithms)

    def create_query(self, dataset: Dataset, row_count: int | None = None) -> Catalogue:
        """Compute the meta-features of `dataset`, which may be a sample of `row_count` rows."""
        protocol = self.settings.protocol
        allowed_packages = get_required_packages(self.settings.portfolio, protocol)
        # One thread, as on a worker: the matrices are too small to benefit from more.
        with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
            [(meta_features, _)] = extract_meta_features(
                dataset, [dataset.target_index], protocol, allowed_packages
            )
        return Catalogue.from_features(
            meta_features | ({"nr_inst": row_count} if row_count else {})
        )


def load_recommender_data(
    campaign: CampaignPath,
    metric: str | None,
    decision_rule: DecisionRule | None = None,
    task: Task = "classification",
) -> RecommenderData:
    """Load the labeled problems of `campaign`, scored by `metric` under `decision_rule`.

    None selects the campaign's value. "builtin" selects the builtin campaign of `task`, which is
    cached. Raise `InputError` if `campaign` is imported or has no labels.
    """
    if campaign == BUILTIN_CAMPAIGN:
        campaign = BUILTIN_CAMPAIGNS_BY_TASK[task]
    if find_builtin_directory(campaign):
        return _load_cached_campaign(str(campaign), metric, decision_rule)
    return _load_campaign(campaign, metric, decision_rule)


def find_required_task(campaign: CampaignPath, metric: str | None) -> Task | None:
    """Return the task that `campaign` or `metric` implies, or None if the data decides."""
    if campaign != BUILTIN_CAMPAIGN:
        with open_reader(campaign, snapshot=False, include_runs=False) as reader:
            return reader.settings.task
    if metric is None:
        return None
    return "regression" if metric in METRICS_BY_TASK["regression"] else "classification"


def _load_campaign(
    campaign: CampaignPath, metric: str | None, decision_rule: DecisionRule | None
) -> RecommenderData:
    with open_ranked_reader(campaign, metric, snapshot=False, include_runs=False) as reader:
        if reader.is_imported():
            raise InputError(
                f"campaign {campaign} was imported, so its meta-features and algorithms cannot "
                "be computed on new data"
            )
        ranking_rule, model_rule = _resolve_rules(reader, decision_rule)
        reader.settings = settings = replace(reader.settings, decision_rule=ranking_rule)
        problems, fit_seconds = reader.get_problems(), load_fit_seconds(reader)
        pool = load_pool(reader, create_learning_config(settings))
        rule_effect, unlearned = load_mean_rule_effect(reader), find_unlearned_problems(reader)
        undefined_scores = summarize_undefined_scores(reader)
    labeled_indices = pool.get_labeled_problems()
    scored_indices = labeled_indices[np.isfinite(pool.scores[labeled_indices]).any(axis=1)]
    if not len(scored_indices):
        if undefined_scores:
            cause = undefined_scores[0].describe(settings.metric)
            raise InputError(f"campaign {campaign} has no score to learn from. {cause}")
        raise InputError(f"campaign {campaign} has no labels; run `metaloom collect` on it first")
    logger.debug("loaded %d labeled problems from campaign %s", len(scored_indices), campaign)
    pool = pool.take(scored_indices)
    if find_builtin_directory(campaign):  # `verify` uses the default folds, not its three
        settings = replace(
            settings, protocol=replace(settings.protocol, folds=EvaluationProtocol().folds)
        )
    # An algorithm for which the metric is never defined would get the learner's prior regret.
    undefined_names = {name for summary in undefined_scores for name in summary.algorithms}
    is_undefined = [name in undefined_names for name in settings.portfolio.algorithms]
    pool.scores[:, is_undefined & ~np.isfinite(pool.scores).any(axis=0)] = -np.inf
    return RecommenderData(
        settings=settings,
        meta_model=MetaModel(pool, fit_seconds[scored_indices]),
        problems=[problems[index] for index in scored_indices],
        model_rule=model_rule,
        rule_effect=rule_effect,
        unlearned_problems=unlearned,
        undefined_scores=undefined_scores,
    )


_load_cached_campaign = cache(_load_campaign)


def _resolve_rules(
    reader: CampaignReader, requested_rule: DecisionRule | None
) -> tuple[DecisionRule, DecisionRule]:
    """Return the decision rule of the ranking, and that of the recommended model.

    A campaign without tuned scores can only rank by `predict`. Its model is tuned nevertheless,
    because the rule raises the mean score of every algorithm: see docs/decision-rules.md.
    """
    metric, rule = reader.settings.metric, resolve_decision_rule(reader.settings, requested_rule)
    if metric not in TUNED_METRICS:
        return "predict", "predict"
    if reader.has_score(get_score_name(metric, "tuned")):
        return rule, rule
    return "predict", requested_rule or "tuned"
