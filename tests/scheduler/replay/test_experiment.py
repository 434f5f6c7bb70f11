"""Baselines, the stopping rule, and the isolation of test families from strategies and learners."""

from dataclasses import replace

import metaloom.api as ml
import numpy as np
import pytest
from metaloom.scheduler.learners import LEARNERS
from metaloom.scheduler.replay.experiment import Experiment, run_experiment
from metaloom.scheduler.replay.simulation import SimulationConfig
from metaloom.scheduler.strategies import STRATEGIES

from synthetic_campaigns import create_synthetic_campaign
from synthetic_pools import LEARNING_CONFIG, randomize_results


def record_learner_calls(replay_data, learner_name):
    """Run an experiment, and return the requests and the predictions at each `predict` call."""
    calls = []

    class RecordingLearner:
        def __init__(self, *arguments):
            self.learner = LEARNERS[learner_name](*arguments)

        def predict(self, pool):
            regrets = self.learner.predict(pool)
            calls.append((list(pool.requests), regrets.tolist()))
            return regrets

    config = SimulationConfig(LEARNING_CONFIG, in_flight=2, label_checkpoints=(5,), max_labels=None)
    experiment = Experiment(config, STRATEGIES, RecordingLearner, range(2), stop_rule=False)
    run_experiment(replay_data, experiment, process_count=1)
    return calls


@pytest.mark.parametrize("learner_name", LEARNERS)
def test_run_experiment_test_family_affects_no_choice_or_prediction(replay_data, learner_name):
    split = replay_data.splits[0]
    data = replace(replay_data, splits=[split])
    test_family = data.test_results.catalogue.family[split.test_indices].item()
    is_test_family = data.pool_results.catalogue.family == test_family

    def randomize_data(pool_mask):
        return replace(
            data,
            pool_results=randomize_results(data.pool_results, pool_mask, include_features=True),
            test_results=randomize_results(data.test_results, np.full(12, True)),
        )

    expected = record_learner_calls(data, learner_name)
    assert record_learner_calls(randomize_data(is_test_family), learner_name) == expected
    assert record_learner_calls(randomize_data(~is_test_family), learner_name) != expected


def test_single_best_baseline_matches_leave_one_out_reference(labeled_campaign):
    scores = ml.table("scores", labeled_campaign).query("not is_datasetoid")
    table = scores.pivot(index="dataset", columns="algorithm", values="balanced_accuracy")
    regrets = table.rsub(table.max(axis=1), axis=0)
    expected = np.mean(
        [regrets.loc[name, regrets.drop(name).mean().idxmin()] for name in table.index]
    )
    replay = ml.replay(labeled_campaign, strategy=[], workers=1)
    assert replay.baselines["single_best"].regret == pytest.approx(expected)


def test_replay_worker_count_does_not_change_result(labeled_campaign):
    serial_replay = ml.replay(labeled_campaign, strategy="random", repeats=2, workers=1)
    parallel_replay = ml.replay(labeled_campaign, strategy="random", repeats=2, workers=2)
    assert serial_replay == parallel_replay


def test_stop_rule_large_pool_stops_early_with_low_regret(campaign):
    create_synthetic_campaign(campaign, family_count=60, datasetoid_count=4)
    replay = ml.replay(campaign, strategy="default", stop_rule=True, family_folds=3, workers=1)
    stop_point, full_pool_point = replay.stops["default"], replay.baselines["all"]
    assert stop_point.cpu_seconds < full_pool_point.cpu_seconds / 2
    assert stop_point.regret < full_pool_point.regret + 0.003
