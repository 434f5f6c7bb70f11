"""Resolve a `data` argument (files, directories, DataFrames, OpenML addresses) to sources."""

import logging
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pyarrow as pa
from msgspec.structs import replace

from ..config.settings import Task
from ..errors import InputError
from ..export_signatures import is_exported_file, is_prediction_file
from ..formats.dataframe import ArrowStream, Frame, read_raw_frame
from ..formats.readers import READERS, is_data_file, read_raw_table, split_file_name
from ..formats.type_inference import infer_table
from ..text import escape_surrogates
from .builder import LoadedDataset, build_dataset
from .manifest import MANIFEST_NAME, ManifestEntry, read_manifest
from .openml import OPENML_ADDRESS, download_dataset, format_address, resolve_dataset_ids
from .raw_table import RawTable
from .read_options import ReadOptions
from .table import Table

logger = logging.getLogger(__name__)

TASK_SAMPLE_SIZE = 5

DataItem = str | os.PathLike[str] | Frame
DataInput = DataItem | Iterable[DataItem] | Mapping[str, DataItem]


@dataclass(eq=False)
class Source:
    """One table that has not been read yet, and the options to read it with.

    `origin` is a file, a DataFrame or an OpenML ID. Sources with the same `group` are one family.
    `target_reason`, if set, replaces the one in the inspection.
    """

    name: str
    origin: Path | Frame | int
    options: ReadOptions
    group: str | None = None
    target_reason: str | None = None
    _cached_dataset: LoadedDataset | None = None
    _declared_ignored: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.name = escape_surrogates(self.name)

    def __str__(self) -> str:
        return escape_surrogates(self.origin) if isinstance(self.origin, Path) else self.name

    @contextmanager
    def open_table(self) -> Iterator[Table]:
        """Yield the table with its inferred types. Raises errors as `open_raw_table` does."""
        with self.open_raw_table() as raw_table:
            table = infer_table(raw_table, self.options)
            raw_table.columns = []  # frees the cells while the block runs
            yield table

    @contextmanager
    def open_raw_table(self, *, text_columns: Iterable[str] = ()) -> Iterator[RawTable]:
        """Read and yield the table before type inference. `read_raw_table` explains `text_columns`.

        An `InputError` or `MemoryError`, from reading or from the block, is raised again as an
        `InputError` that starts with this source's path or name.
        """
        try:
            if isinstance(self.origin, int):
                self._download_from_openml(self.origin)
            if isinstance(self.origin, pa.RecordBatchReader):  # it can be read only once
                self.origin = pa.table(self.origin)
            if isinstance(self.origin, Path):
                table = read_raw_table(self.origin, self.options, text_columns=text_columns)
                table.declared_ignored.update(self._declared_ignored)
                yield table
            else:
                yield read_raw_frame(self.origin)
        except InputError as error:
            raise InputError(f"{self}: {error}") from None
        except MemoryError:
            raise InputError(f"{self}: the table does not fit in memory; use a sample") from None

    def load_dataset(self) -> LoadedDataset:
        """Read the table and build its dataset. Raises `InputError` if it is unusable."""
        start_time = time.perf_counter()
        with self.open_table() as table:
            loaded = build_dataset(table, self.options)
        loaded.inspection.target_reason = self.target_reason or loaded.inspection.target_reason
        logger.debug("read %s in %.3f s", str(self), time.perf_counter() - start_time)
        return loaded

    def detect_task(self) -> Task:
        """Return the task that the target implies, and cache the dataset for `read_for_task`."""
        self._cached_dataset = self.load_dataset()
        return self._cached_dataset.inspection.task

    def read_for_task(self, task: Task | None) -> LoadedDataset:
        """Read the dataset for a campaign whose task is `task`. None accepts either task.

        Regression accepts a numeric target that would otherwise be read as classes.
        Classification raises `InputError` for a numeric target with many distinct values, unless
        `options.task` requests classification.
        """
        cached, self._cached_dataset = self._cached_dataset, None
        if task == "regression":
            self.options = replace(self.options, task=task)
        loaded = cached if cached and cached.inspection.task == task else self.load_dataset()
        if task and loaded.inspection.task != task:
            raise InputError(
                f"{self}: the target {loaded.inspection.target!r} looks like a quantity, but the "
                "task is classification; choose another with --target, pass --task "
                "classification, or use a campaign or a metric for regression"
            )
        return loaded

    def _download_from_openml(self, dataset_id: int) -> None:
        """Replace `origin` with the downloaded file, and apply OpenML's defaults to `options`."""
        download, options = download_dataset(dataset_id), self.options
        self.options = download.apply_defaults(options)
        self.name, self.origin, self.group = download.name, download.path, f"openml:{download.name}"
        self._declared_ignored = download.ignored_columns
        self.target_reason = "from OpenML" if download.target and not options.target else None


