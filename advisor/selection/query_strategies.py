"""Query strategies, which score the unlabeled rows and the models.

To add one, write a function from `QueryState` to `QueryScores` and register it in `METHODS`.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import softmax, xlogy

from ...common.errors import InputError
from ...common.types import FloatArray
from ...common.validation import validate_choice
from .hedge import BETA, compute_correlated_certainty, compute_hedge_weights, compute_med_weights
from .metrics import ACCURACY
from .query_state import QueryState
from .stopping import DEFAULT_MARGIN, MIN_STOP_PROBABILITY, count_missing_labels

DEFAULT_MED_MARGIN = 0.5
# The parameter ε of MODEL SELECTOR: the assumed error rate of the best model.
SELECTOR_ERROR_RATE = 0.46
# Margin sampling divides each class's probability by its mean probability to this power.
QUERY_EXPONENTS = {"accuracy": 0, "balanced_accuracy": 0.7, "macro_f1": 0.3, "f1": 0.3}


class QueryScores(NamedTuple):
    """The output of a query strategy."""

    priorities: FloatArray  # by pool entry; the highest is queried first, ties in random order
    model_scores: FloatArray  # by model; the highest is selected
    ensemble_weights: FloatArray  # by model


QueryStrategy = Callable[[QueryState], QueryScores]


def score_default(state: QueryState) -> QueryScores:
    """Prioritize by label value for pretrained models, and by margin sampling for retrained ones.

    In both cases the models are scored by the posterior, which row selection does not bias.
    """
    weights = compute_ensemble_weights(state)
    if state.is_retrained:
        return QueryScores(_compute_uncertainties(state, weights), state.posterior.scores, weights)
    return QueryScores(_compute_label_values(state), state.posterior.scores, weights)


def compute_ensemble_weights(state: QueryState) -> FloatArray:
    """Return the models' weights in the default ensemble, from their held-out errors."""
    return np.asarray(softmax(np.log(BETA) * state.sample_weights @ (1 - state.correctness) / 2))


def _compute_label_values(state: QueryState) -> FloatArray:
    """Return the value of each entry's label, favoring the classes that delay stopping."""
    posterior, labels = state.posterior, state.label_posterior
    # Each criterion needed fewer labels than the other in the metrics that it is used for.
    if state.metric == ACCURACY:
        values = posterior.compute_information_gain()
    else:
        values = posterior.compute_score_separation()
    is_lacking = np.append(count_missing_labels(state) > 0, False)
    if is_lacking.any():
        confidence = posterior.compute_probability_within(DEFAULT_MARGIN).max()
        if confidence >= MIN_STOP_PROBABILITY:
            lacking_probabilities = labels.probabilities * is_lacking[labels.pool_rows.classes]
            return np.asarray(
                (values + 1e-3 * values.max() + 1e-30) * lacking_probabilities.sum(axis=1)
            )
    return values


def _compute_uncertainties(state: QueryState, model_weights: FloatArray) -> FloatArray:
    """Return minus the margin between the weighted ensemble's two preferred classes.

    Outside accuracy, the boundary moves away from the rare classes, toward the decision rule's.
    """
    probabilities = state.pool.binarize(state.metric.positive_class).probabilities
    assert probabilities is not None
    ensemble_probabilities = np.einsum("rsc,s->rc", probabilities, model_weights)
    if exponent := QUERY_EXPONENTS[state.metric.kind]:
        ensemble_probabilities /= (ensemble_probabilities.mean(axis=0) + 1e-3) ** exponent
        ensemble_probabilities /= ensemble_probabilities.sum(axis=1, keepdims=True)
    second_highest, highest = np.sort(ensemble_probabilities, axis=1)[:, -2:].T
    return np.asarray(second_highest - highest)


def _create_scores(state: QueryState, priorities: FloatArray, weights: FloatArray) -> QueryScores:
    """Select the model by `weights`, which count errors, or else by the metric on the labels."""
    model_scores = weights if state.metric == ACCURACY else state.score_labeled_rows()
    return QueryScores(priorities, model_scores, weights)


