"""Compare the models of `fit` with the peers', on one core.

    python benchmarks/models.py DATA RESULTS

Each dataset's family is removed from the builtin meta-data first. Results are appended to the file
RESULTS, and those that it has are not repeated. FLAML runs with `--flaml-python`.
"""

import argparse
import json
import sys
import time
import warnings
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import metaloom.api as ml
import numpy as np
import pandas as pd
from metaloom.advisor import estimator
from metaloom.advisor.recommendation.loading import load_recommender_data
from metaloom.advisor.recommendation.meta_model import MetaModel
from metaloom.advisor.training import search
from metaloom.advisor.training.policy import SearchPolicy
from metaloom.scheduler.metadata.baselines import compute_test_regrets
from metaloom.scheduler.metadata.bootstrap import Bootstrap
from threadpoolctl import threadpool_limits

from formatting import format_estimate, print_row
from model_tasks import (
    METRIC_NAMES,
    get_peers,
    list_sources,
    load_task,
    score_peer,
    score_predictions,
)


class RandomOrder(SearchPolicy):
    """Gives every algorithm a random gain, less its penalty for sampling."""

    def __init__(self, scenarios, recommender, seed):
        self._gains = np.random.default_rng(seed).uniform(0.01, 0.11, scenarios.shape[1])

    def compute_gains(self, penalties, started, scores):
        return (self._gains - penalties).clip(0.001)


class FixedPortfolio(SearchPolicy):
    """The greedy order on all known problems, whatever the data and its scores are."""

    def __init__(self, scenarios, recommender, seed):
        pool = recommender.meta_model.pool
        super().__init__(compute_test_regrets(pool.scores, pool.catalogue.baseline_scores))

    def compute_gains(self, penalties, started, scores):
        return super().compute_gains(penalties, started, {})


# By name: the time budget, and the policy that replaces the product's.
METHODS = {
    "one model": (None, None),
    "1 s": (1, None),
    "10 s": (10, None),
    "1 s, random order": (1, RandomOrder),
    "1 s, fixed portfolio": (1, FixedPortfolio),
    "10 s, random order": (10, RandomOrder),
    "10 s, fixed portfolio": (10, FixedPortfolio),
}


def exclude_family(recommender, dataset_name):
    """Return `recommender` without the problems in the family of `dataset_name`."""
    pool, problems = recommender.meta_model.pool, recommender.problems
    is_own = np.array([problem.dataset_name == dataset_name for problem in problems])
    kept = np.flatnonzero(~np.isin(pool.catalogue.family, pool.catalogue.family[is_own]))
    meta_model = MetaModel(pool.take(kept), pool.cpu_seconds[kept])
    return replace(recommender, meta_model=meta_model, problems=[problems[i] for i in kept])


def run_metaloom(task, metric, method):
    """Fit and score one model, and return the fields of its result."""
    time_budget, policy_class = METHODS[method]
    recommender = exclude_family(
        load_recommender_data("builtin", metric, None, task.kind), task.name
    )
    model_class = ml.MetaloomRegressor if task.kind == "regression" else ml.MetaloomClassifier
    with ExitStack() as stack:
        stack.enter_context(
            patch.object(estimator, "load_recommender_data", lambda *_: recommender)
        )
        if policy_class:
            create_policy = partial(
                policy_class, recommender=recommender, seed=[*task.name.encode()]
            )
            stack.enter_context(patch.object(search, "SearchPolicy", create_policy))
        model = model_class(metric=metric, time_budget=time_budget).fit(task.x_train, task.y_train)
    summary = model.summary_
    result = {
        "score": score_predictions(task, metric, model.predict(task.x_test)),
        "seconds": summary.seconds,
        "estimate": max(summary.estimate.value, 0),
        "interval": [summary.estimate.low, summary.estimate.high],
        "validation": summary.validation,
        "tried": len(summary.leaderboard),
        "members": [member.name for member in model.ensemble_.members],
        "stop_reason": summary.stop_reason,
    }
    if task.kind == "classification":
        probabilities = model.predict_proba(task.x_test)
        is_correct = model.classes_[probabilities.argmax(axis=1)] == task.y_test
        result["overconfidence"] = probabilities.max(axis=1).mean() - is_correct.mean()
    return result


