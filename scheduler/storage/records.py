"""The rows that the storage layer returns and accepts."""

from typing import NamedTuple


class DatasetRecord(NamedTuple):
    id: int
    content_hash: str
    name: str
    family_keys: list[str]


class ProblemRecord(NamedTuple):
    id: int
    dataset_id: int
    dataset_hash: str
    dataset_name: str
    target_index: int
    target_name: str
    is_datasetoid: bool
    row_count: int
    attribute_count: int
    fold_count: int


class NewProblem(NamedTuple):
    """A problem that has no id yet. `class_counts` is empty in regression."""

    target_index: int
    target_name: str
    is_datasetoid: bool
    row_count: int
    attribute_count: int
    fold_count: int
    class_counts: dict[str, int]


class ChoiceRecord(NamedTuple):
    problem: int
    fold_count: int
    strategy: str
    is_done: bool


class ScoreRecord(NamedTuple):
    """An algorithm's pooled result on a problem, with its score in one metric."""

    problem: int
    algorithm: int
    status: str
    score: float | None
    cpu_seconds: float
    fit_seconds: float | None


class UndefinedScore(NamedTuple):
    """A result that did not fail, but has no score in some metric."""

    problem: int
    algorithm: int
    reason: str


class FailureRecord(NamedTuple):
    """The runs of an algorithm that failed with one message. The later fields describe one."""

    algorithm: int
    status: str
    run_count: int
    message: str | None
    dataset_name: str
    target_name: str
    fold: int
    traceback: str | None
    warnings: list[str]


class WorkerRecord(NamedTuple):
    id: int
    speed: float  # relative to the campaign's first machine


class CampaignCounts(NamedTuple):
    dataset_count: int
    datasetoid_count: int
    described_count: int
    labeled_count: int
    pending_count: int
    run_count: int  # without dropped runs
