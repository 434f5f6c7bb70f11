"""Find the datasets of a campaign that come from the same table as a source, or as each other."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple

import msgspec

from ...common.data.builder import LoadedDataset
from ...common.data.dataset import Dataset
from ...common.data.sources import Source
from ...common.data.split import Split
from ...common.errors import InputError
from ..storage.export_queries import query_datasets
from ..storage.paths import get_dataset_path
from ..storage.records import DatasetRecord
from ..storage.writer import CampaignWriter
from .reading_comparison import (
    StoredInspection,
    has_same_cells,
    has_same_options,
    share_most_rows,
)
from .source_keys import BYTES_PREFIX, SourceKeys, get_verified_key

# What differs between a source and a stored dataset: only the release's rules for reading, the
# reading options, the cells, or everything but the names of the table and its columns.
Difference = Literal["rules", "options", "cells", "table"]
_DIFFERENCES: tuple[Difference, ...] = ("rules", "options", "cells", "table")


class Version(NamedTuple):
    """A stored dataset that resembles a source, and has another hash."""

    record: DatasetRecord
    inspection: StoredInspection
    difference: Difference


def get_name_stem(name: str) -> str:
    """Return a dataset's name without the directory and the hash that make it unique."""
    return name.rpartition("/")[2].partition("@")[0]


class VersionIndex:
    """The datasets that the campaign of `writer` has now, by family key and by name."""

    def __init__(self, writer: CampaignWriter) -> None:
        self._writer = writer
        self._records_by_key = defaultdict(list)
        self._records_by_stem = defaultdict(list)
        for record in writer.get_datasets():
            self._records_by_stem[get_name_stem(record.name)].append(record)
            for key in record.family_keys:
                self._records_by_key[key].append(record)

    def find_version(
        self, source: Source, loaded: LoadedDataset, keys: SourceKeys
    ) -> Version | None:
        """Return the stored dataset that differs least from `source`, the latest among equals."""
        records = [*self._records_by_stem.get(get_name_stem(source.name), ())]
        for key in keys.to_set() - {keys.group}:
            records += self._records_by_key.get(key, ())
        versions = [
            Version(record, inspection, difference)
            for record in {record.id: record for record in records}.values()
            if (inspection := self._get_inspection(record))
            and (difference := self._compare_source(record, inspection, source, loaded, keys))
        ]
        return min(
            versions,
            key=lambda version: (_DIFFERENCES.index(version.difference), -version.record.id),
            default=None,
        )

    def load_dataset(self, record: DatasetRecord, current: Dataset | None = None) -> Dataset | None:
        """Return the stored copy, or else `current` if only its split differs, or else None."""
        content_hash = record.content_hash
        with suppress(InputError):
            return Dataset.load(
                get_dataset_path(self._writer.directory, content_hash), content_hash
            )
        unsplit = current and replace(current, split=Split())
        return unsplit if unsplit and unsplit.hash == content_hash else None

    def link_versions(self) -> None:
        """Make one family of the datasets with the same name and columns, and mostly equal rows.

        That relates campaigns in which different releases read one file from different paths.
        """
        for records in self._records_by_stem.values():
            records_by_columns: dict[tuple[str, ...], list[DatasetRecord]] = defaultdict(list)
            for record in records:
                if inspection := self._get_inspection(record):
                    records_by_columns[tuple(inspection.column_names)].append(record)
            for group in records_by_columns.values():
                verified = [record for record in group if _is_verified(record)]
                for old, new in product([r for r in group if not _is_verified(r)], verified):
                    if self._is_same_table(old, new):
                        link_datasets(self._writer, old.content_hash, new.content_hash)

    @cached_property
    def _inspection_texts(self) -> dict[int, str]:
        texts = query_datasets(self._writer)["inspection"]
        return dict(zip(texts.index, texts, strict=True))

    def _get_inspection(self, record: DatasetRecord) -> StoredInspection | None:
        return msgspec.json.decode(self._inspection_texts[record.id], type=StoredInspection | None)

    def _is_same_table(self, first: DatasetRecord, second: DatasetRecord) -> bool:
        first_dataset, second_dataset = self.load_dataset(first), self.load_dataset(second)
        if first_dataset and second_dataset:
            return share_most_rows(first_dataset, second_dataset)
        inspections = filter(None, map(self._get_inspection, (first, second)))
        return len({item.rows + item.rows_without_target for item in inspections}) == 1

    def _compare_source(
        self,
        record: DatasetRecord,
        inspection: StoredInspection,
        source: Source,
        loaded: LoadedDataset,
        keys: SourceKeys,
    ) -> Difference | None:
        """Return what differs, or None if `source` is no version of `record`."""
        stored_keys = set(record.family_keys)
        if stored_keys & keys.readings:
            return "rules"
        has_same_bytes = keys.bytes in stored_keys
        has_same_names = inspection.column_names == [column.name for column in loaded.columns]
        has_same_content = keys.content in stored_keys
        stored = self.load_dataset(record, loaded.dataset) if has_same_names else None
        # A release that recorded neither bytes nor options: the stored data is the evidence.
        if (
            not _is_verified(record)
            and has_same_names
            and (has_same_bytes or not has_digest(record))
        ):
            if not has_same_options(inspection, loaded, source.options):
                has_same_bytes = has_same_bytes or has_same_content
            elif _is_unchanged(stored, inspection, source, loaded, has_same_content):
                return "rules"
        is_same_file = keys.path in stored_keys
        if not is_same_file and get_name_stem(record.name) != get_name_stem(source.name):
            return None
        if has_same_bytes:
            return "options"
        if is_same_file or has_same_content or (stored and share_most_rows(stored, loaded.dataset)):
            return "cells"
        return "table" if has_same_names else None


def link_datasets(writer: CampaignWriter, first_hash: str, second_hash: str) -> None:
    """Make two stored datasets one family."""
    for content_hash in (first_hash, second_hash):
        if record := writer.find_dataset_by_hash(content_hash):
            writer.add_family_keys(record, [f"version:{first_hash}"])


def has_digest(record: DatasetRecord) -> bool:
    """Return whether the campaign has recorded the bytes of a dataset's source."""
    return any(key.startswith(BYTES_PREFIX) for key in record.family_keys)


def _is_verified(record: DatasetRecord) -> bool:
    return get_verified_key(record.content_hash) in record.family_keys


def _is_unchanged(
    stored: Dataset | None,
    inspection: StoredInspection,
    source: Source,
    loaded: LoadedDataset,
    has_same_content: bool,
) -> bool:
    if inspection.rows + inspection.rows_without_target != len(loaded.columns[0].values):
        return False
    if stored:
        return has_same_cells(stored, inspection, loaded, source.options)
    # Without the stored data, only a column of another kind can explain other content.
    summaries = zip(inspection.columns, loaded.inspection.columns, strict=True)
    return has_same_content or any(old.kind != new.kind for old, new in summaries)
