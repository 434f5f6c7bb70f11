"""Replicate Prudêncio, Soares and Ludermir (2011): python benchmarks/paper_study.py DATA

Labels every problem with pruned and unpruned trees, and replays the paper's protocol on a grid of
the choices that it leaves open. Prints every cell, and plots it as in the paper's figure 5.
"""

import argparse
from itertools import product
from pathlib import Path

import metaloom.api as ml
import numpy as np
from joblib import Memory
from matplotlib.figure import Figure
from metaloom.common.regret import find_best_algorithm
from metaloom.scheduler.metadata.bootstrap import Bootstrap
from metaloom.scheduler.metadata.catalogue import PAPER_FEATURES

from formatting import format_estimate, print_row
from nearest_replay import LABEL_COUNTS, OUTCOME_COUNT, replay_nearest_neighbor

PORTFOLIO = Path(__file__).with_name("pruning_grid.toml")
PRUNING_RULES = ("pessimistic", "cost-complexity")
TIE_MARGINS = (0, 0.005, 0.02)
SCALINGS = ("none", "range", "rank")
# At this number of labels, uncertainty sampling matches all labels in the paper.
PAPER_CHECKPOINT = LABEL_COUNTS.index(245)
ACCURACY_NAMES = ("majority", "datasets", "all", "uncertainty", "random")
COMPARISONS = (
    ("all", "majority"),
    ("all", "datasets"),
    ("uncertainty", "random"),
    ("uncertainty", "all"),
)


def load_problems(campaign):
    """Return a row per problem, with its family, its meta-features and each tree's accuracy."""
    keys = ["dataset", "target"]
    scores = ml.table("scores", campaign).pivot(index=keys, columns="algorithm", values="accuracy")
    problems = ml.table("meta_features", campaign)[[*keys, "is_datasetoid", *PAPER_FEATURES]]
    families = ml.table("datasets", campaign)[["dataset", "family"]]
    return problems.merge(families).join(scores, on=keys).dropna()


def format_outcome_shares(outcomes):
    """Format the percentages of pruned wins, unpruned wins and ties."""
    shares = np.bincount(outcomes, minlength=OUTCOME_COUNT) / len(outcomes)
    return ", ".join(f"{100 * share:.0f}" for share in shares)


def replay_grid(problems, repeat_count, cache_directory):
    """Print the outcomes' shares, and return the results of the replay by grid cell.

    "majority" always answers the most frequent outcome of the datasets, as the paper's 41% does.
    """
    replay = Memory(cache_directory, verbose=0).cache(replay_nearest_neighbor)
    features, families = problems[list(PAPER_FEATURES)].to_numpy(), problems.family.factorize()[0]
    is_dataset = ~problems.is_datasetoid.to_numpy()
    print(f"{is_dataset.sum()} datasets, {(~is_dataset).sum()} datasetoids")
    print_row("Pruning", "Tie margin", "Pruned, unpruned, tie: % of datasets", "Of datasetoids")
    results_by_cell = {}
    for rule, margin in product(PRUNING_RULES, TIE_MARGINS):
        scores = problems[[rule, "unpruned"]].to_numpy().tolist()
        outcomes = np.array([find_best_algorithm(pair, margin) for pair in scores])
        shares = (format_outcome_shares(outcomes[mask]) for mask in (is_dataset, ~is_dataset))
        print_row(rule, f"{100 * margin:g}", *shares)
        is_majority = outcomes[is_dataset] == np.bincount(outcomes[is_dataset]).argmax()
        for scaling in SCALINGS:
            results = replay(features, outcomes, families, is_dataset, scaling, repeat_count)
            results_by_cell[rule, f"{100 * margin:g}", scaling] = results | {
                "majority": is_majority
            }
    return results_by_cell


def print_grid(results_by_cell, bootstrap):
    """Print the accuracies in percent and their paired differences, by cell and on average."""
    accuracies, deviations = {}, {}
    for cell, results in results_by_cell.items():
        repeats = {name: results[name][PAPER_CHECKPOINT] for name in ("uncertainty", "random")}
        values = results | {name: array.mean(axis=0) for name, array in repeats.items()}
        accuracies[cell] = 100 * bootstrap.compute_means(
            np.array([values[name] for name in ACCURACY_NAMES], float)
        )
        deviations[cell] = [100 * array.mean(axis=1).std(ddof=1) for array in repeats.values()]
    for table in (accuracies, deviations):
        table["mean", "", ""] = np.mean(list(table.values()), axis=0)
    print_row("Pruning", "Tie margin", "Scaling", *ACCURACY_NAMES, "SD: uncertainty, random")
    for cell, rows in accuracies.items():
        deviation_text = ", ".join(f"{deviation:.1f}" for deviation in deviations[cell])
        print_row(*cell, *(format_estimate(row, 0) for row in rows), deviation_text)
    print_row("Pruning", "Tie margin", "Scaling", *map(" - ".join, COMPARISONS))
    for cell, rows in accuracies.items():
        named_rows = dict(zip(ACCURACY_NAMES, rows, strict=True))
        differences = (named_rows[name] - named_rows[baseline] for name, baseline in COMPARISONS)
        print_row(*cell, *(format_estimate(difference, 1) for difference in differences))


def plot_grid(results_by_cell):
    """Return a figure of each cell's accuracy against the number of labels."""
    figure = Figure(figsize=(12, 6), layout="constrained")
    grid = figure.subplots(
        len(SCALINGS), len(results_by_cell) // len(SCALINGS), sharex=True, sharey=True
    )
    for axes, (cell, results) in zip(grid.T.flat, results_by_cell.items(), strict=True):
        for name in ("uncertainty", "random"):
            axes.plot(LABEL_COUNTS, 100 * results[name].mean(axis=(1, 2)), label=name)
        for name, line_style in {"all": "--", "datasets": ":", "majority": "-"}.items():
            axes.axhline(100 * results[name].mean(), ls=line_style, c="0.3", lw=1, label=name)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set(title="{}, {}".format(*cell), xlabel="labels", ylabel=f"{cell[2]}: accuracy, %")
        if not axes.get_subplotspec().is_first_row():
            axes.set_title("")
        axes.label_outer()
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, frameon=False, ncols=5, loc="outside lower center")
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", help="omit to replay a campaign that is labeled")
    parser.add_argument("--campaign", default="build/pruning-grid")
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--cache", type=Path, help="a directory of finished cells, to resume from")
    parser.add_argument("--figure", default=Path(__file__).parents[1] / "docs" / "paper-study.png")
    arguments = parser.parse_args()

    if arguments.data:
        ml.collect(
            arguments.data, campaign=arguments.campaign, portfolio=PORTFOLIO, strategy="random"
        )
    problems = load_problems(arguments.campaign)
    results_by_cell = replay_grid(problems, arguments.repeats, arguments.cache)
    print_grid(results_by_cell, Bootstrap(problems.family[~problems.is_datasetoid].to_numpy()))
    plot_grid(results_by_cell).savefig(arguments.figure, dpi=100)


if __name__ == "__main__":
    main()
