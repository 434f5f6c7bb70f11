"""The output of `metaloom demo`, which defines each term before it is used."""

import shlex
from pathlib import Path

from msgspec.structs import replace

from ...reports.console.formatting import print_lines
from .collect import show_campaign_summary
from .fit import show_fit_summary
from .recommend import show_recommendation
lazy from ...api import Demo, Status

_INTRODUCTION = """\
Metaloom learns which machine-learning algorithm suits which data, and uses that
to train a good model quickly. This demo takes about a minute and a half:

  1. Learn    try ten algorithms on small public datasets
  2. Advise   rank them for a dataset that it has not seen
  3. Train    fit and save a model for that dataset, and predict new rows

Three words that you will see:

  label       the scores of all algorithms on one dataset
  datasetoid  a dataset with another column as the target: one more to learn from
  regret      how far an algorithm is behind the best one, in percentage points
"""


def show_demo_introduction() -> None:
    """Print what the demo does, and define the terms that its progress and results use."""
    print_lines(*_INTRODUCTION.split("\n"))


def show_demo_result(demo: Demo) -> None:
    """Print the campaign's results, the recommendation, the model, and commands to try next."""
    print_lines(
        "",
        "1. What it learned (a run is one algorithm on one fold)",
        "",
    )
    show_campaign_summary(demo.status)
    if demo.status.standings and demo.status.standings[0].wins:
        _show_single_best(demo.status)
    print_lines("", "2. Advice for an unseen dataset", "")
    show_recommendation(replace(demo.recommendation, file=Path(demo.recommendation.file).name))
    print_lines("", "3. A model for two thirds of that dataset", "")
    show_fit_summary(demo.fit)
    print_lines(f"On the other third, which it has not seen, it scores {demo.test_score:.2%}.")
    _show_next_steps(demo)


def _show_single_best(status: Status) -> None:
    single_best = status.standings[0]
    regret_points = 100 * (single_best.mean_regret or 0)
    print_lines(
        "",
        f"The single best algorithm, {single_best.name}, wins "
        f"{single_best.wins / status.ranked_datasets.count:.0%} of the original datasets.",
        f"Always choosing it scores {regret_points:.1f} points below each dataset's best, "
        "on average.",
        "That is its regret, which meta-learning aims to reduce.",
    )


def _show_next_steps(demo: Demo) -> None:
    campaign_option = f"--campaign {shlex.quote(str(demo.report.parent))}"
    print_lines(
        "",
        "What to try next (after `. .venv/bin/activate`, if you ran `make demo`)",
        "",
        "  metaloom fit YOUR_FILE.csv --time-budget 60s --out model.skops",
        "  metaloom predict model.skops NEW_ROWS.csv --out predictions.csv",
        f"  metaloom collect {campaign_option} --cpu-budget 5m    # compute more labels",
        "",
        f"Report:       {demo.report}",
        f"Model:        {demo.fit.model}",
        f"Predictions:  {demo.predictions}",
    )
