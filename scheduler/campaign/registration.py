"""Add the user's datasets, and their problems, to a campaign."""

import logging
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from ...common.config.settings import EvaluationProtocol, Task
from ...common.data.builder import LoadedDataset
from ...common.data.dataset import Dataset
from ...common.data.sources import Source
from ...common.errors import InputError
from ...common.files import write_atomically
from ...common.text import escape_surrogates
from ..storage.paths import get_dataset_path
from ..storage.reader import CampaignReader
from ..storage.records import NewProblem
from ..storage.schema import Attribute
from ..storage.writer import CampaignWriter
from .dataset_versions import Version, VersionIndex, get_name_stem, has_digest, link_datasets
from .source_keys import SourceKeys, create_source_keys, get_verified_key

logger = logging.getLogger(__name__)

_MAX_REPORTED_CHANGES = 3

NoticeCallback = Callable[[str], None]
LoadedSource = tuple[Source, LoadedDataset]


def load_usable_sources(
    sources: list[Source], task: Task | None, show_notice: NoticeCallback
) -> Iterator[LoadedSource]:
    """Read the sources one at a time, and skip with a notice those that cannot be used.

    Raises InputError if none can be used.
    """
    _disambiguate_names(sources)
    usable_count = 0
    for source in sources:
        try:
            loaded = source.read_for_task(task)
        except InputError as error:
            if len(sources) == 1:
                raise
            show_notice(f"skipped {error}")
        else:
            usable_count += 1
            yield source, loaded
    if sources and not usable_count:
        raise InputError(f"none of the {len(sources)} files can be used")


def register_datasets(
    writer: CampaignWriter,
    loaded_sources: Iterable[LoadedSource],
    show_notice: NoticeCallback,
    *,
    include_datasetoids: bool,
) -> None:
    """Store each dataset's rows and problems unless the campaign has them, and commit each.

    An unchanged source that an earlier release read differently keeps its stored dataset.
    """
    index = VersionIndex(writer)
    for source, loaded in loaded_sources:
        keys, content_hash = create_source_keys(source, loaded), loaded.dataset.hash
        is_stored = writer.find_dataset_by_hash(content_hash) is not None
        version = None if is_stored else index.find_version(source, loaded, keys)
        dataset: Dataset | None = loaded.dataset
        datasetoids = loaded.inspection.datasetoids
        if version and version.difference == "rules":
            dataset_id = version.record.id
            _keep_stored_reading(writer, version, source, loaded, keys, show_notice)
            dataset = index.load_dataset(version.record, dataset)
            datasetoids = version.inspection.datasetoids
        else:
            dataset_id = _find_or_add_dataset(writer, version, source, loaded, keys, show_notice)
        if dataset:
            save_dataset(writer.directory, dataset)
            _add_problems(writer, dataset_id, dataset, datasetoids if include_datasetoids else [])
        writer.commit()
        logger.debug("registered %s as dataset %d: hash=%s", source, dataset_id, content_hash)


def save_dataset(directory: Path, dataset: Dataset) -> None:
    """Write a dataset into a campaign directory, unless an undamaged copy is there."""
    path = get_dataset_path(directory, dataset.hash)
    try:
        Dataset.load(path, dataset.hash)
    except InputError:
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(dataset.to_parquet())


def choose_unused_name(reader: CampaignReader, content_hash: str, *candidates: str) -> str:
    """Return the first candidate that no dataset has, or else the first with a hash suffix."""
    unused = (name for name in candidates if reader.find_dataset_by_name(name) is None)
    return next(unused, f"{candidates[0]}@{content_hash[:8]}")


def _keep_stored_reading(
    writer: CampaignWriter,
    version: Version,
    source: Source,
    loaded: LoadedDataset,
    keys: SourceKeys,
    show_notice: NoticeCallback,
) -> None:
    record = writer.find_dataset_by_hash(version.record.content_hash) or version.record
    writer.add_family_keys(record, keys.to_set())
    changes = _describe_changes(version, loaded)
    show_notice(
        f"{source}: this release reads it differently{changes}. The campaign keeps the stored "
        f"reading, {record.name!r}, and its scores. For the new reading, start a new campaign, or "
        f"run {_format_remove_command(writer, record.name)} and collect again"
    )


