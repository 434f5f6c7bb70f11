"""Open a labeling session: read the table, check the stored answers, and start the executor."""

import logging
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from ...common.data.sources import Source
from ...scheduler.storage.output_guard import validate_output_files
from .answer_log import AnswerLog
from .answers_database import ANSWERS_OUTPUT
from .background_training import (
    PretrainedSnapshotProvider,
    RetrainingSnapshotProvider,
    SnapshotProvider,
)
from .label_store import LabelStore
from .labeling_table import read_labeling_table
from .metric_choice import find_unseen_class, parse_metric
from .model_ranker import ModelRanker
from .query_strategies import QueryStrategy
from .row_selection import RowSelector
from .session import Session
from .session_files import FilePath
from .training_options import TrainingOptions

logger = logging.getLogger(__name__)


def open_session(
    source: Source,
    training: TrainingOptions,
    *,
    pretrained: bool,
    strategy: QueryStrategy,
    metric_name: str | None,
    margin: float,
    answers_db: FilePath | None,
    seed: int,
) -> Session:
    """Read `source`, start an executor unless the models are `pretrained`, and load the answers.

    `answers_db` defaults to `NAME.answers.db` in the working directory. The caller must close
    the session.
    """
    table = read_labeling_table(source, pretrained=pretrained)
    # Reading an OpenML dataset sets `source.name`.
    answers_path = Path(answers_db or f"{source.name}.answers.db")
    validate_output_files([answers_path], ANSWERS_OUTPUT)
    store = LabelStore(answers_path.resolve(), table)
    answers = AnswerLog(table, store, table.get_classes())
    classes = answers.read_state().classes
    if not pretrained and (unseen_class := find_unseen_class(metric_name, classes)):
        table.notes.append(f"no row is labelled {unseen_class!r} yet")
        answers = AnswerLog(table, store, [*table.get_classes(), unseen_class])
    elif metric_name:
        parse_metric(metric_name, classes)
    shuffled_rows = np.random.default_rng(seed).permutation(len(table))
    data_path = source.origin if isinstance(source.origin, Path) else None
    with ExitStack() as stack:
        provider: SnapshotProvider
        if table.models:
            settings, model_names = None, table.models.model_names
            provider = PretrainedSnapshotProvider(table.models.predictions, shuffled_rows)
        else:
            settings = training.create_settings(table, metric_name, seed, use_labels=True)
            model_names = list(settings.portfolio.algorithms)
            trainer = stack.enter_context(training.open_trainer(table, source.name, settings))
            provider = RetrainingSnapshotProvider(trainer, shuffled_rows)
            stack.callback(provider.close)
        ranker = ModelRanker(provider, model_names, strategy, metric_name, margin)
        row_selector = RowSelector(table, store, shuffled_rows)
        session = Session(table, store, answers, ranker, row_selector, settings, data_path)
        logger.info(
            "opened a session on %s: %d rows, %d models, answers in %s",
            source,
            len(table),
            len(model_names),
            store.path,
        )
        session.resources = stack.pop_all()
        return session
