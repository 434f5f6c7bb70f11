"""The jobs that the scheduler sends to workers. A cluster transports them as JSON."""

import uuid
from typing import Annotated

from msgspec import Meta, Struct, field

from ..config.portfolio import Algorithm, get_entry_name
from ..config.settings import EvaluationProtocol, ResourceLimits

ContentHash = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
_MAX_TITLE_NAMES = 2


class _BaseJob(Struct, frozen=True, kw_only=True):
    """The fields that all jobs have."""

    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    dataset_hash: ContentHash
    dataset_name: str
    protocol: EvaluationProtocol
    limits: ResourceLimits
    required_tags: tuple[str, ...] = ()  # only a cluster worker with all of them may run it
    # By top-level package. A worker that has another series of one declines the job.
    package_versions: dict[str, str] = {}
    # What remained of the CPU budget at submission. A step that uses more is stopped as lost.
    max_cpu_seconds: float | None = None


class DescribeJob(_BaseJob, frozen=True, tag="describe"):
    """Compute the meta-features of the problems whose target columns are `target_indices`."""

    target_indices: list[int]

    @property
    def required_capability(self) -> str:
        """The name under which a worker can be excluded from jobs like this one."""
        return "meta-features"

    @property
    def step_keys(self) -> list[tuple[object, ...]]:
        """A key for each result that the job produces, in order."""
        return [(self.dataset_hash, target_index) for target_index in self.target_indices]

    @property
    def title(self) -> str:
        """The description that Flower displays."""
        return f"{self.dataset_name} · {self.required_capability}"


class EvaluateJob(_BaseJob, frozen=True, tag="evaluate"):
    """Execute `runs` in order on one problem, for algorithms that have the same preprocessing."""

    target_index: int
    target_name: str
    algorithms: dict[str, Algorithm]
    runs: list[tuple[str, int]]  # (algorithm name, fold index)
    return_predictions: bool = False
    # True if `runs` are all the folds that the algorithms have, so the worker can fit their rules.
    tune_decision_rule: bool = False
    max_train_rows: int | None = None  # train on a sample of about this many of a fold's rows
    time_plain_fit: bool = True  # the first fold uses no fast path, so that it has `fit_seconds`

    @property
    def required_capability(self) -> str:
        return ", ".join(sorted(set(map(get_entry_name, self.algorithms))))

    @property
    def step_keys(self) -> list[tuple[object, ...]]:
        return [(self.dataset_hash, self.target_index, *run) for run in self.runs]

    @property
    def title(self) -> str:
        first_fold, last_fold = self.runs[0][1], self.runs[-1][1]
        suffix = f" · fold {first_fold}" if first_fold == last_fold else ""
        names = ", ".join(self.algorithms)
        if len(self.algorithms) > _MAX_TITLE_NAMES:
            names = f"{len(self.algorithms)} configurations of {self.required_capability}"
        return f"{self.dataset_name} · {self.target_name} · {names}{suffix}"


class PredictJob(_BaseJob, frozen=True, tag="predict"):
    """Fit an algorithm on `train_rows`, and predict class probabilities for `query_rows`.

    The row indices and `train_labels` are arrays of little-endian int32.
    """

    algorithm_name: str
    algorithm: Algorithm
    train_rows: bytes
    train_labels: bytes
    query_rows: bytes
    class_count: int

    @property
    def required_capability(self) -> str:
        return self.algorithm_name

    @property
    def step_keys(self) -> list[tuple[object, ...]]:
        return [(self.dataset_hash, self.required_capability, hash(self.train_rows))]

    @property
    def title(self) -> str:
        label_count = len(self.train_rows) // 4
        return f"{self.dataset_name} · {self.required_capability} · {label_count} labels"


Job = DescribeJob | EvaluateJob | PredictJob
