"""The table of a campaign's algorithms, with their families and hyperparameters."""

from collections.abc import Iterator
from typing import Any

import msgspec
import pandas as pd

from ...scheduler.storage.reader import CampaignReader


def build_algorithms_table(reader: CampaignReader) -> pd.DataFrame:
    """Return a row per algorithm, with a column `param_NAME` for each parameter that one sets.

    A column that has values other than numbers, or than strings, has them all as JSON.
    """
    portfolio = reader.settings.portfolio
    algorithms = portfolio.algorithms.values()
    rows = [dict(_flatten_parameters(algorithm.parameters, "param_")) for algorithm in algorithms]
    columns: dict[str, list[Any]] = {
        "algorithm": list(portfolio.algorithms),
        "family": list(portfolio.families.values()),
        "estimator": [algorithm.estimator for algorithm in algorithms],
        "preprocessing": [algorithm.preprocessing for algorithm in algorithms],
    }
    for name in sorted({name for row in rows for name in row}):
        types = {type(row[name]) for row in rows if name in row}
        is_plain = types <= {int, float} or types == {str}
        columns[name] = [
            row.get(name)
            if is_plain or name not in row
            else msgspec.json.encode(row[name]).decode()
            for row in rows
        ]
    return pd.DataFrame(columns)


def _flatten_parameters(parameters: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """Yield each name and value. A nested estimator gives its path, then its own parameters."""
    for name, value in parameters.items():
        if isinstance(value, dict) and "estimator" in value:
            yield prefix + name, value["estimator"]
            yield from _flatten_parameters(value.get("parameters", {}), f"{prefix}{name}__")
        else:
            yield prefix + name, value
