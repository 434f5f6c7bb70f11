"""Train a model: rank the algorithms, validate one or search among many, and fit the result."""

import math
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from ...common.errors import InputError
from ...common.guessing import compute_guessing_score
from ...common.metrics import orient_score
from ...common.types import FloatArray
from ...scheduler.campaign.registration import save_dataset
from ...scheduler.campaign.settings import get_installed_versions
from ...scheduler.engine.signals import defer_interrupts
from ...scheduler.executors.base import Executor, ExecutorFactory
from ...scheduler.metadata.bootstrap import Estimate
from ...scheduler.metadata.catalogue import Catalogue
from ..recommendation.loading import RecommenderData
from .costs import RunTimes
from .data import TrainingData
from .ensemble import FittedEnsemble
from .leaderboard import Leaderboard
from .progress import SearchProgress
from .refit import Refitter
from .scoring import extrapolate_estimate
from .search import Search
from .single_model import fit_single_model
from .summary import FitSummary, StopReason, list_leaderboard_entries
from .time_budget import TimeBudget
from .validation import Candidate, Validation, can_validate

# Without a budget, an algorithm comes last if it is predicted to exceed a base plus a row share.
UNBUDGETED_BASE_SECONDS = 20
UNBUDGETED_SECONDS_PER_ROW = 3e-4
# The cells that are described and validated, per second of the budget, or of this default.
DESCRIBED_CELLS_PER_SECOND = 20_000
VALIDATED_CELLS_PER_SECOND = 100_000
_UNBUDGETED_SAMPLE_SECONDS = 100
MIN_SAMPLE_ROWS = 1500
MAX_DESCRIBED_ROWS = 10_000
# The most rows for each number of folds. A larger table gets a holdout.
MAX_ROWS_BY_FOLD_COUNT = {5: 5000, 3: 15_000}
# With a budget there are fewer folds, unless this many good algorithms fit into it.
MIN_CANDIDATE_COUNT = 8
MIN_ROWS_FOR_HOLDOUT = 1500
# After Ctrl-C, the final fit is planned to take at most this long.
INTERRUPTED_REFIT_SECONDS = 5
_STOP_NOTICE = "stopping with the best model so far; Ctrl-C again discards it"


@dataclass(frozen=True)
class TrainingOptions:
    """How a model is trained. With no `budget`, one algorithm is fitted in this process."""

    seed: int
    start_time: float  # a value of `time.monotonic`
    budget: TimeBudget | None
    create_executor: ExecutorFactory
    process_count: int
    dataset_name: str
    show_notice: Callable[[str], None]
    show_progress: bool


class TrainedModel(NamedTuple):
    ensemble: FittedEnsemble
    summary: FitSummary
    ranking: dict[str, float]  # each algorithm's expected regret, ascending


def train_model(
    data: TrainingData, recommender: RecommenderData, options: TrainingOptions
) -> TrainedModel:
    """Train on `data`. Raise `InputError` if every algorithm fails.

    A signal ends a search early. It raises KeyboardInterrupt only if no algorithm has finished,
    or if it is the second.
    """
    trainer = _Trainer(data, recommender, options)
    with threadpool_limits(1):
        if options.budget is None:
            return trainer.train(threading.Event())
        model = None
        try:
            with defer_interrupts(partial(options.show_notice, _STOP_NOTICE)) as stop_requested:
                model = trainer.train(stop_requested)
        except KeyboardInterrupt:
            if model is None:
                raise
            model.summary.stop_reason = "interrupted"
        return model