def score_random(state: QueryState) -> QueryScores:
    """Give all rows the same priority, so that they are queried in random order."""
    weights = compute_hedge_weights(state.correctness)
    return _create_scores(state, np.zeros(len(state.row_counts)), weights)


def score_vote(state: QueryState) -> QueryScores:
    """Prioritize the rows with the smallest unweighted majority."""
    weights = compute_hedge_weights(state.correctness)
    majority_sizes = state.pool.sum_votes(np.ones(len(weights))).max(axis=1)
    return _create_scores(state, -majority_sizes, weights)


def score_hedge(state: QueryState) -> QueryScores:
    """Prioritize the rows with the smallest majority under Hedge weights."""
    weights = compute_hedge_weights(state.correctness)
    return _create_scores(state, -state.pool.sum_votes(weights).max(axis=1), weights)


def score_hedge_correlated(state: QueryState) -> QueryScores:
    """Prioritize the rows with the lowest correlated certainty under Hedge weights."""
    return _score_correlated(state, compute_hedge_weights(state.correctness))


def score_med_correlated(state: QueryState, margin: float = DEFAULT_MED_MARGIN) -> QueryScores:
    """Prioritize the rows with the lowest correlated certainty under MED weights."""
    return _score_correlated(state, compute_med_weights(state.correctness, margin))


def _score_correlated(state: QueryState, weights: FloatArray) -> QueryScores:
    certainty = compute_correlated_certainty(state.pool, state.row_counts, weights)
    return _create_scores(state, -certainty, weights)


def score_model_selector(state: QueryState) -> QueryScores:
    """Prioritize by MODEL SELECTOR (Okanovic et al.).

    It minimizes the entropy of the distribution of the best model after the query, averaged over
    the classes. Rows on which all models agree come last.
    """
    odds = (1 - SELECTOR_ERROR_RATE) / SELECTOR_ERROR_RATE
    model_probabilities = softmax(np.log(odds) * state.correctness.sum(axis=0))
    entropy_terms = xlogy(model_probabilities, model_probabilities)
    class_mass = state.pool.sum_votes(model_probabilities)
    normalizers = 1 + (odds - 1) * class_mass
    updated_terms = (
        entropy_terms.sum()
        + (odds - 1) * state.pool.sum_votes(entropy_terms)
        + xlogy(odds, odds) * class_mass
    )
    entropy = (np.log(normalizers) - updated_terms / normalizers).sum(axis=1)
    is_unanimous = np.ptp(state.pool.votes, axis=1) == 0
    priorities = np.where(is_unanimous, -1e9, -entropy)
    return _create_scores(state, priorities, model_probabilities)


# The keys are the public values of `method` and `--method`.
METHODS: dict[str, QueryStrategy] = {
    "default": score_default,
    "random": score_random,
    "vote": score_vote,
    "hedge": score_hedge,
    "hedge-corr": score_hedge_correlated,
    "med-corr": score_med_correlated,
    "selector": score_model_selector,
}


def list_methods(*, pretrained: bool) -> list[str]:
    """Return the keys of `METHODS` that apply to pretrained, or to retrained, models."""
    return [method for method in METHODS if pretrained or method != "selector"]


def get_query_strategy(
    method: str, *, pretrained: bool, med_margin: float = DEFAULT_MED_MARGIN
) -> QueryStrategy:
    """Return the strategy named `method`.

    Raise `InputError` if it is unknown or inapplicable, or if `med_margin` is not from 0 to 1.
    """
    if not 0 <= med_margin <= 1:  # a weighted vote has a margin of at most 1
        raise InputError(f"med_margin must be from 0 to 1; got {med_margin!r}")
    validate_choice("method", method, METHODS)
    if method not in list_methods(pretrained=pretrained):
        raise InputError(f"method {method!r} requires pretrained models; pass --predictions")
    if method == "med-corr":
        return partial(score_med_correlated, margin=med_margin)
    return METHODS[method]
