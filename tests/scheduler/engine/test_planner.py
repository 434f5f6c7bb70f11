"""The order, number and shape of the planner's requests."""

import metaloom.api as ml
import numpy as np
import pytest
from metaloom.common.config.settings import Budget
from metaloom.common.messaging.status import RunStatus
from metaloom.scheduler.engine.planner import MAX_UNSPLIT_SECONDS
from metaloom.scheduler.metadata.aggregation import PooledScore

CAPACITY = 3


def plan_all_requests(planner):
    return list(iter(lambda: planner.plan_next_request(CAPACITY), None))


def create_scores(cpu_seconds=1.0):
    return {
        0: PooledScore(RunStatus.OK, 5, cpu_seconds, scores={"balanced_accuracy": 0.75}),
        1: PooledScore(RunStatus.ERROR, 0, cpu_seconds),
    }


class TwoFoldsAtATime:
    def __init__(self, pool):
        self.pool = pool

    def choose(self, rng):
        problem = self.pool.available.argmax()
        return ml.Choice(problem, self.pool.completed_fold_counts[problem] + 2)


def test_planner_without_budget_requests_each_problem_once(create_planner, writer):
    requests = plan_all_requests(create_planner())
    assert sorted(request[:2] for request in requests) == [(problem, 5) for problem in range(6)]
    assert [choice[:2] for choice in writer.get_choices()] == [request[:2] for request in requests]


def test_planner_with_holdout_requests_it_first_and_excludes_its_family(create_planner, writer):
    requests = plan_all_requests(create_planner(holdout=[2], drop_losers=True))
    assert requests[0].problem == 2
    assert sorted(request.problem for request in requests) == [0, 1, 2, 4, 5]
    assert [request.use_racing for request in requests] == [False] + [True] * 4
    assert [choice.strategy for choice in writer.get_choices()] == ["holdout"] + ["random"] * 4


def test_planner_after_resume_continues_the_same_sequence(create_planner, writer):
    expected = [request.problem for request in plan_all_requests(create_planner())]
    writer._connection.rollback()
    assert len(plan_all_requests(create_planner(max_labels=2))) == 2
    resumed = create_planner()
    requests = resumed.list_unfinished_requests(CAPACITY) + plan_all_requests(resumed)
    assert [request.problem for request in requests] == expected


def test_planner_at_max_labels_only_extends_partial_labels(create_planner):
    planner = create_planner(TwoFoldsAtATime, whole_labels=False, max_labels=1)
    requests = []
    while request := planner.plan_next_request(CAPACITY):
        assert planner.plan_next_request(CAPACITY) is None
        planner.add_label(request.problem, create_scores())
        requests.append(request[:2])
    assert requests == [(0, 2), (0, 4), (0, 5)]


def test_planner_splits_last_labels_by_fold(create_planner):
    requests = plan_all_requests(create_planner())
    assert [request.split_by_fold for request in requests] == [False] * 4 + [True] * 2


@pytest.mark.parametrize(("cpu_seconds", "expected"), [(0.1, False), (MAX_UNSPLIT_SECONDS, True)])
def test_planner_splits_expensive_labels_by_fold(create_planner, cpu_seconds, expected):
    planner = create_planner()
    planner.add_label(planner.plan_next_request(CAPACITY).problem, create_scores(cpu_seconds))
    assert planner.plan_next_request(CAPACITY).split_by_fold == expected


def test_add_label_encodes_failure_as_negative_infinity(create_planner):
    planner = create_planner()
    problem = planner.plan_next_request(CAPACITY).problem
    planner.add_label(problem, create_scores())
    assert planner.pool.scores[problem].tolist() == [0.75, -np.inf]


def test_set_budget_with_higher_limit_makes_problems_available_again(create_planner):
    planner = create_planner(holdout=[2], max_labels=2)
    assert len(plan_all_requests(planner)) == 2
    planner.set_budget(Budget(max_labels=3))
    assert len(plan_all_requests(planner)) == 1
    planner.set_budget(Budget())
    assert len(plan_all_requests(planner)) == 2  # the holdout's datasetoid stays excluded


def test_planner_near_cpu_budget_requests_one_fold_and_waits_for_it(create_planner):
    planner = create_planner(TwoFoldsAtATime, whole_labels=False, cpu_seconds=10)
    assert planner.plan_next_request(CAPACITY, spent_seconds=0).fold_count == 2
    planner.add_label(0, create_scores(cpu_seconds=3))
    assert planner.plan_next_request(CAPACITY, spent_seconds=8).fold_count == 3
    assert planner.plan_next_request(CAPACITY, spent_seconds=8) is None
