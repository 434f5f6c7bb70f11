"""The recommendation for one dataset: ranking, similar problems, warnings and pipeline."""

import logging
import math
from typing import Any

import numpy as np
from msgspec import Struct

from ...common.config.settings import DecisionRule
from ...common.data.builder import LoadedDataset
from ...common.data.sources import Source
from ...common.errors import MetaloomError
from ...common.guessing import NO_WINNER
from ...common.regret import find_best_algorithm
from ...scheduler.learners.gaussian_process import RegretDistribution
from ...scheduler.metadata.bootstrap import RegretComparison
from ...scheduler.metadata.catalogue import Catalogue
from ...scheduler.storage.comparison import RuleEffect
from ..codegen import format_training_script
from ..pipelines import PipelineSpec
from .loading import RecommenderData
from .verification import Verification, VerifiedScore, Verifier

logger = logging.getLogger(__name__)

MAX_SIMILAR_PROBLEMS = 5


class RankedAlgorithm(Struct):
    """An entry of `Recommendation.ranking`, which documents the fields."""

    algorithm: str
    expected_regret: float
    low: float
    high: float
    predicted_seconds: float | None


class SimilarProblem(Struct):
    """An entry of `Recommendation.similar`, which documents the fields."""

    dataset: str
    target: str
    is_datasetoid: bool
    distance: float
    winner: str


class Recommendation(Struct):
    """The result of `recommend` for one dataset.

    Scores and regrets are in units of the metric: 0.01 is one point of accuracy.

    Attributes
    ----------
    file : str
        Path or name of the data.
    target : str
        Name of the target column.
    target_reason : str
        Why that column was chosen as the target.
    rows : int
        Number of rows.
    metric : str
        Metric of the scores and regrets.
    decision_rule : {"tuned", "predict"}
        How the pipeline and the scores in `verified` choose classes: for the metric, or by the
        estimator's own `predict`.
    ranking_decision_rule : {"tuned", "predict"}
        The same for the campaign's scores behind `ranking`. It is "predict" for a campaign without
        predictions, such as the builtin one.
    rule_effect : RuleEffect or None
        The tuned rule's mean `score_change` and `accuracy_change` in that campaign.
    algorithm : str
        The recommended algorithm: the best of `verified` if any succeeded, otherwise the first
        of `ranking` that has not failed.
    ranking : list of RankedAlgorithm
        Every `algorithm`, by ascending `expected_regret`. `low` and `high` bound an 80% interval
        of the regret. `predicted_seconds` is the CPU time of one fit on all rows, or None.
    verified : list of VerifiedScore
        Cross-validation results on this data, best first, each with `algorithm`, `status`,
        `score`, `cpu_seconds` and `message`. `score` is None if a fold failed or the metric is
        undefined. Under the tuned rule each also has its plain `accuracy`, and the `predict_score`
        and `predict_accuracy` without that rule. Empty unless `verify` was passed.
    guessing_score : float or None
        The score of guessing on this data. None without `verify`, or with a custom metric.
    beats_guessing : bool or None
        Whether the best verified score is clearly better than guessing. None if there is none.
    similar : list of SimilarProblem
        The nearest known problem of up to five families, each with `dataset`, `target`,
        `is_datasetoid`, `distance` and its best algorithm, `winner`, which is "(none)" if no
        algorithm clearly beats guessing. The mean distance between known problems is 1.
    cross_validation : RegretComparison or None
        Leave-family-out regret of the campaign's recommendations and of the single best
        algorithm. None if fewer than two families have a fully labeled dataset.
    notes : list of str
        Decisions made while reading the data.
    warnings : list of str
        Reasons why the recommendation may be unreliable.
    pipeline_spec : PipelineSpec
        Serializable description of the pipeline that `pipeline` builds.
    code : str
        Python source code that defines that pipeline and, if the data is a file, fits it.
    """

    file: str
    target: str
    target_reason: str
    rows: int
    metric: str
    decision_rule: DecisionRule
    ranking_decision_rule: DecisionRule
    rule_effect: RuleEffect | None
    algorithm: str
    ranking: list[RankedAlgorithm]
    verified: list[VerifiedScore]
    guessing_score: float | None
    beats_guessing: bool | None
    similar: list[SimilarProblem]
    cross_validation: RegretComparison | None
    notes: list[str]
    warnings: list[str]
    pipeline_spec: PipelineSpec
    code: str

    def pipeline(self) -> Any:
        """Build the recommended algorithm with the preprocessing that it was evaluated with.

        Returns
        -------
        sklearn.pipeline.Pipeline
            An unfitted pipeline for the attributes and target that `metaloom.api.load` returns.
            Under the tuned decision rule its last step is a `TunedRuleClassifier`.
        """
        return self.pipeline_spec.to_pipeline()


