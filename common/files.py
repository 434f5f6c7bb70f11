"""Atomic file writes, and recognition of files by their content."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_MAX_SIGNATURE_BYTES = 2**16


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, then flush that file to disk and rename it to `path`.

    `path` never holds partial content, during the write or after a crash. If the block raises,
    `path` is unchanged. Missing parent directories are created.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary_path
        with temporary_path.open("r+b") as file:
            os.fsync(file)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def has_signature(path: Path, pattern: bytes) -> bool:
    """Return whether the file starts with a match of `pattern`, in which "." matches any byte."""
    with path.open("rb") as file:
        return re.match(pattern, file.read(_MAX_SIGNATURE_BYTES), re.DOTALL) is not None
