"""The standings of a wide portfolio, as the data of a table that can be sorted and filtered."""

from typing import Any

import pandas as pd
from msgspec.structs import asdict

from ..ranking_text import is_percentage
from ..standings import AlgorithmStanding


def build_paged_standings(
    metric: str, noun: str, standings: list[AlgorithmStanding]
) -> dict[str, Any]:
    """Return the "columns", their "decimals", and "data" with a row per entry of `standings`."""
    entries = pd.DataFrame(map(asdict, standings))
    scale, decimal_count = (100, 2) if is_percentage(metric) else (1, 4)
    score_heading = f"mean {metric.replace('_', ' ')}"
    table = pd.DataFrame(
        {
            "algorithm": entries["name"],
            "family": entries["family"],
            "wins": entries["wins"],
            "mean regret": 100 * entries["mean_regret"].astype(float),
            score_heading: scale * entries["mean_score"].astype(float),
            f"{noun}s with a result": entries["problems"],
        }
    )
    decimals = {"wins": 1, "mean regret": 2, score_heading: decimal_count}
    table = table.round(decimals).astype(object).where(table.notna(), None)
    return {**table.to_dict("split", index=False), "decimals": decimals}
