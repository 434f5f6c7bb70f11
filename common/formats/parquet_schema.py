"""Read the schema of a Parquet file without its rows."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet


def read_column_names(path: Path) -> list[str]:
    """Return the names of the columns, or an empty list if `path` is not a Parquet file."""
    with path.open("rb") as file:
        try:
            return list(pyarrow.parquet.read_schema(file).names)
        except pa.ArrowException, OSError:  # PyArrow raises OSError for a corrupt footer
            return []
