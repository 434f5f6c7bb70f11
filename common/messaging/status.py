"""The status of a run and the outcome of a job. Campaigns and exports store the values."""

from enum import StrEnum


class RunStatus(StrEnum):
    """The result of one algorithm on one fold, or on all folds of a problem."""

    OK = "ok"
    TIMEOUT = "timeout"
    MEMOUT = "memout"
    CRASH = "crash"
    ERROR = "error"
    SKIPPED = "skipped"  # not run, because another fold had a fatal status
    DROPPED = "dropped"  # not run, because racing eliminated the algorithm


class JobOutcome(StrEnum):
    """The reason why a job finished."""

    DONE = "done"
    TIMEOUT = "timeout"
    MEMOUT = "memout"
    CRASH = "crash"
    ERROR = "error"
    # These two are caused by the worker, and carry no information about the algorithm.
    DECLINED = "declined"
    LOST = "lost"


FAILED_STATUSES = (RunStatus.TIMEOUT, RunStatus.MEMOUT, RunStatus.CRASH, RunStatus.ERROR)
# Failures that are expensive and would recur, so the algorithm's remaining runs are skipped.
FATAL_STATUSES = (RunStatus.TIMEOUT, RunStatus.MEMOUT, RunStatus.CRASH)
NOT_RUN_STATUSES = (RunStatus.SKIPPED, RunStatus.DROPPED)
# An algorithm's pooled result has a score under these: measured, or estimated if dropped.
SCORED_STATUSES = (RunStatus.OK, RunStatus.DROPPED)
