"""Evaluate every strategy and baseline, for each seed and leave-family-out split."""

import logging
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from ...common.regret import find_best_algorithm
from ...common.types import FloatArray, IntArray
from ..learners import LearnerFactory
from ..learners.shortlist import predict_shortlists, select_shortlist
from ..learners.stopping import ConvergenceState, ConvergenceTest, is_convergence_test_due
from ..metadata.baselines import compute_test_regrets, find_single_best, get_training_datasets
from ..metadata.pool import Pool
from ..strategies.base import StrategyFactory
from .simulation import CampaignSimulation, SimulationConfig
from .splits import ReplayData
from .stored_results import StoredResults

logger = logging.getLogger(__name__)

# The quantities along the first axis of every array of measurements.
QUANTITY_COUNT = 4
REGRET, ACCURACY, LABEL_COUNT, CPU_SECONDS = range(QUANTITY_COUNT)


@dataclass(frozen=True)
class Experiment:
    """What to evaluate. Each seed is one repeat; `stop_rule` also evaluates the stopping rule."""

    simulation_config: SimulationConfig
    strategies: Mapping[str, StrategyFactory]
    learner_factory: LearnerFactory
    seeds: range
    stop_rule: bool
    shortlist_size: int = 1  # regret is that of the best of this many recommended algorithms


@dataclass
class ExperimentResults:
    """The measurements of an experiment on each test dataset.

    Attributes
    ----------
    curves : dict of str to ndarray, shape (quantity, repeat, checkpoint, test dataset)
        The learning curve of each strategy.
    stops : dict of str to ndarray, shape (quantity, repeat, test dataset)
        Each strategy's measurements where the stopping rule ends it. Empty without `stop_rule`.
    baselines : dict of str to ndarray, shape (quantity, test dataset)
        The measurements of each baseline.
    families : ndarray of int, shape (test dataset,)
        The family id of each test dataset.
    """

    curves: dict[str, FloatArray]
    stops: dict[str, FloatArray]
    baselines: dict[str, FloatArray]
    families: IntArray


def run_experiment(
    data: ReplayData,
    experiment: Experiment,
    process_count: int,
    report_progress: Callable[[int, int], None] = lambda done_count, total_count: None,
) -> ExperimentResults:
    """Evaluate the splits of `data` in up to `process_count` processes, and join the results.

    `report_progress` receives the number of finished splits and their total.
    """
    start_time = time.perf_counter()
    process_count = min(process_count, len(data.splits))
    logger.info(
        "replaying strategies %s: %d splits, %d repeats, %d processes",
        list(experiment.strategies),
        len(data.splits),
        len(experiment.seeds),
        process_count,
    )
    with threadpool_limits(1):  # on small matrices, BLAS threads only contend with each other
        completed_splits = Parallel(process_count, max_nbytes=None, return_as="generator")(
            delayed(_evaluate_split)(
                data.pool_results.take(split.train_mask),
                data.test_results.take(split.test_indices),
                experiment,
                split_index,
            )
            for split_index, split in enumerate(data.splits)
        )
        split_results = []
        for results in completed_splits:
            split_results.append(results)
            report_progress(len(split_results), len(data.splits))
    logger.debug("replay finished in %.1f s", time.perf_counter() - start_time)
    order = np.argsort(np.concatenate([split.test_indices for split in data.splits]))
    return ExperimentResults(
        curves=_concatenate_splits([results.curves for results in split_results], order),
        stops=_concatenate_splits([results.stops for results in split_results], order),
        baselines=_concatenate_splits([results.baselines for results in split_results], order),
        families=data.test_results.catalogue.family,
    )


def _concatenate_splits(
    split_measurements: list[dict[str, FloatArray]], dataset_order: IntArray
) -> dict[str, FloatArray]:
    """Join the arrays of each name along the test dataset axis, and reorder that axis."""
    joined_measurements = {}
    for name in split_measurements[0]:
        arrays = [measurements[name] for measurements in split_measurements]
        joined_measurements[name] = np.concatenate(arrays, axis=-1)[..., dataset_order]
    return joined_measurements