def _describe_changes(version: Version, loaded: LoadedDataset) -> str:
    """Return the first differences between two inspections in parentheses, or else nothing."""
    old, new = version.inspection, loaded.inspection
    old_kinds = {column.name: column.kind for column in old.columns}
    changes = [f"{new.rows} rows, not {old.rows}"] if new.rows != old.rows else []
    if new.split != old.split:
        changes.append(f"a {new.split} split, not a {old.split} one")
    changes += [
        f"{column.name!r} is {column.kind}, not {old_kinds[column.name]}"
        for column in new.columns
        if old_kinds.get(column.name, column.kind) != column.kind
    ]
    return f" ({'; '.join(changes[:_MAX_REPORTED_CHANGES])})" if changes else ""


def _format_remove_command(writer: CampaignWriter, name: str) -> str:
    directory = escape_surrogates(writer.directory)
    return f"`{shlex.join(['metaloom', 'remove', '--campaign', directory, '--dataset', name])}`"


def _find_or_add_dataset(
    writer: CampaignWriter,
    version: Version | None,
    source: Source,
    loaded: LoadedDataset,
    keys: SourceKeys,
    show_notice: NoticeCallback,
) -> int:
    content_hash = loaded.dataset.hash
    family_keys = {*keys.to_set(), get_verified_key(content_hash)}
    if existing := writer.find_dataset_by_hash(content_hash):
        writer.add_family_keys(existing, family_keys)
        if get_name_stem(existing.name) != get_name_stem(source.name):
            show_notice(f"{source}: the same data as {existing.name!r}, so it is counted once")
        return existing.id
    name = choose_unused_name(writer, content_hash, source.name, _get_qualified_name(source))
    inspection = loaded.inspection
    dataset_id = writer.add_dataset(content_hash, name, family_keys, inspection)
    if version:
        old_name, is_related = version.record.name, version.difference != "table"
        if is_related:
            link_datasets(writer, version.record.content_hash, content_hash)
        cause = _describe_difference(version, loaded)
        show_notice(
            f"{source}: {cause}, so it is added as a second dataset, {name!r}"
            f"{', in the same family' if is_related else ''}. "
            f"{_format_remove_command(writer, old_name)} deletes the earlier one and its results"
        )
    target_remark = f"{name}: target {inspection.target!r} ({inspection.target_reason})"
    show_notice("; ".join([target_remark, *inspection.list_remarks()]))
    return dataset_id


def _describe_difference(version: Version, loaded: LoadedDataset) -> str:
    old_name, old_target = version.record.name, version.inspection.target
    if version.difference == "table":
        return f"it has the name and the columns of {old_name!r}, but its rows differ"
    if old_target != loaded.inspection.target:
        return f"its target has changed since it was stored as {old_name!r}, from {old_target!r}"
    if version.difference == "options":
        return f"its reading options have changed since it was stored as {old_name!r}"
    cause = (
        "it was edited"
        if has_digest(version.record)
        else "it was edited, or its reading options changed,"
    )
    return f"{cause} since it was stored as {old_name!r}{_describe_changes(version, loaded)}"


def _add_problems(
    writer: CampaignWriter, dataset_id: int, dataset: Dataset, datasetoid_names: list[str]
) -> None:
    names = set(datasetoid_names)
    indices = [index for index, column in enumerate(dataset.columns) if column.name in names]
    for target_index in [dataset.target_index, *indices]:
        if writer.find_problem_id(dataset_id, target_index) is None:
            problem = _create_problem(dataset, target_index, writer.settings.protocol)
            writer.add_problem(dataset_id, problem)
            writer.set_attribute(Attribute.CONVERGENCE, None)  # new data may change the result


def _create_problem(
    dataset: Dataset, target_index: int, protocol: EvaluationProtocol
) -> NewProblem:
    problem = dataset.get_problem(target_index)
    class_counts = np.bincount(problem.y).tolist() if problem.classes else []
    return NewProblem(
        target_index=target_index,
        target_name=dataset.columns[target_index].name,
        is_datasetoid=target_index != dataset.target_index,
        row_count=len(problem.row_indices),
        attribute_count=len(problem.attribute_indices),
        fold_count=problem.count_folds(protocol.folds, protocol.repeats),
        class_counts=dict(zip(problem.classes, class_counts, strict=True)),
    )


def _get_qualified_name(source: Source) -> str:
    """Return the name prefixed with the file's directory, unless it has a prefix already."""
    if isinstance(source.origin, Path) and "/" not in source.name:
        return escape_surrogates(f"{source.origin.resolve().parent.name}/{source.name}")
    return source.name


def _disambiguate_names(sources: list[Source]) -> None:
    """Qualify the names that occur in more than one directory."""
    name_pairs = {(source.name, _get_qualified_name(source)) for source in sources}
    directory_counts = Counter(name for name, _ in name_pairs)
    for source in sources:
        if directory_counts[source.name] > 1:
            source.name = _get_qualified_name(source)