def infer_task(sources: list[Source]) -> Task:
    """Return the majority task of the first `TASK_SAMPLE_SIZE` readable sources.

    A tie gives classification.
    """
    tasks: list[Task] = []
    for source in sources:
        with suppress(InputError):
            tasks.append(source.detect_task())
        if len(tasks) == TASK_SAMPLE_SIZE:
            break
    return "regression" if 2 * tasks.count("regression") > len(tasks) else "classification"


def find_sources(
    data: DataInput, options: ReadOptions, *, prefer_options_target: bool = False
) -> list[Source]:
    """Expand `data` to one source per table, without reading the tables.

    A target in a directory's `datasets.csv` overrides `options.target`, unless
    `prefer_options_target` is true. Raises `InputError` for an item of an unsupported type, a
    directory without data files, a malformed `datasets.csv` or an unresolvable OpenML address.
    """
    if isinstance(data, str | os.PathLike | ArrowStream):
        data = [data]
    named_items = data.items() if isinstance(data, Mapping) else ((None, item) for item in data)
    resolver = _PathResolver(options, prefer_options_target=prefer_options_target)
    sources = []
    for name, item in named_items:
        if isinstance(item, ArrowStream):
            sources.append(Source(str(name or "data"), item, options))
        elif not isinstance(item, str | os.PathLike):
            raise InputError(f"data must be paths or DataFrames; got {type(item).__name__}")
        elif OPENML_ADDRESS.fullmatch(str(item)):
            for dataset_id in resolve_dataset_ids(str(item)):
                sources.append(Source(format_address(dataset_id), dataset_id, options))
        elif (path := Path(item).expanduser()).is_dir():
            sources += resolver.resolve_directory(path)
        else:
            source = resolver.resolve_file(path, root=path.parent)
            source.name = escape_surrogates(name or source.name)
            sources.append(source)
    return sources


def find_single_source(data: DataInput, options: ReadOptions) -> Source:
    """Return the one table that `data` refers to. Raises `InputError` if there are more or none."""
    sources = find_sources(data, options, prefer_options_target=True)
    if len(sources) != 1:
        raise InputError(f"data must be one file, but {data} contains {len(sources)}")
    return sources[0]


class _PathResolver:
    """Creates the sources for paths. It reads each directory's manifest once."""

    def __init__(self, options: ReadOptions, *, prefer_options_target: bool) -> None:
        self._options = options
        self._prefer_options_target = prefer_options_target
        self._read_manifest = cache(read_manifest)

    def resolve_directory(self, root: Path) -> list[Source]:
        """Create a source for each data file under `root`, and each file that a manifest lists."""
        paths = set(_find_data_files(root))
        for directory in {root} | {path.parent for path in paths}:
            paths |= set(self._read_manifest(directory))
        if not paths:
            raise InputError(f"{root}: the directory has no {', '.join(READERS)} files")
        logger.debug("found %d data files in %s", len(paths), root)
        return [self.resolve_file(path, root) for path in sorted(paths)]

    def resolve_file(self, path: Path, root: Path) -> Source:
        """Create a source from the entry in the manifest beside `path`, or else in `root`."""
        entry = (
            self._read_manifest(path.parent).get(path)
            or self._read_manifest(root).get(path)
            or ManifestEntry()
        )
        options = entry.merge_options(
            self._options, prefer_options_target=self._prefer_options_target
        )
        uses_entry_target = entry.target is not None and options.target == entry.target
        target_reason = f"from {MANIFEST_NAME}" if uses_entry_target else None
        return Source(split_file_name(path)[0], path, options, entry.group, target_reason)


def _find_data_files(root: Path) -> Iterator[Path]:
    """Yield data files recursively, except hidden files, exports and a campaign's datasets."""
    for parent, subdirectories, file_names in os.walk(root):
        is_campaign = "campaign.db" in file_names
        has_export = any(name in file_names for name in ("campaign.json", "description.txt"))
        subdirectories[:] = [
            name
            for name in subdirectories
            if not name.startswith(".") and not (is_campaign and name == "datasets")
        ]
        for name in file_names:
            if name.startswith((".", "~")) or name == MANIFEST_NAME:
                continue
            path = Path(parent, name)
            if path.parent.name == "predictions" and is_prediction_file(path):
                continue
            if is_data_file(path) and not (has_export and is_exported_file(path)):
                yield path