def create_recommendation(
    source: Source,
    loaded: LoadedDataset,
    recommender: RecommenderData,
    shortlist_size: int,
    verifier: Verifier | None,
) -> Recommendation:
    """Rank the algorithms of `recommender` for the dataset `loaded` from `source`.

    If `verifier` is set, it cross-validates `shortlist_size` algorithms. Raise `MetaloomError`
    if every algorithm of the portfolio fails that cross-validation.
    """
    meta_model, settings = recommender.meta_model, recommender.settings
    inspection, metric = loaded.inspection, meta_model.pool.config.metric
    query = recommender.create_query(loaded.dataset)
    prediction = meta_model.predict_regrets(query).select_query(0)
    ranking = _rank_algorithms(recommender, prediction, query)
    verification = Verification([])
    if verifier:
        indices = meta_model.select_shortlist(prediction, shortlist_size)
        shortlist = [recommender.algorithm_names[index] for index in indices]
        logger.info("%s: cross-validating %s", source, ", ".join(shortlist))
        verification = verifier.cross_validate(
            source, loaded, settings, shortlist, recommender.model_rule
        )
    verified = verification.scores
    algorithm = _select_algorithm(verified, ranking)
    if algorithm is None:
        raise MetaloomError(
            f"{source}: every algorithm failed; {verified[0].algorithm}: {verified[0].message}"
        )
    logger.debug("%s: recommending %s by %s", source, algorithm, metric)
    classes = [name for name in inspection.classes if name not in inspection.classes_set_aside]
    spec = PipelineSpec.from_columns(
        settings,
        algorithm,
        loaded.dataset.columns[:-1],
        classes,
        source.options,
        recommender.tuned_metric,
    )
    return Recommendation(
        file=str(source),
        target=inspection.target,
        target_reason=inspection.target_reason,
        rows=inspection.rows,
        metric=metric,
        decision_rule=recommender.model_rule,
        ranking_decision_rule=settings.decision_rule,
        rule_effect=recommender.rule_effect,
        algorithm=algorithm,
        ranking=ranking,
        verified=verified,
        guessing_score=verification.guessing_score,
        beats_guessing=verification.beats_guessing,
        similar=_find_similar_problems(recommender, query),
        cross_validation=meta_model.regret_comparison,
        notes=inspection.list_remarks(),
        warnings=_collect_warnings(recommender, query, verification),
        pipeline_spec=spec,
        code=format_training_script(
            source,
            spec.to_source(),
            pass_folds=bool(spec.tuned_metric) and inspection.split != "random",
        ),
    )


def _rank_algorithms(
    recommender: RecommenderData, prediction: RegretDistribution, query: Catalogue
) -> list[RankedAlgorithm]:
    meta_model = recommender.meta_model
    fit_seconds = meta_model.fit_time_model.predict(query, query.rows.astype(float))[0].tolist()
    estimates = np.transpose([prediction.regret, *meta_model.compute_interval(prediction)]).tolist()
    ranking = [
        RankedAlgorithm(name, regret, low, high, None if math.isnan(seconds) else seconds)
        for name, (regret, low, high), seconds in zip(
            recommender.algorithm_names, estimates, fit_seconds, strict=True
        )
    ]
    return sorted(ranking, key=lambda entry: entry.expected_regret)


def _select_algorithm(verified: list[VerifiedScore], ranking: list[RankedAlgorithm]) -> str | None:
    """Return the first algorithm of `verified`, then of `ranking`, that has not failed."""
    failed_names = {entry.algorithm for entry in verified if entry.score is None}
    names = [entry.algorithm for entry in verified] + [entry.algorithm for entry in ranking]
    return next((name for name in names if name not in failed_names), None)


def _find_similar_problems(recommender: RecommenderData, query: Catalogue) -> list[SimilarProblem]:
    """Return the nearest problem of each of the families that are nearest to `query`."""
    pool, portfolio = recommender.meta_model.pool, recommender.settings.portfolio
    distances = recommender.meta_model.compute_distances(query)
    order = np.argsort(distances, kind="stable")
    first_per_family = np.sort(np.unique(pool.catalogue.family[order], return_index=True)[1])
    similar_problems = []
    for index in order[first_per_family[:MAX_SIMILAR_PROBLEMS]]:
        problem = recommender.problems[index]
        winner_index = find_best_algorithm(pool.scores[index].tolist(), portfolio.tie_margin)
        similar_problems.append(
            SimilarProblem(
                dataset=problem.dataset_name,
                target=problem.target_name,
                is_datasetoid=bool(problem.is_datasetoid),
                distance=float(distances[index]),
                winner=NO_WINNER
                if problem.id in recommender.unlearned_problems
                else portfolio.outcomes[winner_index],
            )
        )
    return similar_problems


def _collect_warnings(
    recommender: RecommenderData, query: Catalogue, verification: Verification
) -> list[str]:
    meta_model = recommender.meta_model
    comparison, warnings = meta_model.regret_comparison, []
    if verification.beats_guessing is False:
        warnings.append("In cross-validation, no algorithm is clearly better than guessing.")
    if novelty_warnings := meta_model.get_novelty_warnings(query):
        warnings.append(f"This data is unlike the known problems: {'; '.join(novelty_warnings)}.")
    if comparison is None:
        warnings.append(
            "The campaign has too few fully labelled datasets to cross-validate its advice."
        )
    elif comparison.advantage.low <= 0:
        qualifier = "no better" if comparison.advantage.value <= 0 else "not clearly better"
        warnings.append(
            f"In cross-validation, this campaign's advice is {qualifier} "
            "than always picking one algorithm."
        )
    metric = recommender.settings.metric
    return warnings + [summary.describe(metric) for summary in recommender.undefined_scores]
