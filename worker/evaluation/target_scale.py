"""Rescale a numeric target whose squares would overflow or underflow."""

import math
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import TransformedTargetRegressor

from ...common.data.table import Column

# Beyond 2 to this power, about 1e30, sums overflow in the float32 that some estimators use.
_MAX_EXPONENT = 100


class TargetScale(NamedTuple):
    """The unit in which a target is fitted and its errors are summed, the same for all folds."""

    unit: float = 1.0  # a power of two, so that dividing by it is exact
    mean: float = 0.0  # of the target in that unit, unless the unit is 1

    def wrap_estimator(self, estimator: Any) -> Any:
        """Return an estimator that is fitted in `unit`, and predicts in the target's own unit."""
        if self.unit == 1:
            return estimator
        return TransformedTargetRegressor(
            estimator,
            func=lambda y: y / self.unit,
            inverse_func=lambda y: np.asarray(y, np.float64) * self.unit,
            check_inverse=False,
        )


def find_target_scale(target: Column) -> TargetScale:
    """Return the scale of `target`. Its unit is 1 unless the values are huge or tiny."""
    if target.levels is not None:
        return TargetScale()
    values = target.values[target.is_present]
    _, exponent = math.frexp(np.abs(values).max(initial=0))
    if abs(exponent) <= _MAX_EXPONENT:
        return TargetScale()
    unit = math.ldexp(0.5, exponent)
    return TargetScale(unit, float((values / unit).mean()))
