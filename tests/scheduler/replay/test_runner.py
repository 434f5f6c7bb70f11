"""A replay from end to end."""

import json

import metaloom.api as ml
import pytest
from metaloom.cli.main import main
from metaloom.scheduler.strategies import STRATEGIES

from synthetic_campaigns import create_synthetic_campaign


def test_replay_command_default_strategies_prints_consistent_curves(labeled_campaign, capsys):
    arguments = ["replay", "--campaign", str(labeled_campaign), "--repeats", "3", "--workers", "1"]
    assert main([*arguments, "--json"]) == 0
    replay = json.loads(capsys.readouterr().out)
    baselines = replay["baselines"]
    assert set(replay["curves"]) == set(STRATEGIES)
    assert baselines["all"]["regret"] < baselines["single_best"]["regret"] / 2
    for points in replay["curves"].values():
        assert points[-1] == pytest.approx(baselines["all"])
        assert points[0]["cpu_seconds"] == pytest.approx(points[-1]["cpu_seconds"] / 1000)
        assert all(point["low"] <= point["regret"] <= point["high"] for point in points)
    assert max(point["sd"] for point in replay["curves"]["random"]) > 0
    assert main([*arguments, "--stop-rule"]) == 0
    assert "times less CPU" in capsys.readouterr().out


def test_replay_test_campaign_with_other_algorithms_raises(labeled_campaign, campaign):
    with pytest.raises(ml.InputError, match=r"same algorithms .* differ at algorithm 1, 'a'"):
        ml.replay(labeled_campaign, test=create_synthetic_campaign(campaign, algorithm_names="xyz"))


def test_replay_strategy_repeating_a_problem_raises(labeled_campaign):
    class AlwaysFirst:
        def __init__(self, pool):
            pass

        def choose(self, rng):
            return 0

    with pytest.raises(ml.InputError, match="problem 0, which is not available"):
        ml.replay(labeled_campaign, strategy=AlwaysFirst, workers=1)
