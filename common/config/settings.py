"""The evaluation protocol, the resource limits of a run, and the budget of a campaign."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from ..units import parse_duration, parse_size

Task = Literal["classification", "regression"]
ImportPath = Annotated[str, Meta(pattern=r"\A\w+(\.\w+)+\Z")]
FeatureSet = Literal["paper", "all"]
Scaling = Literal["rank", "range", "standard"]
DecisionRule = Literal["tuned", "predict"]


class EvaluationProtocol(Struct, frozen=True, kw_only=True):
    """The settings that determine scores and meta-features, fixed when a campaign is created.

    The field names are stored JSON keys.

    Attributes
    ----------
    folds : int
        The number of cross-validation folds. A very small problem uses fewer.
    repeats : int
        The number of times that cross-validation is repeated, each with a new shuffle.
    seed : int
        The seed of the folds, the meta-feature sample and every unseeded estimator.
    max_levels : int
        The maximum number of one-hot indicators per nominal column.
    bins : int
        The number of bins per numeric column in the information-theoretic meta-features.
    metrics, meta_features : tuple of str
        The import paths of the custom metric and meta-feature functions.
    """

    folds: Annotated[int, Meta(ge=2, le=1000)] = 10
    repeats: Annotated[int, Meta(ge=1, le=100)] = 1
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    max_levels: Annotated[int, Meta(ge=2)] = 32
    bins: Annotated[int, Meta(ge=2, le=256)] = 10
    metrics: tuple[ImportPath, ...] = ()
    meta_features: tuple[ImportPath, ...] = ()


class ResourceLimits(Struct, frozen=True):
    """The wall-clock time that one run may take, and the memory that it may add to its process."""

    timeout_seconds: float = 600.0
    memory_bytes: int | None = None  # None selects each machine's default

    @classmethod
    def from_user_values(
        cls, time_limit: str | float, memory_limit: str | float | None
    ) -> ResourceLimits:
        """Parse a duration such as "10m" and a size such as "4G". Raise `InputError` if invalid."""
        timeout_seconds = parse_duration(time_limit)
        return cls(timeout_seconds, None if memory_limit is None else parse_size(memory_limit))


class Budget(Struct, frozen=True):
    """When a campaign stops. The limits are totals for the whole campaign; None is unlimited."""

    max_labels: Annotated[int, Meta(ge=0)] | None = None
    cpu_seconds: float | None = None
    until_stable: bool = False  # also stop when the convergence test passes
    drop_losers: bool = False  # race the algorithms, and skip the remaining folds of dominated ones
