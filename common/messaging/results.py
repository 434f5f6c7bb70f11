"""The results that workers send to the scheduler. A cluster transports them as JSON."""

from typing import TypeGuard

from msgspec import Struct, field

from ..score_statistics import EncodedStatistics
from .status import FAILED_STATUSES, JobOutcome, RunStatus


class PredictionResult(Struct, tag="predictions"):
    """The result of a `PredictJob`."""

    probabilities: bytes  # little-endian float32, by row and class


class DescribeResult(Struct, tag="description"):
    """The meta-features of one problem."""

    dataset_hash: str
    target_index: int
    features: dict[str, float]
    undefined: dict[str, str]  # the reason for each undefined meta-feature
    cpu_seconds: float


class RunResult(Struct, tag="run", omit_defaults=True):
    """The result of one algorithm on one fold of one problem."""

    dataset_hash: str
    target_index: int
    algorithm: str
    fold: int
    status: RunStatus
    cpu_seconds: float = 0.0
    wall_seconds: float = 0.0
    fit_seconds: float | None = None
    score_statistics: EncodedStatistics | None = None  # confusion matrix or error sums
    auc: float | None = None
    message: str | None = None
    custom_metrics: dict[str, float] = {}  # scores of user-defined metrics
    traceback: str | None = None  # only of a failed run
    warnings: list[str] = []  # likewise
    log_loss: float | None = None
    predict_seconds: float | None = None
    peak_memory_bytes: int | None = None  # the resident size of the child process
    best_iteration: int | None = None  # where early stopping ended the fit
    predictions: bytes | None = None  # from `encode_predictions`, if the job asks for them
    # With `tune_decision_rule`, an algorithm's last run has these by fold and metric.
    tuned_statistics: dict[int, dict[str, EncodedStatistics]] = {}
    # In Redis, large predictions precede the run as chunks. This is their ID and total size.
    prediction_transfer: tuple[str, int] | None = None


class PredictionChunk(Struct, tag="chunk"):
    """A part of a run's `predictions`. Only the cluster's transport sees it."""

    transfer_id: str
    offset: int
    content: bytes


class JobFinished(Struct, tag="finished"):
    """The last result of every job.

    Unless `outcome` is `DONE`, the CPU and wall times are those of the interrupted step.
    """

    outcome: JobOutcome
    message: str | None = None
    cpu_seconds: float = 0.0
    wall_seconds: float = 0.0
    traceback: str | None = None
    warnings: list[str] = []


JobResult = DescribeResult | RunResult | PredictionResult | JobFinished


def is_failure(result: JobResult | None) -> TypeGuard[RunResult | JobFinished]:
    """Return whether `result` is a timeout, a memout, a crash or an error."""
    if isinstance(result, JobFinished):
        return result.outcome.value in FAILED_STATUSES
    return isinstance(result, RunResult) and result.status in FAILED_STATUSES


class WorkerInfo(Struct, frozen=True):
    """A worker's identity.

    Schedulers of every version decode it, so its JSON keys are fixed and new fields need defaults.
    """

    name: str
    slot_count: int = field(name="slots")
    versions: dict[str, str]
    calibration_seconds: float = field(name="pace")  # CPU time of a fixed workload
    tags: tuple[str, ...] = ()
    memory_bytes: int = 0  # available to the worker; 0 if unknown
    memory_limit_bytes: int = 0  # of a run whose job sets no limit; 0 if unknown


class ResultMessage(Struct):
    """A result, with the job and the worker that produced it."""

    job_id: str
    worker: WorkerInfo | None  # None if the scheduler itself declares the job lost
    result: JobResult | PredictionChunk
