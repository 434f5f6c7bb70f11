"""The label model: the distribution of a row's true class, given the models' predictions. No I/O.

It is a Bayesian multinomial logistic regression. The likelihood is conditional on the predictions,
so selecting rows by their predictions does not bias it, whereas it does bias an error count.
"""

from typing import NamedTuple

import numpy as np

from ...common.types import FloatArray, IntArray
from .predictions import PoolPredictions

# With more classes, each row's least supported ones form one group, so that the cost is bounded.
MAX_CLASS_GROUPS = 12
MAX_NEWTON_ITERATIONS = 50
NEWTON_TOLERANCE = 0.02
# A Newton step changes no log odds by more than this, to limit overshooting.
MAX_LOG_ODDS_STEP = 3


class Prior(NamedTuple):
    """The mean and the standard deviation of each term's coefficients, by the name of the term."""

    terms: dict[str, tuple[float, float]]
    smoothing: float  # added to a class's support before the logarithm, as a multiple of its share


VOTE_PRIOR = Prior(
    {
        "log_share": (1, 0.15),
        "support": (1.2, 0.7),
        "log_support": (0.7, 0.7),
        "no_support": (-0.5, 0.7),
        "model": (0, 1.5),
        "class": (0, 0.5),
        "class_support": (0, 1.5),
        "rare_class_model": (0, 2),
    },
    smoothing=0.25,
)
PROBABILITY_PRIOR = Prior(
    {
        "log_share": (1.2, 0.3),
        "support": (0.6, 1),
        "log_support": (1.1, 0.5),
        "model": (0, 1.7),
        "class": (0, 0.3),
        "class_support": (0, 0.5),
        "rare_class_model": (0, 2.5),
    },
    smoothing=0.05,
)


class EncodedRows(NamedTuple):
    """The regression's input. Each row has a group per class, up to `MAX_CLASS_GROUPS`."""

    features: FloatArray  # by row, group and coefficient
    classes: IntArray  # by row and group; -1 for the group of all remaining classes
    log_sizes: FloatArray  # by group: the logarithm of its number of classes

    def compute_probabilities(self, coefficients: FloatArray) -> FloatArray:
        """Return the probability that the true class is in each group, by row and group."""
        log_odds = _flatten(self.features) @ coefficients.astype(self.features.dtype)
        # With a row per group, NumPy reduces over few groups many times faster.
        log_odds = np.ascontiguousarray((log_odds.reshape(self.classes.shape) + self.log_sizes).T)
        odds = np.exp(log_odds - log_odds.max(axis=0))
        return np.ascontiguousarray((odds / odds.sum(axis=0)).T)

    def find_groups(self, classes: IntArray) -> IntArray:
        """Return the group index of each of `classes`, which has any number of columns per row."""
        if not self.log_sizes.any():
            return classes
        is_match = classes[..., None] == self.classes[:, None]
        return np.where(is_match.any(axis=2), is_match.argmax(axis=2), len(self.log_sizes) - 1)


class LabelPosterior(NamedTuple):
    """A fitted label model, applied to the entries of the pool."""

    pool_rows: EncodedRows
    probabilities: FloatArray  # by entry and group
    covariance: FloatArray  # of the coefficients

    def compute_hit_probabilities(self, votes: IntArray) -> FloatArray:
        """Return the probability that each of `votes`, by entry and model, is the true class."""
        class_probabilities = self.probabilities / np.exp(self.pool_rows.log_sizes)
        return np.take_along_axis(class_probabilities, self.pool_rows.find_groups(votes), axis=1)

    def count_classes(self, row_counts: FloatArray, class_count: int) -> FloatArray:
        """Return the expected number of rows of each class. An entry has `row_counts` rows."""
        masses = self.probabilities * row_counts[:, None]
        totals = np.bincount(self.pool_rows.classes.ravel() + 1, masses.ravel(), class_count + 1)
        return np.asarray(totals[1:] + totals[0] / class_count)


