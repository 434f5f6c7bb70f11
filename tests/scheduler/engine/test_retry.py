"""The number of attempts that each outcome allows."""

import pytest
from metaloom.common.messaging.status import JobOutcome
from metaloom.scheduler.engine.retry import MAX_ATTEMPTS, RetryPolicy


@pytest.mark.parametrize(
    ("outcome", "attempt_count"),
    [("timeout", 1), ("memout", 1), ("error", 1), ("crash", 3), ("lost", 20)],
)
def test_retry_policy_at_attempt_limit_refuses(outcome, attempt_count):
    policy = RetryPolicy()
    decisions = [policy.record_attempt("step", JobOutcome(outcome)) for _ in range(attempt_count)]
    assert decisions == [True] * (attempt_count - 1) + [False]


@pytest.mark.parametrize("outcome", [JobOutcome.DECLINED, JobOutcome.DONE])
def test_retry_policy_without_algorithm_failure_always_allows(outcome):
    policy = RetryPolicy()
    assert all(policy.record_attempt("step", outcome) for _ in range(100))


def test_retry_policy_counts_steps_and_outcomes_separately():
    policy = RetryPolicy()
    for _ in range(2):
        assert policy.record_attempt("first", JobOutcome.CRASH)
        assert policy.record_attempt("first", JobOutcome.LOST)
        assert policy.record_attempt("second", JobOutcome.CRASH)
    assert not policy.record_attempt("first", JobOutcome.CRASH)


def test_max_attempts_covers_every_outcome():
    assert set(MAX_ATTEMPTS) == set(JobOutcome)
