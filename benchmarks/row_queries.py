"""Run a query strategy of `select` on a labeled table, retraining the algorithms in this process.

The committee and the strategies are the product's. `select --simulate` sends each fit to a worker,
which costs more than the fit when fast algorithms are retrained after every row.
"""

import json
import tomllib
import warnings
from pkgutil import resolve_name
from typing import NamedTuple

import metaloom.api as ml
import numpy as np
import pandas as pd
import sklearn
from metaloom.advisor.selection.committees import RetrainedCommittee, TrainingResult
from metaloom.worker.evaluation.prediction import predict_probabilities
from scipy.stats import t as student_t
from sklearn.preprocessing import scale

INITIAL_LABEL_COUNT, FINAL_LABEL_COUNT = 20, 320


class Problem(NamedTuple):
    """Standardized attributes, class indices, and the estimators by name."""

    x: np.ndarray
    y: np.ndarray
    estimators: dict

    @classmethod
    def from_files(cls, data_path, portfolio_path):
        attributes, target = ml.load(data_path)
        algorithms = tomllib.loads(portfolio_path.read_text())["algorithms"]
        estimators = {
            name: resolve_name(algorithm["estimator"])(**algorithm.get("parameters", {}))
            for name, algorithm in algorithms.items()
        }
        for index, estimator in enumerate(estimators.values()):
            if "random_state" in estimator.get_params():
                estimator.set_params(random_state=index)
        x = scale(pd.get_dummies(attributes).to_numpy(float)).astype(np.float32)
        return cls(x, pd.factorize(target, sort=True)[0], estimators)

    def fit_and_predict(self, train_rows, query_rows):
        """Return the class probabilities by query row, algorithm and class."""
        x_train, y_train, x_query = self.x[train_rows], self.y[train_rows], self.x[query_rows]
        classes = np.unique(y_train)
        probabilities = np.zeros((len(query_rows), len(self.estimators), self.y.max() + 1))
        if len(classes) == 1:
            probabilities[..., classes] = 1
            return probabilities
        with (
            warnings.catch_warnings(action="ignore"),  # few rows leave some attributes constant
            sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
        ):
            for index, estimator in enumerate(self.estimators.values()):
                estimator.fit(x_train, y_train)
                probabilities[:, index, classes] = predict_probabilities(estimator, x_query)
        return probabilities


class QueryStep(NamedTuple):
    """The state after one retraining."""

    labeled_rows: np.ndarray
    state: object  # the `QueryState` that the strategy received
    scores: object  # the `QueryScores` that it returned
    next_votes: np.ndarray  # the predicted class, by row queried next and algorithm


def iterate_queries(problem, pool_rows, strategy, batch_size):
    """Yield a `QueryStep` per batch. `pool_rows` are in random order, and the first are labeled."""
    committee = RetrainedCommittee(pool_rows)
    labels, new_rows = {}, pool_rows[:INITIAL_LABEL_COUNT].tolist()
    while new_rows:
        labels |= {row: int(problem.y[row]) for row in new_rows}
        request = committee.create_training_request(labels)
        probabilities = problem.fit_and_predict(request.train_rows, request.query_rows)
        committee.record_training(labels, request, TrainingResult(probabilities, {}))
        snapshot = committee.create_snapshot(labels)
        scores = strategy(snapshot.state)
        new_rows = snapshot.select_rows(scores.priorities, batch_size)
        next_votes = snapshot.state.pool.votes[np.isin(request.query_rows, new_rows)]
        yield QueryStep(request.train_rows, snapshot.state, scores, next_votes)


def measure_accuracies(problem, step, test_rows):
    """Return the test accuracies at `step`, in percent. Algorithms tied for first are averaged."""
    probabilities, y = problem.fit_and_predict(step.labeled_rows, test_rows), problem.y[test_rows]
    accuracies = 100 * (probabilities.argmax(axis=2) == y[:, None]).mean(axis=0)
    is_selected = np.isclose(step.scores.model_scores, step.scores.model_scores.max(), rtol=1e-9)
    weighted_probabilities = np.einsum("rsc,s->rc", probabilities, step.scores.ensemble_weights)
    return {
        "selected": accuracies[is_selected].mean(),
        "first_algorithm": accuracies[0],
        "is_first_selected": is_selected[0] / is_selected.sum(),
        "weighted_ensemble": 100 * np.mean(weighted_probabilities.argmax(axis=1) == y),
        "equal_ensemble": 100 * np.mean(probabilities.sum(axis=1).argmax(axis=1) == y),
    }


def load_or_measure(cache_directory, key, measure, *args):
    """Return `measure(*args)`, a dict. With a `cache_directory`, reuse the result under `key`."""
    if cache_directory is None:
        return measure(*args)
    path = cache_directory / f"{key}.json"
    if not path.exists():
        cache_directory.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure(*args)))
    return json.loads(path.read_text())


def format_mean(values, decimals=1):
    """Format the mean of independent repeats as "mean [low, high]", with a 90% t interval."""
    mean, count = np.mean(values), len(values)
    half_width = student_t.ppf(0.95, count - 1) * np.std(values, ddof=1) / np.sqrt(count)
    return (
        f"{mean:.{decimals}f} [{mean - half_width:.{decimals}f}, {mean + half_width:.{decimals}f}]"
    )
