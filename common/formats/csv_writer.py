"""Write CSV files that are safe from formula injection when opened in a spreadsheet."""

from pathlib import Path
from typing import Any

import pandas as pd


def write_csv(frame: pd.DataFrame, path: Path, encoding: str = "utf-8") -> None:
    """Write `frame` without its index, escaping formulas in the header and in text cells."""
    text_columns = frame.select_dtypes(exclude=["number", "bool", "datetime"])
    escaped_frame = frame.assign(
        **{str(name): escape_formulas(column) for name, column in text_columns.items()}
    )
    header = list(escape_formulas(frame.columns))
    escaped_frame.to_csv(path, index=False, header=header, encoding=encoding)


def escape_formulas(cells: Any) -> Any:
    """Prefix an apostrophe to each cell that a spreadsheet could evaluate as a formula."""
    return cells.astype("string").str.replace(r"^(\s*[=+\-@]|['\t\r])", r"'\1", regex=True)
