"""Checks that keep an output from overwriting a campaign's files, answers or the user's data.

An existing file is replaced only if its content shows that it is an earlier output of the same
type. The paths that a campaign or SQLite uses are refused even if they do not exist yet.
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ...common.errors import InputError
from ...common.files import has_signature
from .paths import (
    BUILTIN_DIRECTORY,
    CONTROL_NAME,
    DATABASE_NAME,
    DATASET_DIRECTORY_NAME,
    LOCK_NAME,
    PREDICTION_DIRECTORY_NAME,
    has_campaign,
)

_CAMPAIGN_ENTRY_NAMES = (LOCK_NAME, CONTROL_NAME, DATASET_DIRECTORY_NAME, PREDICTION_DIRECTORY_NAME)
_JOURNAL_NAME_PATTERN = re.compile(r"(?is)(.+)-(journal|wal|shm)")


@dataclass(frozen=True)
class OutputType:
    """A type of output, and the test for the existing files that it may replace."""

    is_replaceable: Callable[[Path], bool]  # receives a regular file that is not empty
    refusal_reason: str  # completes the sentence "PATH already exists and ..."
    allow_builtin_directory: bool = False


def validate_output_files(
    paths: Iterable[Path], output_type: OutputType, protected_paths: Mapping[Path, str] = {}
) -> None:
    """Raise `InputError` unless a file of `output_type` may be written to each of `paths`.

    `protected_paths` maps the command's inputs and other outputs, which need not exist, to their
    descriptions. No file is changed.
    """
    for path in paths:
        reason = (
            _find_protected_path_conflict(path, protected_paths)
            or _find_location_conflict(path, allow_builtin=output_type.allow_builtin_directory)
            or _find_content_conflict(path, output_type)
            or _find_permission_conflict(path)
        )
        if reason:
            raise InputError(f"{path} {reason}; choose another path")


def validate_output_directory(path: Path) -> None:
    """Raise `InputError` if the directory `path` belongs to a campaign or the builtin meta-data."""
    if reason := _find_location_conflict(path, allow_builtin=False):
        raise InputError(f"{path} {reason}; choose another path")


def is_sqlite_database(path: Path) -> bool:
    """Return whether `path` is a file with the header of an SQLite database."""
    return path.is_file() and has_signature(path, rb"SQLite format 3\x00")


def _is_same_path(first_path: Path, second_path: Path) -> bool:
    """Return whether two paths, which need not exist, refer to one file or directory."""
    first_path, second_path = first_path.resolve(), second_path.resolve()
    if first_path.exists() and second_path.exists():
        return first_path.samefile(second_path)
    return first_path == second_path


def _find_protected_path_conflict(path: Path, protected_paths: Mapping[Path, str]) -> str | None:
    database_path = _get_journal_database(path)
    for protected_path, description in protected_paths.items():
        if _is_same_path(path, protected_path):
            return f"is {description}"
        if database_path and _is_same_path(database_path, protected_path):
            return f"is reserved for the journal of {description}"
    return None


def _find_location_conflict(path: Path, *, allow_builtin: bool) -> str | None:
    """Return why nothing may be created at `path`, or None."""
    # A write creates missing directories, even those that a later ".." leaves.
    missing_directories = [parent for parent in path.parents if not parent.exists()]
    # Either a link or its target may belong to a campaign, so both forms are checked.
    for location in (
        Path(os.path.normpath(path.absolute())),
        _resolve_parent(path),
        path.resolve(),
        *map(Path.resolve, missing_directories),
    ):
        for entry in (location, *location.parents):
            if description := _describe_reserved_path(entry, allow_builtin=allow_builtin):
                return f"is {description}" if entry == location else f"is inside {description}"
        for parent in location.parents:
            if parent.exists() and not parent.is_dir():
                return f"is inside {parent}, which is not a directory"
    return None


def _describe_reserved_path(path: Path, *, allow_builtin: bool) -> str | None:
    """Return what the absolute `path` is reserved for, or None if it is not reserved."""
    name = path.name.casefold()  # the file system may be case-insensitive
    if not allow_builtin and _is_same_path(path, BUILTIN_DIRECTORY):
        return "the directory of the builtin meta-data"
    # In any directory, a file of this name would be opened as a campaign.
    if name == DATABASE_NAME and not path.is_dir():
        return f"the path of a campaign's database, {path}"
    if name in _CAMPAIGN_ENTRY_NAMES and has_campaign(path.parent):
        return f"the {name!r} of the campaign in {path.parent}"
    database_path = _get_journal_database(path)
    if database_path and is_sqlite_database(database_path):
        return f"the journal of the database {database_path}"
    return None


def _find_permission_conflict(path: Path) -> str | None:
    """Return why `path` cannot be created, so that no work is done for an output that fails."""
    directory = next(parent for parent in path.absolute().parents if parent.exists())
    return None if os.access(directory, os.W_OK | os.X_OK) else f"is in read-only {directory}"


def _find_content_conflict(path: Path, output_type: OutputType) -> str | None:
    """Return why the existing file at `path` may not be replaced, or None."""
    path = _resolve_parent(path)
    if not path.exists():
        return None
    if not path.is_file():
        return "already exists and is not a regular file"
    # An empty file, as from mktemp, has no content to lose. A link to one may be /dev/stdout.
    if path.stat().st_size == 0 and not path.is_symlink():
        return None
    if output_type.is_replaceable(path):
        return None
    return f"already exists and {output_type.refusal_reason}"


def _get_journal_database(path: Path) -> Path | None:
    """Return the database whose journal SQLite would store at `path`, or None."""
    match = _JOURNAL_NAME_PATTERN.fullmatch(path.name)
    return path.parent / match[1] if match else None


def _resolve_parent(path: Path) -> Path:
    """Return the directory entry that a rename to `path` replaces: a link, not its target."""
    return Path(os.path.normpath(path.parent.resolve() / path.name))
