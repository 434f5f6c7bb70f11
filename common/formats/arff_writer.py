"""Write ARFF."""

from collections.abc import Mapping, Sequence

import pandas as pd

_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"})


def format_arff(frame: pd.DataFrame, nominal_values: Mapping[str, Sequence[str]] = {}) -> str:
    """Format `frame`, without its index, as a dense ARFF document.

    A column named in `nominal_values` is declared with those levels and written unquoted, so its
    levels must need no quoting. Other columns are NUMERIC or STRING, according to their dtype.
    Only NUMERIC columns may have missing values.
    """
    header, cell_columns = ["@RELATION metaloom"], []
    for label, values in frame.items():
        name = str(label)
        if name in nominal_values:
            arff_type, cells = f"{{{', '.join(nominal_values[name])}}}", values
        elif pd.api.types.is_numeric_dtype(values):
            arff_type, cells = "NUMERIC", values.map(repr).where(values.notna(), "?")
        else:
            arff_type, cells = "STRING", values.map(_quote_string)
        is_plain_name = name.replace("_", "").replace(".", "").isalnum()
        header.append(f"@ATTRIBUTE {name if is_plain_name else _quote_string(name)} {arff_type}")
        cell_columns.append(cells)
    rows = map(",".join, zip(*cell_columns, strict=True))
    return "\n".join([*header, "@DATA", *rows, ""])


def _quote_string(text: str) -> str:
    return f"'{text.translate(_ESCAPES)}'"