class LabelModel:
    """The label model of `pool`, whose entries represent `row_counts` rows.

    With `positive_class`, it distinguishes only that class, as 1, from all others, as 0.
    """

    def __init__(
        self, pool: PoolPredictions, row_counts: FloatArray, positive_class: int | None = None
    ) -> None:
        self.positive_class = positive_class
        pool = pool.binarize(positive_class)
        self._prior = VOTE_PRIOR if pool.probabilities is None else PROBABILITY_PRIOR
        support_sums = row_counts @ pool.compute_support() + 1
        self.predicted_shares: FloatArray = support_sums / support_sums.sum()
        pool_rows, term_sizes = self._encode_rows(pool)
        self._pool_rows = pool_rows._replace(features=pool_rows.features.astype(np.float32))
        term_priors = [self._prior.terms[name] for name in term_sizes]
        self._prior_mean, prior_sd = np.repeat(term_priors, list(term_sizes.values()), axis=0).T
        self._prior_precision = prior_sd**-2.0

    def fit(
        self, predictions: PoolPredictions, y: IntArray, sample_weights: FloatArray
    ) -> LabelPosterior:
        """Return the Laplace approximation for rows with held-out `predictions` and classes `y`."""
        if self.positive_class is not None:
            y = (y == self.positive_class).astype(np.intp)
        rows, _ = self._encode_rows(predictions.binarize(self.positive_class))
        is_true_group = rows.find_groups(y[:, None]) == np.arange(len(rows.log_sizes))
        coefficients = self._prior_mean.astype(float)
        for _ in range(MAX_NEWTON_ITERATIONS):
            probabilities = rows.compute_probabilities(coefficients)
            factors = factor_covariances(rows.features, probabilities)
            factor = _flatten(factors * np.sqrt(sample_weights)[:, None, None])
            precision = factor.T @ factor + np.diag(self._prior_precision)
            residuals = (is_true_group - probabilities) * sample_weights[:, None]
            gradient = residuals.ravel() @ _flatten(rows.features)
            gradient -= self._prior_precision * (coefficients - self._prior_mean)
            step = np.linalg.solve(precision, gradient)
            changes = (_flatten(rows.features) @ step).reshape(probabilities.shape)
            largest_change = np.abs(changes - changes[:, :1]).max(initial=0)
            coefficients += step / max(1, largest_change / MAX_LOG_ODDS_STEP)
            if step @ gradient < NEWTON_TOLERANCE:
                break
        probabilities = self._pool_rows.compute_probabilities(coefficients)
        return LabelPosterior(self._pool_rows, probabilities, np.linalg.inv(precision))

    def _encode_rows(self, predictions: PoolPredictions) -> tuple[EncodedRows, dict[str, int]]:
        """Return the features of `predictions`, and the number of coefficients of each term."""
        class_count, model_count = predictions.class_count, predictions.votes.shape[1]
        classes, log_sizes, votes = _group_votes(predictions)
        support = votes.mean(axis=2, keepdims=True)
        shares = np.append(self.predicted_shares, 1 / class_count)[classes][..., None]
        deviations = (votes - support) / np.sqrt(model_count)
        terms = {
            "log_share": np.log(shares),
            "support": support - shares,
            "log_support": np.log(support / shares + self._prior.smoothing),
            "no_support": support == 0,
            "model": deviations,
        }
        if class_count > 2:
            rarities = (np.log(self.predicted_shares.max() / shares) / 2).clip(0, 1)
            terms["rare_class_model"] = deviations * rarities
        if class_count <= MAX_CLASS_GROUPS:
            terms["class"] = classes[..., None] == np.arange(class_count)
            if class_count > 2:
                terms["class_support"] = terms["class"] * support
        terms = {name: values for name, values in terms.items() if name in self._prior.terms}
        features = np.concatenate(list(terms.values()), axis=2)
        term_sizes = {name: values.shape[2] for name, values in terms.items()}
        return EncodedRows(features, classes, log_sizes), term_sizes


def count_cells_per_row(model_count: int, class_count: int) -> int:
    """Return an upper bound of the size of one row's features and support."""
    group_count = min(class_count, MAX_CLASS_GROUPS)
    return group_count * (2 * model_count + 2 * group_count + 4) + class_count


def factor_covariances(values: np.ndarray, probabilities: FloatArray) -> FloatArray:
    """Return, for each row, a matrix R such that RᵀR is the covariance of the columns of `values`.

    `values` is by row, group and column, and `probabilities` is by row and group. The factors of
    two arrays also give their cross-covariance. With two groups, R has one row.
    """
    probabilities = probabilities.astype(values.dtype)
    if values.shape[1] == 2:
        scales = np.sqrt(probabilities[:, 0] * probabilities[:, 1])
        factors = values[:, 1:] - values[:, :1]
        return np.asarray(np.multiply(factors, scales[:, None, None], out=factors))
    factors = values - probabilities[:, None] @ values
    return np.asarray(np.multiply(factors, np.sqrt(probabilities)[..., None], out=factors))


def _flatten(values: FloatArray) -> FloatArray:
    return values.reshape(-1, values.shape[2])


def _group_votes(predictions: PoolPredictions) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return the `classes` and `log_sizes` of `EncodedRows`, and each model's vote for a class.

    The votes are by row, group and model. They are probabilities if `predictions` has them.
    """
    row_count, class_count = len(predictions.votes), predictions.class_count
    if class_count <= MAX_CLASS_GROUPS:
        classes = np.tile(np.arange(class_count), (row_count, 1))
    else:
        ranked_classes = np.argsort(-predictions.compute_support(), axis=1, kind="stable")
        classes = ranked_classes[:, :MAX_CLASS_GROUPS].copy()
    if predictions.probabilities is None:
        votes = (predictions.votes[:, None] == classes[..., None]).astype(float)
    else:
        votes = predictions.probabilities[np.arange(row_count)[:, None], :, classes].astype(float)
    sizes = np.ones(classes.shape[1])
    if class_count > MAX_CLASS_GROUPS:
        classes[:, -1], sizes[-1] = -1, class_count - MAX_CLASS_GROUPS + 1
        votes[:, -1] = (1 - votes[:, :-1].sum(axis=1)).clip(0) / sizes[-1]
    return classes, np.log(sizes), votes