class _Trainer:
    def __init__(
        self, data: TrainingData, recommender: RecommenderData, options: TrainingOptions
    ) -> None:
        self._data, self._recommender, self._options = data, recommender, options
        protocol = replace(recommender.settings.protocol, seed=options.seed)
        settings = replace(recommender.settings, id=uuid.uuid4().hex, protocol=protocol)
        self._settings = replace(settings, versions=get_installed_versions(settings))
        self._refitter = Refitter(data, self._settings, options.process_count)

    def train(self, stop_requested: threading.Event) -> TrainedModel:
        budget, names = self._options.budget, self._recommender.algorithm_names
        stop_reason: StopReason = "converged" if budget else "no_budget"
        with ExitStack() as stack:
            # The processes start while the data is described.
            opened = stack.enter_context(self._open_executor()) if budget else None
            leaderboard = self._create_leaderboard()
            if budget and opened and leaderboard:
                stop_reason = self._search(leaderboard, budget, *opened, stop_requested)
        if budget and leaderboard:
            candidates, estimate = (
                list(leaderboard.candidates.values()),
                leaderboard.estimate_score(),
            )
            deadline = budget.deadline - budget.predict_saving_seconds(leaderboard.members)
            if stop_reason == "interrupted":
                deadline = min(deadline, time.monotonic() + INTERRUPTED_REFIT_SECONDS)
            ensemble = self._refitter.fit_ensemble(leaderboard, deadline)
        else:
            max_seconds = UNBUDGETED_BASE_SECONDS + UNBUDGETED_SECONDS_PER_ROW * len(self._data.y)
            order = np.lexsort([self._regrets, self._fit_seconds.clip(max_seconds)])
            ensemble, candidates = fit_single_model(
                [names[index] for index in order],
                self._refitter,
                leaderboard,
                self._recommender.tuned_metric,
            )
            estimate = leaderboard.estimate_score() if leaderboard else None
        if ensemble is None:
            failure = next((f"; {c.name}: {c.error}" for c in candidates if c.error), "")
            raise InputError(f"no algorithm could be fitted on this data{failure}")
        summary = self._summarize(ensemble, candidates, estimate, stop_reason)
        summary.validation = leaderboard.validation.description if leaderboard else None
        ranking = sorted(zip(names, self._regrets.tolist(), strict=True), key=lambda pair: pair[1])
        return TrainedModel(ensemble, summary, dict(ranking))

    @contextmanager
    def _open_executor(self) -> Iterator[tuple[Executor, Path]]:
        with (
            TemporaryDirectory(prefix="metaloom-") as directory,
            closing(self._options.create_executor(Path(directory), self._settings)) as executor,
        ):
            try:
                yield executor, Path(directory)
            finally:
                executor.cancel_jobs()

    def _count_sample_rows(self, cells_per_second: int) -> int:
        budget = self._options.budget
        cell_count = cells_per_second * (budget.seconds if budget else _UNBUDGETED_SAMPLE_SECONDS)
        return max(int(cell_count / len(self._data.columns)), MIN_SAMPLE_ROWS)

    @cached_property
    def _query(self) -> Catalogue:
        """The meta-features of a sample, with the row count of the whole table."""
        row_count = min(self._count_sample_rows(DESCRIBED_CELLS_PER_SECOND), MAX_DESCRIBED_ROWS)
        sample = self._data.sample_dataset(row_count)
        if not can_validate(sample):
            return Catalogue.from_features({})  # it ranks by mean regret
        return self._recommender.create_query(sample, row_count=len(self._data.y))

    @cached_property
    def _regrets(self) -> FloatArray:
        return np.asarray(self._recommender.meta_model.predict_regrets(self._query).regret[0])

    @cached_property
    def _fit_seconds(self) -> FloatArray:
        """The predicted time of each algorithm on all rows."""
        run_times = RunTimes(self._recommender, self._query, np.array([len(self._data.y)]))
        return run_times.predict_seconds()[:, 0]

    def _create_leaderboard(self) -> Leaderboard | None:
        """Choose the validation folds. Return None if the rows are too few for any."""
        dataset = self._data.sample_dataset(self._count_sample_rows(VALIDATED_CELLS_PER_SECOND))
        if not can_validate(dataset):
            return None
        row_count, budget = len(self._data.y), self._options.budget
        typical_seconds = float(np.median(self._fit_seconds[np.argsort(self._regrets)[:10]]))
        seconds = budget.remaining_seconds * self._options.process_count if budget else math.inf
        fold_counts = (
            count
            for count, max_rows in MAX_ROWS_BY_FOLD_COUNT.items()
            if row_count <= max_rows and MIN_CANDIDATE_COUNT * count * typical_seconds <= seconds
        )
        fold_count = next(fold_counts, 1 if row_count >= MIN_ROWS_FOR_HOLDOUT else 3)
        validation = Validation(dataset, self._data.class_count, self._settings, fold_count)
        return Leaderboard(validation, self._recommender.tuned_metric)

    def _search(
        self,
        leaderboard: Leaderboard,
        budget: TimeBudget,
        executor: Executor,
        directory: Path,
        stop_requested: threading.Event,
    ) -> StopReason:
        options = self._options
        save_dataset(directory, leaderboard.validation.dataset)
        search = Search(
            self._recommender, self._query, leaderboard, self._refitter, budget, executor
        )
        progress = SearchProgress(
            leaderboard, options.start_time, options.show_notice, enabled=options.show_progress
        )
        stop_reason = search.run(options.dataset_name, stop_requested, progress.update)
        if stop_reason == "interrupted" and not leaderboard.members:
            raise KeyboardInterrupt
        return stop_reason

    def _summarize(
        self,
        ensemble: FittedEnsemble,
        candidates: list[Candidate],
        estimate: Estimate | None,
        stop_reason: StopReason,
    ) -> FitSummary:
        data, metric, budget = self._data, self._settings.metric, self._options.budget
        class_counts: list[Any] = (
            np.bincount(data.y, data.weights).tolist() if data.class_count else []
        )
        guessing_score = compute_guessing_score(metric, class_counts)
        if estimate and data.class_count and 0 < guessing_score < 1:  # log loss has a negative one
            members = (item for item in candidates if item.final_row_count and not item.error)
            row_ratio = geometric_mean(c.final_row_count / c.train_row_count for c in members)
            estimate = extrapolate_estimate(estimate, guessing_score, row_ratio)
        return FitSummary(
            task=data.task,
            rows=len(data.y),
            metric=metric,
            decision_rule=self._recommender.model_rule,
            estimate=estimate,
            guessing_score=None
            if math.isnan(guessing_score)
            else orient_score(metric, guessing_score),
            leaderboard=list_leaderboard_entries(candidates, ensemble, metric),
            time_budget=budget.seconds if budget else None,
            seconds=time.monotonic() - self._options.start_time,
            stop_reason=stop_reason,
        )
