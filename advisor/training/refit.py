"""Fit the selected algorithms in this process, on all rows or on as many as the time allows."""

import logging
import math
import time
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context

from ...common.config.campaign_settings import CampaignSettings
from ...common.data.frame_metadata import build_frame
from ...common.data.split import Split, sample_rows
from ...common.errors import format_exception
from ...worker.evaluation.fitting import fit_estimator
from ...worker.evaluation.splits import PreparedFold
from ..pipelines import PipelineSpec
from .costs import get_growth_exponent
from .data import TrainingData
from .ensemble import FittedEnsemble, Member
from .leaderboard import Leaderboard
from .validation import Candidate

logger = logging.getLogger(__name__)

_SECONDS_PER_CELL = 1.5e-7  # of sampling and encoding
_SAFETY_FACTOR = 1.15
# A fit on a table of up to this many rows is mostly overhead, so a sample would save little.
_MAX_UNSAMPLED_ROWS = 1000


class Refitter:
    """Fits members on `data`, with `thread_count` of them at a time."""

    def __init__(self, data: TrainingData, settings: CampaignSettings, thread_count: int) -> None:
        self.data, self.settings = data, settings
        self._thread_count = thread_count

    def predict_seconds(
        self, candidates: Sequence[Candidate], row_factor: float = math.inf
    ) -> float:
        """Predict the wall time of fitting each on `row_factor` times its validated row count."""
        row_counts = [self._count_rows(candidate, row_factor) for candidate in candidates]
        fit_seconds = [
            candidate.fit_seconds
            * (row_count / candidate.train_row_count)
            ** get_growth_exponent(self.settings.portfolio.algorithms[candidate.name])
            for candidate, row_count in zip(candidates, row_counts, strict=True)
        ]
        cell_count = max(row_counts) * len(self.data.columns)
        # Threads share the interpreter, so each further one is counted as half.
        parallel_seconds = max(*fit_seconds, 2 * sum(fit_seconds) / (self._thread_count + 1))
        return float(_SAFETY_FACTOR * parallel_seconds + _SECONDS_PER_CELL * cell_count)

    def fit_ensemble(self, leaderboard: Leaderboard, deadline: float) -> FittedEnsemble | None:
        """Fit the ensemble without the members that fail, or return None if all of them do."""
        while validated := leaderboard.validated:
            combination = leaderboard.fit_combination(validated)
            candidates = [validated[index] for index in np.flatnonzero(combination.weights)]
            members = [member for member in self.fit_members(candidates, deadline) if member]
            if len(members) < len(candidates):
                if not members:
                    continue
                combination = leaderboard.fit_combination([c for c in candidates if not c.error])
                members = list(compress(members, combination.weights))
            data = self.data
            return FittedEnsemble(
                members, combination.drop_unused(), data.class_count, data.target_unit
            )
        return None

    def fit_members(self, candidates: Sequence[Candidate], deadline: float) -> list[Member | None]:
        """Return each candidate's model, or None after setting its `error`.

        Each `final_row_count` is set. `deadline` is a value of `time.monotonic`.
        """
        row_factor = math.inf
        if deadline < math.inf:
            row_factor = len(self.data.y) / min(item.train_row_count for item in candidates)
            while (
                row_factor > 1
                and time.monotonic() + self.predict_seconds(candidates, row_factor) > deadline
            ):
                row_factor = max(0.9 * row_factor, 1)
        for candidate in candidates:
            candidate.final_row_count = self._count_rows(candidate, row_factor)
        dataset = self.data.sample_dataset(max(item.final_row_count for item in candidates))
        *columns, target = dataset.columns
        frame, kinds = build_frame(columns), {column.name: column.kind for column in columns}
        y: Any = target.values
        if target.levels is not None:
            y = np.array(target.levels, np.intp)[target.codes]
        encoded: dict[str, tuple[Any, Any]] = {}  # by the encoder's parameters

        def prepare_member(candidate: Candidate) -> tuple[Any, Any, Any]:
            algorithm = self.settings.portfolio.algorithms[candidate.name]
            encoder, estimator = PipelineSpec(
                algorithm, self.settings.protocol, kinds
            ).create_steps()
            if (key := repr(encoder and encoder.get_params())) not in encoded:
                encoded[key] = encoder, encoder.fit_transform(frame) if encoder else frame
            return estimator, *encoded[key]

        def fit_member(candidate: Candidate, prepared: tuple[Any, Any, Any]) -> Member | None:
            estimator, encoder, x = prepared
            rows = sample_rows(y, np.arange(len(y)), candidate.final_row_count)
            x_train = x.iloc[rows] if isinstance(x, pd.DataFrame) else x[rows]
            split = Split(dataset.split.groups, dataset.split.times).take(rows)
            weights = None if dataset.weights is None else dataset.weights[rows]
            fold = PreparedFold(
                x_train, y[rows], None, None, 0, 0, train_split=split, train_weights=weights
            )
            try:
                with config_context(skip_parameter_validation=True):
                    model = fit_estimator(estimator, fold, use_fast_paths=True).model
                    model.predict(x[:1])
            except Exception as error:
                logger.debug("%s failed in the final fit", candidate.name, exc_info=True)
                candidate.error = format_exception(error)
                return None
            return Member(candidate.name, encoder, model)

        inputs = list(map(prepare_member, candidates))
        with warnings.catch_warnings(action="ignore"):  # such as of convergence
            if self._thread_count == 1:  # in the main thread, so that Ctrl-C interrupts it
                return list(map(fit_member, candidates, inputs, strict=True))
            with ThreadPoolExecutor(self._thread_count) as executor:
                return list(executor.map(fit_member, candidates, inputs))

    def _count_rows(self, candidate: Candidate, row_factor: float) -> int:
        row_count = len(self.data.y)
        if row_count <= min(_MAX_UNSAMPLED_ROWS, 2 * candidate.train_row_count):
            return row_count
        return round(min(row_count, row_factor * candidate.train_row_count))
