"""Generate classification tables of any size."""

import numpy as np
import pandas as pd


def generate_table(row_count, numeric_count, nominal_count, seed=0):
    """Return a DataFrame whose last column, "class", has three classes of equal size.

    The class depends on the first three numeric and nominal columns, with noise.
    """
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(row_count, numeric_count)).round(4)
    codes = rng.integers(4, size=(row_count, nominal_count))
    signal = np.abs(numbers[:, :3]).sum(axis=1) + (codes[:, :3] % 2).sum(axis=1)
    signal += rng.normal(0, 0.4, row_count)
    levels = ["north", "east", "south", "west"]
    return pd.DataFrame(
        {f"x{i}": column for i, column in enumerate(numbers.T)}
        | {f"c{i}": pd.Categorical.from_codes(column, levels) for i, column in enumerate(codes.T)}
        | {"class": pd.qcut(signal, 3, labels=["low", "mid", "high"])}
    )
