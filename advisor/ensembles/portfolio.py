"""Select the algorithms of a campaign that complement each other best."""

import numpy as np

from ...common.config.portfolio import Portfolio
from ...common.errors import InputError
from ...common.types import BoolArray, FloatArray
from ...scheduler.metadata.baselines import compute_test_regrets
from ...scheduler.metadata.learning_config import create_learning_config
from ...scheduler.storage.comparison import get_metric_path
from ...scheduler.storage.loading import load_pool
from ...scheduler.storage.reader import CampaignReader


def select_portfolio(reader: CampaignReader, size: int) -> Portfolio:
    """Return the result of `metaloom.api.build_portfolio`."""
    settings = reader.settings
    pool = load_pool(reader, create_learning_config(settings))
    is_scored = np.isfinite(pool.scores).any(axis=1)
    if not is_scored.any():
        raise InputError(
            f"the campaign has no score in {settings.metric}; run `metaloom collect` on it first"
        )
    regrets = compute_test_regrets(
        pool.scores[is_scored], pool.catalogue.baseline_scores[is_scored]
    )
    members = select_complements(regrets, pool.catalogue.is_datasetoid[is_scored], size)
    algorithms = list(settings.portfolio.algorithms.items())
    return Portfolio(
        dict(algorithms[index] for index in members),
        metric=get_metric_path(settings),
        name=f"{settings.portfolio.name}-best-{size}",
        task=settings.task,
    )


def select_complements(regrets: FloatArray, is_datasetoid: BoolArray, size: int) -> list[int]:
    """Greedily select `size` columns of `regrets`, each lowering the sum of the row minima most.

    Original datasets decide, then datasetoids. Among algorithms that lower neither sum, those that
    duplicate a member come last, and the others are ordered by their own regret.
    """
    kind_masks = np.array([is_datasetoid, ~is_datasetoid], float)
    own_regrets = kind_masks @ regrets
    least_regrets = np.full((len(regrets), 1), np.inf)
    is_member, is_duplicate = np.zeros((2, regrets.shape[1]), bool)
    members: list[int] = []
    for _ in range(size):
        # Rounding makes sums equal if they differ only by the order of addition.
        totals = (kind_masks @ np.minimum(least_regrets, regrets)).round(9)
        member = int(np.lexsort([*own_regrets, is_duplicate, *totals, is_member])[0])
        members.append(member)
        is_member[member] = True
        is_duplicate |= (regrets == regrets[:, [member]]).all(axis=0)
        least_regrets = np.minimum(least_regrets, regrets[:, [member]])
    return members
