"""Parse `datasets.csv`, which gives the target, group and column options of a directory's files."""

import logging
from dataclasses import dataclass, fields
from pathlib import Path

from msgspec.structs import replace

from ..errors import InputError
from ..export_signatures import is_exported_file
from ..formats.delimited import read_grid
from ..formats.readers import read_bytes
from .read_options import SPLIT_COLUMN_OPTIONS, ReadOptions, has_split_option

logger = logging.getLogger(__name__)

MANIFEST_NAME = "datasets.csv"


@dataclass(frozen=True)
class ManifestEntry:
    """One row of a manifest. The defaults describe a file that is not listed."""

    target: str | None = None
    group: str | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    nominal: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    group_column: str | None = None
    time_column: str | None = None
    fold_column: str | None = None

    def merge_options(self, options: ReadOptions, *, prefer_options_target: bool) -> ReadOptions:
        """Return `options` with this entry's column lists appended and its other values applied.

        If both have a target or a split, the entry's is used unless `prefer_options_target`.
        """
        split_columns = {name: getattr(self, name) for name in SPLIT_COLUMN_OPTIONS}
        if any(split_columns.values()) and not (
            prefer_options_target and has_split_option(options)
        ):
            options = replace(options, **split_columns, random_split=False, splitter=None)
        if prefer_options_target:
            target = options.target or self.target
        else:
            target = self.target or options.target
        return replace(
            options,
            target=target,
            ignore=options.ignore + self.ignore,
            keep=options.keep + self.keep,
            nominal=options.nominal + self.nominal,
            numeric=options.numeric + self.numeric,
        )


Manifest = dict[Path, ManifestEntry]
_OPTIONAL_COLUMNS = [field.name for field in fields(ManifestEntry)]


def read_manifest(directory: Path) -> Manifest:
    """Map each file listed in the manifest of `directory` to its entry. Empty without a manifest.

    Raises `InputError` if the manifest is malformed, or lists a file twice with different values.
    """
    path = directory / MANIFEST_NAME
    if not path.is_file() or is_exported_file(path):  # an export has a table of this name
        return {}
    try:
        rows_by_path = _read_rows(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    logger.debug("%s lists %d files", path, len(rows_by_path))
    return {data_path: _parse_entry(row) for data_path, row in rows_by_path.items()}


def _read_rows(path: Path) -> dict[Path, dict[str, str]]:
    grid = read_grid(read_bytes(path))
    field_names = [name.lower() for name in grid.names]
    if "file" not in field_names:
        raise InputError(
            f"the header has no column `file`; the optional ones are {', '.join(_OPTIONAL_COLUMNS)}"
        )
    for index, (name, cells) in enumerate(zip(field_names, grid.columns, strict=True)):
        if not name and not any(cells.to_pylist()):  # a spreadsheet saves such trailing columns
            continue
        if name not in ("file", *_OPTIONAL_COLUMNS):
            raise InputError(
                f"unknown column {grid.names[index]!r}; the columns are file, "
                f"{', '.join(_OPTIONAL_COLUMNS)}"
            )
        if name in field_names[:index]:
            raise InputError(f"the header has the column {name!r} twice")
    rows_by_path: dict[Path, dict[str, str]] = {}
    for cells in zip(*(column.to_pylist() for column in grid.columns), strict=True):
        row = dict(zip(field_names, cells, strict=True))
        if rows_by_path.setdefault(path.parent / row["file"], row) != row:
            raise InputError(f"file {row['file']!r} is listed twice, with different settings")
    return rows_by_path


def _parse_entry(row: dict[str, str]) -> ManifestEntry:
    def split_names(field_name: str) -> tuple[str, ...]:
        return tuple(name.strip() for name in row.get(field_name, "").split(";") if name.strip())

    return ManifestEntry(
        target=row.get("target") or None,
        group=row.get("group") or None,
        ignore=split_names("ignore"),
        keep=split_names("keep"),
        nominal=split_names("nominal"),
        numeric=split_names("numeric"),
        **{name: row.get(name) or None for name in SPLIT_COLUMN_OPTIONS},
    )
