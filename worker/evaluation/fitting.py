"""Fit and time the algorithms of a job on one fold, doing the work that they share only once."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sklearn.base import clone

from ...common.config.shared_work import SharedWork
from ..fast_paths.compatibility import call_with_fallback
from ..fast_paths.dispatch import find_fast_path, is_wide
from ..process.cpu_clock import read_cpu_clock
from ..sharing.derivation import find_derivation
from .early_stopping import get_fit_parameters
from .splits import PreparedFold


class FittedModel(NamedTuple):
    """A model, and the CPU seconds of a plain fit of it alone; None if a fast path was used."""

    model: Any
    fit_seconds: float | None


@dataclass
class _SharedFit:
    fitted: FittedModel
    size: int
    uncharged_seconds: float


def fit_estimator(estimator: Any, fold: PreparedFold, *, use_fast_paths: bool) -> FittedModel:
    """Fit a copy of `estimator` on the training rows of `fold`."""

    def fit_plainly() -> FittedModel:
        start, model = read_cpu_clock(), clone(estimator)
        parameters = get_fit_parameters(model, fold.train_split, fold.train_weights)
        model.fit(fold.x_train, fold.y_train, **parameters)
        return FittedModel(model, max(0.0, read_cpu_clock() - start))

    fast_path = find_fast_path(estimator, fold) if use_fast_paths or is_wide(fold.x_train) else None
    if fast_path is None:
        return fit_plainly()
    return call_with_fallback(
        fast_path.name, lambda: FittedModel(fast_path.fit(), None), fit_plainly
    )


class FoldFitter:
    """Fits algorithms on one fold. `planned_work` has the shared work of each of them."""

    def __init__(self, planned_work: Iterable[SharedWork | None], *, use_fast_paths: bool) -> None:
        self._use_fast_paths = use_fast_paths
        self._remaining_sizes: Counter[bytes] = Counter()
        for key, size in filter(None, planned_work):
            self._remaining_sizes[key] += size
        self._shared_fits: dict[bytes, _SharedFit] = {}
        self._cpu_adjustment = 0.0

    def fit_estimator(
        self, estimator: Any, fold: PreparedFold, work: SharedWork | None
    ) -> FittedModel:
        """Fit a copy of `estimator`, or derive it from an earlier fit that covers `work`.

        The time of a derived model includes that of the shared fit, in proportion to its size.
        """
        derivation = find_derivation(estimator, len(fold.y_train)) if work else None
        if not work or not derivation:
            return fit_estimator(estimator, fold, use_fast_paths=self._use_fast_paths)
        share = work.size / self._remaining_sizes[work.key]
        self._remaining_sizes[work.key] -= work.size
        shared = self._shared_fits.pop(work.key, None)
        if shared is None or shared.size < work.size:
            start = read_cpu_clock()
            fitted = fit_estimator(
                derivation.base_estimator, fold, use_fast_paths=self._use_fast_paths
            )
            seconds = read_cpu_clock() - start
            self._cpu_adjustment -= seconds
            shared = _SharedFit(
                fitted, work.size, seconds + (shared.uncharged_seconds if shared else 0)
            )
        self._cpu_adjustment += share * shared.uncharged_seconds
        shared.uncharged_seconds *= 1 - share
        if self._remaining_sizes[work.key]:
            self._shared_fits[work.key] = shared
        if derivation.base_estimator is estimator and shared.size == work.size:
            return shared.fitted
        start, (base_model, base_seconds) = read_cpu_clock(), shared.fitted
        model = derivation.derive_model(base_model)
        if base_seconds is None:
            return FittedModel(model, None)
        return FittedModel(model, base_seconds * work.size / shared.size + read_cpu_clock() - start)

    def pop_cpu_adjustment(self) -> float:
        """Return and reset the seconds to add to the CPU time of the latest run.

        The adjustments divide a shared fit's cost among its algorithms, by size. That of the run
        which did the fit is negative.
        """
        seconds, self._cpu_adjustment = self._cpu_adjustment, 0.0
        return seconds