def _evaluate_split(
    train_results: StoredResults,
    test_results: StoredResults,
    experiment: Experiment,
    split_index: int,
) -> ExperimentResults:
    evaluator = ReplayEvaluator(train_results, test_results, experiment)
    seeds = experiment.seeds
    curves, stops = {}, {}
    for name, factory in experiment.strategies.items():
        curves[name] = _run_repeats(evaluator.evaluate_curve, factory, seeds, split_index)
        if experiment.stop_rule:
            stops[name] = _run_repeats(evaluator.evaluate_stop_rule, factory, seeds, split_index)
    return ExperimentResults(
        curves, stops, evaluator.evaluate_baselines(), test_results.catalogue.family
    )


def _run_repeats(
    evaluate_strategy: Callable[[StrategyFactory, np.random.Generator], FloatArray],
    strategy_factory: StrategyFactory,
    seeds: range,
    split_index: int,
) -> FloatArray:
    """Call `evaluate_strategy` for each seed, and stack the measurements along axis 1."""
    measurements: list[FloatArray] = []
    for seed in seeds:
        rng = np.random.default_rng([seed, split_index])
        initial_state = rng.bit_generator.state
        measurements.append(evaluate_strategy(strategy_factory, rng))
        if rng.bit_generator.state == initial_state:  # deterministic: all seeds give this result
            measurements *= len(seeds)
            break
    return np.stack(measurements, axis=1)


