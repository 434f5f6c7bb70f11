"""Cross-validate a shortlist on the user's data, as a temporary campaign with one problem."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict, replace

from ...common.config.campaign_settings import CampaignSettings
from ...common.config.settings import DecisionRule, ResourceLimits
from ...common.data.builder import LoadedDataset
from ...common.data.sources import Source
from ...common.messaging.status import RunStatus
from ...common.metrics import get_tuned_accuracy_name, orient_score
from ...scheduler.campaign.runner import RunOptions, run_campaign
from ...scheduler.campaign.settings import create_settings
from ...scheduler.engine.progress import ProgressListener
from ...scheduler.executors.base import ExecutorFactory
from ...scheduler.storage.comparison import get_effective_rule
from ...scheduler.storage.guessing import find_unlearned_problems, load_guessing_scores
from ...scheduler.storage.reader import CampaignReader


class VerifiedScore(Struct):
    """An entry of `Recommendation.verified`, which documents the fields."""

    algorithm: str
    status: RunStatus
    score: float | None
    cpu_seconds: float
    message: str | None
    predict_score: float | None = None
    accuracy: float | None = None
    predict_accuracy: float | None = None


class Verification(NamedTuple):
    """The algorithms' scores, best first, and how the best compares with guessing."""

    scores: list[VerifiedScore]
    guessing_score: float | None = None
    beats_guessing: bool | None = None


class Verifier(Struct):
    """Cross-validates algorithms through an executor, with `limits` on each run."""

    create_executor: ExecutorFactory
    limits: ResourceLimits
    listener: ProgressListener

    def cross_validate(
        self,
        source: Source,
        loaded: LoadedDataset,
        base_settings: CampaignSettings,
        algorithm_names: list[str],
        decision_rule: DecisionRule,
    ) -> Verification:
        """Score the algorithms by the metric and under the protocol of `base_settings`."""
        algorithms = {name: base_settings.portfolio.algorithms[name] for name in algorithm_names}
        settings = create_settings(
            replace(base_settings.portfolio, algorithms=algorithms),
            base_settings.metric,
            asdict(base_settings.protocol),
            base_settings.task,
        )
        options = RunOptions(
            limits=self.limits, strategy="random", include_datasetoids=False, is_temporary=True
        )
        with (
            TemporaryDirectory(prefix="metaloom-") as directory,
            run_campaign(
                Path(directory),
                replace(settings, decision_rule=decision_rule),
                [(source, loaded)],
                options,
                self.create_executor,
                self.listener,
            ) as reader,
        ):
            return _read_verification(reader)


def _read_verification(reader: CampaignReader) -> Verification:
    settings, score_name = reader.settings, reader.settings.score_name
    names, messages = list(settings.portfolio.algorithms), reader.get_run_messages(problem=0)
    messages |= {
        result.algorithm: result.reason for result in reader.get_undefined_scores(score_name)
    }
    compared_names = []  # the scores of the last three fields of `VerifiedScore`
    if get_effective_rule(settings) == "tuned":
        compared_names = [settings.metric, get_tuned_accuracy_name(settings.metric), "accuracy"]
    results = sorted(
        zip(*map(reader.get_scores, [score_name, *compared_names]), strict=True),
        key=lambda records: math.inf if records[0].score is None else -records[0].score,
    )
    scores = [
        VerifiedScore(
            names[record.algorithm],
            RunStatus(record.status),
            orient_score(score_name, record.score),
            record.cpu_seconds,
            messages[record.algorithm],
            *(compared.score for compared in compared_records),
        )
        for record, *compared_records in results
    ]
    guessing_score = float(load_guessing_scores(reader, score_name)[0])
    return Verification(
        scores,
        None if math.isnan(guessing_score) else orient_score(score_name, guessing_score),
        not find_unlearned_problems(reader) if reader.has_score(score_name) else None,
    )
