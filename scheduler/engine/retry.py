"""Decide whether a step that did not finish is attempted again."""

import math
from collections import Counter
from collections.abc import Hashable

from ...common.messaging.status import JobOutcome

# A step has failed once it has had one outcome this many times.
MAX_ATTEMPTS: dict[JobOutcome, float] = {
    JobOutcome.TIMEOUT: 1,
    JobOutcome.MEMOUT: 1,
    JobOutcome.ERROR: 1,
    JobOutcome.CRASH: 3,  # a process may die for reasons outside the algorithm
    JobOutcome.LOST: 20,  # finite, because a job that kills its worker is lost every time
    JobOutcome.DECLINED: math.inf,  # the executor sends it to another worker
    JobOutcome.DONE: math.inf,  # the executor withheld a failure, to confirm it on another worker
}


class RetryPolicy:
    """Counts the attempts of each step, separately for each outcome."""

    def __init__(self) -> None:
        self._failure_counts: Counter[tuple[Hashable, JobOutcome]] = Counter()

    def record_attempt(self, step_key: Hashable, outcome: JobOutcome) -> bool:
        """Count an attempt that gave no result, and return whether another one is allowed."""
        self._failure_counts[step_key, outcome] += 1
        return self._failure_counts[step_key, outcome] < MAX_ATTEMPTS[outcome]
