"""Dispatch a file to its reader. To add a format, write a reader and register it in `READERS`."""

import gzip
import logging
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from ..data.raw_table import RawTable
from ..data.read_options import ReadOptions
from ..data.table import Table
from ..errors import InputError
from .arff import read_raw_arff
from .c45 import read_c45
from .delimited import CellGrid, read_grid, read_raw_delimited
from .dialect import resembles_table
from .excel import read_sheet_grid, read_workbook
from .limits import MAX_BYTES, validate_byte_count
from .parquet import read_parquet
from .tokenizer import decode_text
from .type_inference import infer_table

logger = logging.getLogger(__name__)

WORKBOOK_EXTENSIONS = (".xlsx", ".xlsm", ".xls", ".ods")
READERS: dict[str, Callable[[bytes, ReadOptions], RawTable]] = {
    ".csv": read_raw_delimited,
    ".tsv": read_raw_delimited,
    ".txt": read_raw_delimited,
    ".arff": read_raw_arff,
    ".dat": read_raw_arff,
    ".data": read_c45,
    ".parquet": read_parquet,
    **dict.fromkeys(WORKBOOK_EXTENSIONS, read_workbook),
}
_DOCUMENT_STEM = re.compile(r"(?i)read.?me|licen[cs]e|change(s|log)|requirements|notice|codebook")
_PROBE_BYTES = 2**20


def is_data_file(path: Path) -> bool:
    """Return whether a file that was found in a directory should be read.

    Its extension decides, except that a `.txt` file must also start like a table.
    """
    stem, extension = split_file_name(path)
    if extension != ".txt":
        return extension in READERS
    if _DOCUMENT_STEM.match(stem) or not path.is_file():
        return False
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            return resembles_table(decode_text(file.read(_PROBE_BYTES)))
    except OSError, EOFError, zlib.error, InputError:
        return False


def split_file_name(path: Path) -> tuple[str, str]:
    """Return the stem and the lowercase format extension: `iris.CSV.gz` gives `iris` and `.csv`."""
    uncompressed_path = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    return uncompressed_path.stem, uncompressed_path.suffix.lower()


def read_table(path: Path, options: ReadOptions) -> Table:
    """Read `path` as `read_raw_table` does, and infer the column types."""
    return infer_table(read_raw_table(path, options), options)


def read_raw_table(
    path: Path, options: ReadOptions, *, text_columns: Iterable[str] = ()
) -> RawTable:
    """Read `path` with the reader for its extension.

    The cells of a delimited file are text, except in columns that are plainly measurements. Those
    in `text_columns` or `options.nominal` are always text.

    Raises `InputError` if the extension is unknown, or the file is unreadable or malformed.
    """
    options = replace(options, nominal=(*options.nominal, *text_columns))
    stem, extension = split_file_name(path)
    if extension == ".pq":  # the extension in the OpenML client's cache
        extension = ".parquet"
    if extension not in READERS:
        raise InputError(
            f"unknown file type {extension!r}; expected {', '.join(READERS)}, or one of them "
            "followed by .gz"
        )
    content = read_bytes(path)
    with convert_exceptions(extension):
        if extension == ".data" and (names_path := path.with_name(f"{stem}.names")).is_file():
            return read_c45(content, options, names_path.read_bytes())
        return READERS[extension](content, options)


def read_text_grid(path: Path) -> CellGrid:
    """Read a workbook, or else a delimited file, as text cells. Raises `InputError` on failure."""
    content, extension = read_bytes(path), split_file_name(path)[1]
    with convert_exceptions(extension):
        if extension in WORKBOOK_EXTENSIONS:
            return read_sheet_grid(content, ReadOptions(), as_text=True)
        return read_grid(content)


@contextmanager
def convert_exceptions(extension: str) -> Iterator[None]:
    """Convert what a parser raises for a malformed file to `InputError`, so that others go on."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except BaseException as error:
        # A panic in a Rust library is no `Exception`, and its class cannot be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        logger.debug("the %s reader failed", extension, exc_info=True)
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise InputError(f"not a readable {extension} file ({cause})") from None


def read_bytes(path: Path) -> bytes:
    """Return the content of `path`, decompressed if its name ends in `.gz`.

    Raises `InputError` if the file is unreadable, empty or larger than `MAX_BYTES`. The message
    omits `path`, which the caller adds.
    """
    try:
        validate_byte_count(path.stat().st_size)
        if path.suffix.lower() == ".gz":
            with gzip.open(path) as file:
                # Seeking measures the decompressed size without holding the content in memory.
                validate_byte_count(file.seek(MAX_BYTES + 1), "the decompressed file")
                file.seek(0)
                content = file.read()
        else:
            content = path.read_bytes()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"corrupt or truncated gzip file ({error})") from None
    except OSError as error:
        raise InputError(error.strerror) from None
    if not content:
        raise InputError("the file is empty")
    return content
