"""Order and batch the problems to describe, so that meta-features leave CPU time for labels."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from statistics import fmean

from ..storage.records import ProblemRecord

# Smaller datasets predict the cost of larger ones poorly, so a batch has at most this many datasets
# for each one that was measured.
_MAX_DATASETS_PER_MEASUREMENT = 4


class DescriptionQueue:
    """The problems that lack a description, as indices into `problems`.

    Datasets come first, smallest first. Their datasetoids follow round-robin, so that a wide table
    does not displace the others. `in_flight` holds those that were taken and have no result yet.
    """

    def __init__(self, problems: Sequence[ProblemRecord], problem_ids: Iterable[int]) -> None:
        self._problems = problems
        self._queued = set(problem_ids)
        self.in_flight: set[int] = set()
        self._order: deque[int] = deque()
        datasetoids: dict[int, list[int]] = defaultdict(list)
        records = (problems[problem] for problem in sorted(self._queued))
        for record in sorted(records, key=lambda record: record.row_count * record.attribute_count):
            destination = datasetoids[record.dataset_id] if record.is_datasetoid else self._order
            destination.append(record.id)
        for round_ in zip_longest(*datasetoids.values()):
            self._order.extend(problem for problem in round_ if problem is not None)

    def __iter__(self) -> Iterator[int]:
        return iter(self._queued)

    def __len__(self) -> int:
        return len(self._queued)

    def take_problems(self, problem_ids: Iterable[int] | None = None) -> list[int]:
        """Take those of `problem_ids` that are queued, or every queued problem."""
        taken = self._queued.intersection(self._queued if problem_ids is None else problem_ids)
        self._queued -= taken
        self.in_flight |= taken
        return sorted(taken)

    def take_batch(self, max_seconds: float, measured_seconds: Mapping[int, float]) -> list[int]:
        """Take the next problems that are predicted to fit in `max_seconds`, and at least one.

        `measured_seconds` is the cost of each described problem. The prediction is the mean for
        the problem's dataset, or else the mean of the first problem of each dataset.
        """
        measurements = defaultdict(list)
        for problem, seconds in sorted(measured_seconds.items()):
            measurements[self._problems[problem].dataset_id].append(seconds)
        mean_seconds = {dataset: fmean(seconds) for dataset, seconds in measurements.items()}
        default_seconds = fmean([seconds[0] for seconds in measurements.values()] or [0])
        unmeasured_limit = _MAX_DATASETS_PER_MEASUREMENT * len(measurements)
        batch: list[int] = []
        while self._order:
            record = self._problems[self._order[0]]
            if record.id in self._queued:
                max_seconds -= mean_seconds.get(record.dataset_id, default_seconds)
                unmeasured_limit -= record.dataset_id not in mean_seconds
                if batch and (max_seconds < 0 or unmeasured_limit < 0):
                    break
                batch.append(record.id)
            self._order.popleft()
        return self.take_problems(batch)

    def remove_problem(self, problem: int) -> None:
        """Forget a problem whose description has arrived."""
        self._queued.discard(problem)
        self.in_flight.discard(problem)
