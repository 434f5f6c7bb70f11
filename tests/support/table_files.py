"""The plants table as CSV and ARFF text, and helpers for tests of reading tables."""

import numpy as np
from hypothesis import strategies as st
from metaloom.common.formats.delimited import read_raw_delimited
from metaloom.common.formats.type_inference import infer_table

from synthetic_data import make_plants

PLANTS = make_plants()
CSV = PLANTS.to_csv(index=False)
CSV_HEADER, CSV_ROWS = CSV.split("\n", 1)
ARFF_HEADER = (
    "@relation p\n@attribute weight real [0, 20]\n@ATTRIBUTE 'height'\tnumeric % it's in cm\n"
    "@attribute colour { red , green, 'blue', unused }\n@attribute soil{sand,clay}\n"
    "@attribute class {weed,crop}\n"
)
ARFF = f"{ARFF_HEADER}@data\n{CSV_ROWS}"
OPTIONAL_FLOATS = st.none() | st.floats(allow_nan=False, allow_infinity=False)


def write_file(path, content):
    """Write `content`, which is text or bytes, and return `path`."""
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read_delimited(content, options):
    return infer_table(read_raw_delimited(content, options), options)


def replace_line(text, line_number, new_line):
    lines = text.split("\n")
    lines[line_number - 1] = new_line
    return "\n".join(lines)


def decode_column(column):
    """Return the column's numbers or levels as a list, with None for a missing value."""
    if column.levels is None:
        return [None if np.isnan(value) else value for value in column.values]
    return [None if code < 0 else column.levels[code] for code in column.codes]


def decode_rows(table):
    return list(zip(*map(decode_column, table.columns), strict=True))


def get_column_summary(inspection, name):
    return {column.name: column for column in inspection.columns}[name]