def iter_results(task, arguments, is_done):
    peers = get_peers(arguments.flaml_python)
    for method in arguments.methods:
        metrics = [
            name
            for name in METRIC_NAMES[task.kind]
            if name in arguments.metrics and not is_done(task.name, method, name)
        ]
        if method in METHODS:
            for metric in metrics:
                yield {"method": method, "metric": metric} | run_metaloom(task, metric, method)
        elif metrics:
            start_time = time.perf_counter()
            scores = score_peer(task, peers[method](task))
            seconds = time.perf_counter() - start_time
            for metric in metrics:
                yield {
                    "method": method,
                    "metric": metric,
                    "score": scores[metric],
                    "seconds": seconds,
                }


def format_mean(values, decimals=1):
    """Format the mean of `values` in points, with its interval over datasets."""
    bootstrap = Bootstrap(np.arange(len(values)))
    return format_estimate(100 * bootstrap.compute_means(np.asarray(values)), decimals)


def print_report(results, peer_names):
    for metric, rows in results.groupby("metric"):
        scores = rows.pivot(index="dataset", columns="method", values="score")
        best_peer = scores[scores.columns.intersection(peer_names)].mean().idxmax()
        print(f"\n{metric}; the best peer is {best_peer}")
        print_row(
            "Method", "Datasets", "Score", "Over the best peer", "Over FLAML", "Seconds", "Bias"
        )
        for method, own in rows.groupby("method", sort=False):
            own = own.set_index("dataset")
            gains = (
                format_mean((own["score"] - scores[peer]).dropna()) if peer in scores else ""
                for peer in (best_peer, "FLAML, 10 s")
            )
            bias = format_mean(own["estimate"] - own["score"]) if method in METHODS else ""
            mean_score, mean_seconds = 100 * own["score"].mean(), own["seconds"].mean()
            print_row(method, len(own), f"{mean_score:.1f}", *gains, f"{mean_seconds:.1f}", bias)
        for method in scores.columns[scores.columns.str.contains(" s, ")]:
            differences = (scores[method.partition(",")[0]] - scores[method]).dropna()
            print(f"the search gains {format_mean(differences)} over {method}")
    if len(fits := results[results["method"] == "10 s"]):
        low, high = np.array(fits["interval"].tolist()).T
        print(f"\n10 s: {(fits['seconds'] <= 12).sum()} of {len(fits)} fits end within 12 s")
        print(
            f"the intervals cover {fits['score'].between(low, high).mean():.0%} of the test scores"
        )
        print("confidence less accuracy:", format_mean(fits["overconfidence"].dropna()))


def main():
    peer_names, metrics = list(get_peers("")), ["balanced_accuracy", "accuracy", "r2"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--subset", choices=["test", "design"], default="test")
    parser.add_argument("--methods", nargs="*", default=[*peer_names, *METHODS])
    parser.add_argument("--metrics", nargs="+", choices=metrics, default=metrics)
    parser.add_argument("--every", type=int, default=1, help="use every n-th dataset")
    parser.add_argument("--first", type=int, default=0, help="the index of the first dataset")
    parser.add_argument("--flaml-python", default=sys.executable)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    arguments.results.touch()
    lines = map(json.loads, arguments.results.read_text().splitlines())
    done = {(line["dataset"], line["method"], line["metric"]) for line in lines}
    sources = list_sources(arguments.data, arguments.subset)[arguments.first :: arguments.every]
    for kind, source in sources if arguments.methods else ():
        with threadpool_limits(1), arguments.results.open("a") as file:
            for result in iter_results(
                load_task(kind, source), arguments, lambda *key: key in done
            ):
                print(json.dumps({"dataset": source.name} | result), file=file, flush=True)
    print_report(pd.read_json(arguments.results, lines=True, dtype={"dataset": str}), peer_names)


if __name__ == "__main__":
    main()
