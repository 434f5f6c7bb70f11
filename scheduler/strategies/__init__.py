"""Strategies, which choose the next problem to label. Register a new one in `STRATEGIES`.

They do no I/O, so a live campaign and a replay run the same code.
"""

from ...common.validation import validate_choice
from .base import StrategyFactory
from .baselines import CheapestFirst, DatasetsFirst, RandomSampling
from .uncertainty import UncertaintySampling
from .variance_reduction import VarianceReduction

STRATEGIES: dict[str, StrategyFactory] = {
    "default": VarianceReduction,
    "random": RandomSampling,
    "uncertainty": UncertaintySampling,
    "datasets-first": DatasetsFirst,
    "cheapest": CheapestFirst,
}


def resolve_strategy(strategy: str | StrategyFactory) -> tuple[str, StrategyFactory]:
    """Return the name and the factory of `strategy`, a key of `STRATEGIES` or a custom factory.

    Raises `InputError` for an unknown name.
    """
    if callable(strategy):
        return getattr(strategy, "__name__", type(strategy).__name__), strategy
    validate_choice("strategy", strategy, STRATEGIES)
    return strategy, STRATEGIES[strategy]
