"""Add other campaigns' results to a campaign. Where both have a run, the destination's is kept."""

import logging
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec.structs import replace

from ...common.errors import InputError
from ...common.files import write_atomically
from ...common.metrics import TUNED_SCORES
from ..storage.connection import open_reader, open_writer
from ..storage.copier import CampaignCopier
from ..storage.labels import complete_label
from ..storage.paths import CampaignPath, get_dataset_path, has_campaign
from ..storage.predictions import file_all_predictions
from ..storage.reader import CampaignReader
from ..storage.schema import Attribute
from ..storage.writer import CampaignWriter
from ..strategies.elimination import MIN_ACTIVE_COUNT
from .dataset_versions import VersionIndex
from .registration import choose_unused_name
from .settings import merge_settings

logger = logging.getLogger(__name__)


@contextmanager
def merge_campaigns(directory: Path, sources: Sequence[CampaignPath]) -> Iterator[CampaignReader]:
    """Merge `sources` into a new or existing campaign in one transaction, and yield it.

    Raises InputError if a source was imported, or if the campaigns' settings conflict.
    """
    with ExitStack() as stack:
        readers = {str(source): stack.enter_context(open_reader(source)) for source in sources}
        first_settings = settings = next(iter(readers.values())).settings
        for name, reader in readers.items():
            if reader.is_imported():
                raise InputError(f"{name} cannot be merged: it was imported, without a protocol")
            settings = merge_settings(settings, reader.settings, name)
        source_names = " and ".join(readers)
        is_new = not has_campaign(directory)
        if not is_new:  # before opening it for writing, which migrates it
            with open_reader(directory, snapshot=False) as destination:
                merge_settings(destination.settings, settings, source_names)
        initial_settings = replace(first_settings, id=uuid.uuid4().hex)
        writer = stack.enter_context(open_writer(directory, initial_settings))
        min_algorithm_count = min(
            len(campaign.settings.portfolio.algorithms) for campaign in (writer, *readers.values())
        )
        writer.save_settings(merge_settings(writer.settings, settings, source_names))
        if is_new and not any(reader.includes_datasetoids() for reader in readers.values()):
            writer.set_attribute(Attribute.INCLUDE_DATASETOIDS, False)
        if is_new and not any(reader.stores_predictions() for reader in readers.values()):
            writer.set_attribute(Attribute.STORE_PREDICTIONS, False)
        for name, reader in readers.items():
            _merge_campaign(writer, reader)
            logger.info("merged %s into %s", name, directory)
        VersionIndex(writer).link_versions()
        # If all campaigns have one wide portfolio, missing runs are those of eliminated algorithms.
        algorithm_count = len(writer.settings.portfolio.algorithms)
        if algorithm_count > min_algorithm_count or algorithm_count <= MIN_ACTIVE_COUNT:
            writer.reopen_incomplete_labels()
        writer.set_attribute(Attribute.CONVERGENCE, None)
        _reset_unusable_decision_rule(writer)
        file_all_predictions(writer)  # and commit
        yield writer


def _reset_unusable_decision_rule(writer: CampaignWriter) -> None:
    """Rank by `predict` if some results lack the predictions that the tuned rule needs."""
    name = writer.settings.score_name
    if name in TUNED_SCORES and writer.get_undefined_scores(name):
        writer.save_settings(replace(writer.settings, decision_rule="predict"))
        logger.warning(
            "%s now ranks by --decision-rule predict: some of its runs have no stored predictions, "
            "which the tuned rule needs",
            writer.directory,
        )


def _merge_campaign(writer: CampaignWriter, source: CampaignReader) -> None:
    """Copy one campaign. Labels that are pending in it are left for a later merge."""
    copier = CampaignCopier(source, writer)
    # A problem's later choice has more folds, and replaces the earlier one in these mappings.
    source_choices = {choice.problem: choice for choice in source.get_choices() if choice.is_done}
    requested_fold_counts = {choice.problem: choice.fold_count for choice in writer.get_choices()}
    for dataset in source.get_datasets():
        if source.directory:
            _copy_dataset_file(source.directory, writer.directory, dataset.content_hash)
        name = choose_unused_name(writer, dataset.content_hash, dataset.name)
        problem_ids = copier.copy_problems(dataset.id, copier.copy_dataset(dataset, name))
        for source_problem, problem in problem_ids.items():
            if (choice := source_choices.get(source_problem)) is None:
                continue
            copier.copy_runs(source_problem, problem, choice.fold_count)
            requested_count = requested_fold_counts.get(problem, 0)
            if choice.fold_count > requested_count:
                writer.add_choice(problem, choice.fold_count, choice.strategy)
            if choice.fold_count >= requested_count:
                complete_label(writer, problem, writer.get_fold_results(problem))


def _copy_dataset_file(source_directory: Path, directory: Path, content_hash: str) -> None:
    source_path = get_dataset_path(source_directory, content_hash)
    path = get_dataset_path(directory, content_hash)
    if source_path.exists() and not path.exists():
        with write_atomically(path) as temporary_path:
            shutil.copyfile(source_path, temporary_path)
