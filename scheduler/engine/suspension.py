"""Suspend an algorithm that has never succeeded, instead of sending it to every problem."""

from collections import defaultdict
from collections.abc import Sequence

from ..storage.reader import CampaignReader

MIN_FAILED_PROBLEMS = 8
# The problems of one dataset often fail for one reason, such as its size, that others lack.
MIN_FAILED_FAMILIES = 3


class SuspensionPolicy:
    """Decides from stored and new runs. `reasons` has the suspended algorithms, by index.

    `families` is indexed by problem. A suspension lasts until the process ends.
    """

    def __init__(self, reader: CampaignReader, families: Sequence[int], *, enabled: bool) -> None:
        self._families = families
        self._min_family_count = min(MIN_FAILED_FAMILIES, len(set(families)))
        self._failed_problems: dict[int, set[int]] = defaultdict(set)
        self._algorithm_count = len(reader.settings.portfolio.algorithms)
        self._candidates = set(range(self._algorithm_count)) if enabled else set()
        self._candidates -= reader.get_successful_algorithms()
        self.reasons: dict[int, str] = {}
        for algorithm, problem, message in reader.get_failed_problems():
            self.record_failure(algorithm, problem, message)

    @property
    def has_suspended_all(self) -> bool:
        return len(self.reasons) == self._algorithm_count

    def record_success(self, algorithm: int) -> None:
        self._candidates.discard(algorithm)

    def record_failure(self, algorithm: int, problem: int, message: str | None) -> None:
        if algorithm not in self._candidates:
            return
        problems = self._failed_problems[algorithm]
        problems.add(problem)
        family_count = len({self._families[index] for index in problems})
        if len(problems) >= MIN_FAILED_PROBLEMS and family_count >= self._min_family_count:
            self._candidates.remove(algorithm)
            self.reasons[algorithm] = (
                f"it failed on its first {len(problems)} problems; last error: {message}"
            )