class ReplayEvaluator:
    """Scores recommendations on the test datasets of one split.

    No other object has the test scores: strategies and learners get those of `train_results` only.
    """

    def __init__(
        self, train_results: StoredResults, test_results: StoredResults, experiment: Experiment
    ) -> None:
        self._train_results = train_results
        self._simulation_config = experiment.simulation_config
        self._config = config = experiment.simulation_config.learning_config
        self._shortlist_size = experiment.shortlist_size
        self._learner = experiment.learner_factory(
            train_results.catalogue, config, test_results.catalogue
        )
        self._test_regrets = compute_test_regrets(
            test_results.final_scores, test_results.catalogue.baseline_scores
        )
        self._test_indices = np.arange(len(self._test_regrets))
        # Whether each outcome is a correct prediction for each test dataset. Without a tie margin,
        # every algorithm with the best score is correct. With one, a tie is an outcome of its own.
        if config.tie_margin is None:
            self._is_correct = self._test_regrets < 1e-12
        else:
            true_outcomes = self._find_outcomes(test_results.final_scores)
            self._is_correct = true_outcomes[:, None] == np.arange(config.algorithm_count + 1)
        self._full_pool_recommendations = self._recommend(train_results.create_full_pool(config))

    def evaluate_curve(
        self, strategy_factory: StrategyFactory, rng: np.random.Generator
    ) -> FloatArray:
        """Simulate a campaign. Return measurements by quantity, checkpoint and test dataset."""
        config = self._simulation_config
        simulation = CampaignSimulation(self._train_results, config, strategy_factory, rng)
        curve = np.empty((QUANTITY_COUNT, config.checkpoint_count, len(self._test_indices)))
        for index, pool in simulation.iterate_checkpoints():
            is_full_pool = pool is not simulation.pool
            curve[:, index] = self._score_recommendations(
                *(self._full_pool_recommendations if is_full_pool else self._recommend(pool)),
                simulation.label_count,
                simulation.cpu_seconds,
            )
        return curve

    def evaluate_stop_rule(
        self, strategy_factory: StrategyFactory, rng: np.random.Generator
    ) -> FloatArray:
        """Simulate a campaign until it converges. Return measurements by quantity and dataset."""
        simulation = CampaignSimulation(
            self._train_results, self._simulation_config, strategy_factory, rng
        )
        pool = simulation.pool
        describe_seconds = simulation.cpu_seconds
        convergence_test = ConvergenceTest(pool.catalogue, self._config, ~pool.is_excluded)
        state = ConvergenceState()
        for _ in simulation.iterate_completions():
            labeling_seconds = simulation.cpu_seconds - describe_seconds
            if is_convergence_test_due(pool, labeling_seconds, state):
                state = convergence_test.check_convergence(pool, labeling_seconds, state)
                if state.is_converged:
                    break
        return self._score_recommendations(
            *self._recommend(pool), simulation.label_count, simulation.cpu_seconds
        )

    def evaluate_baselines(self) -> dict[str, FloatArray]:
        """Return the measurements of each baseline, by quantity and test dataset."""
        train_results, config = self._train_results, self._config
        full_pool = train_results.create_full_pool(config)
        single_best = find_single_best(full_pool)
        train_outcomes = self._find_outcomes(full_pool.scores[get_training_datasets(full_pool)])
        majority_outcome = int(np.bincount(train_outcomes).argmax())
        is_tie = majority_outcome == config.algorithm_count
        majority_algorithm = single_best if is_tie else majority_outcome

        def select_fixed_shortlist(first: int) -> IntArray:
            """Return one shortlist for all datasets, built greedily on the training datasets."""
            datasets = get_training_datasets(full_pool)
            baseline_scores = full_pool.catalogue.baseline_scores[datasets]
            roots = np.sqrt(compute_test_regrets(full_pool.scores[datasets], baseline_scores))
            return np.array([select_shortlist(first, np.zeros(1), roots, self._shortlist_size)])

        is_original = ~train_results.catalogue.is_datasetoid
        dataset_count = int(is_original.sum())
        dataset_seconds = train_results.take(is_original).cpu_seconds
        dataset_pool = train_results.create_full_pool(config, is_original)
        return {
            "single_best": self._score_recommendations(
                select_fixed_shortlist(single_best), single_best, dataset_count, dataset_seconds
            ),
            "majority": self._score_recommendations(
                select_fixed_shortlist(majority_algorithm),
                majority_outcome,
                dataset_count,
                dataset_seconds,
            ),
            "datasets_only": self._score_recommendations(
                *self._recommend(dataset_pool), dataset_count, dataset_seconds
            ),
            "all": self._score_recommendations(
                *self._full_pool_recommendations, len(is_original), train_results.cpu_seconds
            ),
        }

    def _find_outcomes(self, scores: FloatArray) -> IntArray:
        """Return each row's best algorithm, or the algorithm count for a tie."""
        tie_margin = self._config.tie_margin
        return np.array([find_best_algorithm(row, tie_margin) for row in scores.tolist()])

    def _recommend(self, pool: Pool) -> tuple[IntArray, IntArray]:
        """Return each test dataset's shortlist and predicted outcome, learned from `pool`."""
        predicted_regrets = self._learner.predict(pool)
        shortlists = predict_shortlists(pool, predicted_regrets, self._shortlist_size)
        return shortlists, self._find_outcomes(-predicted_regrets)

    def _score_recommendations(
        self, shortlists: IntArray, outcomes: IntArray | int, label_count: int, cpu_seconds: float
    ) -> FloatArray:
        """Measure the regret of `shortlists` and the accuracy of `outcomes`, per test dataset."""
        measurements = np.empty((QUANTITY_COUNT, len(self._test_indices)))
        if label_count:
            regrets = self._test_regrets[self._test_indices[:, None], shortlists]
            measurements[REGRET] = regrets.min(axis=1)
            measurements[ACCURACY] = self._is_correct[self._test_indices, outcomes]
        else:  # no training data: use the expected value of a uniform random choice
            measurements[REGRET] = _compute_random_regrets(self._test_regrets, shortlists.shape[1])
            measurements[ACCURACY] = self._is_correct.mean(axis=1)
        measurements[LABEL_COUNT] = label_count
        measurements[CPU_SECONDS] = cpu_seconds
        return measurements


def _compute_random_regrets(regrets: FloatArray, size: int) -> FloatArray:
    """Return, for each row of `regrets`, the expected minimum of `size` random distinct entries."""
    count = regrets.shape[1]
    probabilities = [
        math.comb(count - 1 - rank, size - 1) / math.comb(count, size) for rank in range(count)
    ]
    return np.asarray(np.sort(regrets, axis=1) @ probabilities)
