"""Input size limits. Reading a table takes several times its text's size in memory."""

from ..errors import InputError

MAX_BYTES = 2 * 10**9
MAX_COLUMNS = 50_000
MAX_CELLS = 500_000_000
MAX_ROW_BYTES = 16 * 2**20


def validate_byte_count(byte_count: int, subject: str = "the file") -> None:
    """Raise `InputError`, naming `subject`, if `byte_count` exceeds `MAX_BYTES`."""
    if byte_count > MAX_BYTES:
        raise InputError(f"{subject} exceeds the limit of {MAX_BYTES / 1e9:g} GB; use a sample")


def validate_shape(row_count: int, column_count: int) -> None:
    """Raise `InputError` if a table of this shape exceeds `MAX_COLUMNS` or `MAX_CELLS`."""
    if column_count > MAX_COLUMNS:
        raise InputError(f"the table has {column_count:,} columns; the limit is {MAX_COLUMNS:,}")
    if row_count * column_count > MAX_CELLS:
        raise InputError(
            f"{row_count:,} rows of {column_count:,} columns exceed the limit of "
            f"{MAX_CELLS:,} cells"
        )


def create_row_size_error(location: str) -> InputError:
    """Create the error for a row longer than `MAX_ROW_BYTES`. `location` identifies the row."""
    return InputError(f"a row exceeds the limit of {MAX_ROW_BYTES >> 20} MB; {location}")
