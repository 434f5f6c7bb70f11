"""What a simulated campaign shows to its strategy, and how it counts CPU time."""

from itertools import islice

import metaloom.api as ml
import numpy as np
import pytest
from metaloom.scheduler.learners import LEARNERS
from metaloom.scheduler.replay.simulation import CampaignSimulation, SimulationConfig
from metaloom.scheduler.strategies import STRATEGIES

from synthetic_pools import LEARNING_CONFIG, randomize_results


def create_simulation(stored_results, strategy_name, in_flight):
    config = SimulationConfig(LEARNING_CONFIG, in_flight, label_checkpoints=(), max_labels=None)
    rng = np.random.default_rng(0)
    return CampaignSimulation(stored_results, config, STRATEGIES[strategy_name], rng)


def simulate_ten_completions(stored_results, strategy_name, in_flight):
    """Return the pool after ten completed requests, and every learner's predictions from it."""
    simulation = create_simulation(stored_results, strategy_name, in_flight)
    list(islice(simulation.iterate_completions(), 11))  # each is yielded before it is applied
    pool = simulation.pool
    return pool, [
        factory(pool.catalogue, LEARNING_CONFIG, pool.catalogue).predict(pool).tolist()
        for factory in LEARNERS.values()
    ]


@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.parametrize("in_flight", [1, 4])
def test_simulation_uncompleted_results_affect_no_choice_or_prediction(
    replay_data, name, in_flight
):
    pool, predictions = simulate_ten_completions(replay_data.pool_results, name, in_flight)
    assert np.count_nonzero(pool.requested_fold_counts > pool.completed_fold_counts) == in_flight
    altered_results = randomize_results(replay_data.pool_results, pool.requested_fold_counts == 0)
    # Also overwrite the pending and unrequested folds of the requested problems.
    altered_results.scores[np.arange(5) >= pool.completed_fold_counts[:, None]] = 0.123
    altered_pool, altered_predictions = simulate_ten_completions(altered_results, name, in_flight)
    assert (altered_pool.requests, altered_predictions) == (pool.requests, predictions)


@pytest.mark.parametrize("in_flight", [1, 5])
def test_simulation_full_run_costs_campaign_cpu_seconds(replay_data, labeled_campaign, in_flight):
    simulation = create_simulation(replay_data.pool_results, "default", in_flight)
    cpu_seconds = list(simulation.iterate_completions())
    assert len(cpu_seconds) > simulation.label_count == 36  # some labels took several requests
    assert cpu_seconds[-1] == pytest.approx(ml.status(labeled_campaign).cpu_seconds)
