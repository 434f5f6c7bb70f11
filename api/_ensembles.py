"""Score ensembles and build portfolios from a campaign's results, without running an algorithm."""

from collections.abc import Iterable

import pandas as pd

from ..advisor.ensembles.portfolio import select_portfolio
from ..advisor.ensembles.scoring import score_ensembles
from ..common.config.portfolio import Portfolio
from ..common.config.settings import DecisionRule
from ..common.errors import InputError
from ..common.validation import validate_minimum
from ..scheduler.storage.lookup import find_algorithm
from ..scheduler.storage.paths import CampaignPath
from ..scheduler.storage.predictions import require_predictions
from ..scheduler.storage.ranking import open_ranked_reader


def score_ensemble(
    algorithms: str | Iterable[str] | Portfolio,
    campaign: CampaignPath = "campaign",
    *,
    metric: str | None = None,
    decision_rule: DecisionRule | None = None,
) -> pd.DataFrame:
    """Score a weighted average of algorithms on each labelled problem, from stored predictions.

    The weights come from greedy selection on the Brier score, or on the squared error in
    regression. Each fold is scored with weights and a decision rule that are fitted on the rows of
    other folds only. An algorithm is left out of a problem on which it failed, was eliminated by
    racing or has no predictions.

    Parameters
    ----------
    algorithms : str, iterable of str, or Portfolio
        The names of the members, or a portfolio that has those names.
    campaign : path-like, default "campaign"
        The campaign directory.
    metric : str, optional
        A built-in metric or the import path of a function. Defaults to the campaign's.
    decision_rule : {"tuned", "predict"}, optional
        Whether balanced accuracy and macro F1 score classes that are chosen for them, or the most
        probable ones. Defaults to the campaign's.

    Returns
    -------
    DataFrame
        A row per problem, with `dataset`, `target`, `is_datasetoid`, `metric`, `decision_rule`, the
        numbers of `folds` and `members`, and the ensemble's `score`, which is NaN without members.
        For comparison it has `best_member`, which is chosen in hindsight, `best_member_score` and
        `guessing_score`. `weights` maps names to their mean weight over the folds.

    Raises
    ------
    InputError
        If `algorithms` is empty or has an unknown name, `metric` or `decision_rule` is unknown, or
        `campaign` is not a campaign with stored predictions.
    MetaloomError
        If its database or a file of predictions cannot be read.
    """
    if isinstance(algorithms, Portfolio):
        algorithms = algorithms.algorithms
    member_names = [algorithms] if isinstance(algorithms, str) else list(algorithms)
    if not member_names:
        raise InputError("algorithms must name at least one algorithm; got none")
    with open_ranked_reader(campaign, metric, decision_rule) as reader:
        require_predictions(reader, "score_ensemble")
        return score_ensembles(reader, [find_algorithm(reader, name) for name in member_names])


def build_portfolio(
    size: int,
    campaign: CampaignPath = "campaign",
    *,
    metric: str | None = None,
    decision_rule: DecisionRule | None = None,
) -> Portfolio:
    """Select the algorithms of a campaign that complement each other best.

    Each next member is the one that most lowers the mean regret of the best member per dataset.
    Datasetoids only break ties. It needs scores but no predictions, so it accepts any campaign.

    Parameters
    ----------
    size : int
        The number of algorithms, from 1 to the number that the campaign has.
    campaign : path-like, default "campaign"
        The campaign directory, or "builtin" for the meta-data that ships with Metaloom.
    metric : str, optional
        A built-in metric or the import path of a function. Defaults to the campaign's.
    decision_rule : {"tuned", "predict"}, optional
        Whether balanced accuracy and macro F1 score classes that are chosen for them, or those of
        the estimator's `predict`. Defaults to the campaign's.

    Returns
    -------
    Portfolio
        The members in the order of selection, for `collect` or `score_ensemble`. Its score on the
        datasets that selected it is optimistic; test it on others.

    Raises
    ------
    InputError
        If `size`, `metric` or `decision_rule` is invalid, or `campaign` is not a campaign with
        scores.
    MetaloomError
        If its database cannot be read.
    """
    validate_minimum(1, size=size)
    with open_ranked_reader(
        campaign, metric, decision_rule, snapshot=False, include_runs=False
    ) as reader:
        if size > (algorithm_count := len(reader.settings.portfolio.algorithms)):
            raise InputError(
                f"size must be at most {algorithm_count}, the number of algorithms in {campaign}; "
                f"got {size}"
            )
        return select_portfolio(reader, size)
