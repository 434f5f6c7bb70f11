"""Predict a table part by part, and write the results as they are computed."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from ...common.data.frame_metadata import build_frame
from ...common.data.sources import Source
from ...common.errors import InputError
from ...common.files import has_signature, write_atomically
from ...common.formats.csv_writer import escape_formulas
from ...common.formats.parquet_schema import read_column_names
from ...scheduler.storage.output_guard import OutputType, validate_output_files
from ..transformers import TableSchema
from .ensemble import FittedEnsemble

PREDICTION_COLUMN = "prediction"
PROBABILITY_PREFIX = "probability_"
OUTPUT_EXTENSIONS = (".csv", ".tsv", ".parquet")
# A spreadsheet evaluates neither a number nor a lone sign, so such a class is written as it is.
_INERT_TEXT = re.compile(r"[+-]?\d*\.?\d*")


def _is_prediction_file(path: Path) -> bool:
    names = read_column_names(path) or [""]
    if names[0] == PREDICTION_COLUMN:
        return all(name.startswith(PROBABILITY_PREFIX) for name in names[1:])
    return has_signature(path, rb'"prediction"([,\t]"probability_([^"]|"")*")*\n')


def iter_predictions(
    schema: TableSchema, ensemble: FittedEnsemble, classes: Any, source: Source, notes: list[str]
) -> Iterator[pa.Table]:
    """Yield the predictions for consecutive parts of `source`, and add the reader's `notes`."""
    for columns in schema.iter_source_columns(source, notes):
        averages = ensemble.predict_proba(build_frame(columns))
        predicted = ensemble.predict_targets(averages)
        if classes is None:
            yield pa.table({PREDICTION_COLUMN: predicted})
        else:
            names = [PREDICTION_COLUMN, *(f"{PROBABILITY_PREFIX}{label}" for label in classes)]
            labels = pa.array(classes).take(predicted)
            yield pa.table([labels, *np.ascontiguousarray(averages.T)], names)


def write_predictions(tables: Iterable[pa.Table], path: Path) -> int:
    """Write `tables` to one file in the format of its extension, and return the row count."""
    row_count, writer, is_parquet = 0, None, path.suffix.lower() == ".parquet"
    with write_atomically(path) as temporary_path, ExitStack() as stack:
        for table in tables:
            table = table if is_parquet else _escape_labels(table)
            if writer is None and is_parquet:
                writer = stack.enter_context(
                    pyarrow.parquet.ParquetWriter(temporary_path, table.schema)
                )
            elif writer is None:
                options = pyarrow.csv.WriteOptions(
                    delimiter="\t" if path.suffix.lower() == ".tsv" else ","
                )
                writer = stack.enter_context(
                    pyarrow.csv.CSVWriter(temporary_path, table.schema, write_options=options)
                )
            writer.write_table(table)
            row_count += len(table)
    return row_count


def validate_prediction_output(path: Path, source: Source | None = None) -> None:
    """Raise `InputError` unless the predictions for `source` may be written to `path`."""
    validate_output_files(
        [path],
        OutputType(_is_prediction_file, "is not an earlier output of predict"),
        {source.origin: "the input"} if source and isinstance(source.origin, Path) else {},
    )
    if path.suffix.lower() not in OUTPUT_EXTENSIONS:
        raise InputError(f"out must end in {', '.join(OUTPUT_EXTENSIONS)}; got {path}")


def _escape_labels(table: pa.Table) -> pa.Table:
    labels = table.column(0)
    if labels.type == pa.bool_():  # spelled as in the names of the probability columns
        return table.set_column(0, PREDICTION_COLUMN, pc.if_else(labels, "True", "False"))
    if labels.type != pa.string():
        return table
    encoded = labels.combine_chunks().dictionary_encode()
    texts = encoded.dictionary.to_pandas()
    escaped = texts.where(texts.str.fullmatch(_INERT_TEXT), escape_formulas(texts))
    return table.set_column(
        0, PREDICTION_COLUMN, pa.array(escaped, pa.string()).take(encoded.indices)
    )
