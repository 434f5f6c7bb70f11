"""Detect a delimited file's delimiter and header, and the title lines above its table."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

from ..errors import InputError
from .header_detection import MIN_EVIDENCE_ROWS, SAMPLE_ROW_COUNT, detect_header
from .limits import MAX_ROW_BYTES, validate_shape

DELIMITERS = ",\t;|"

_LINE = re.compile(r"[^\n]*\n|[^\n]+")

# The csv module has only a process-wide limit, none per reader.
csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


@dataclass
class CsvRecord:
    """One row's stripped cells, with its first line number and its character range in the text."""

    line_number: int
    start_offset: int
    end_offset: int
    cells: list[str]


@dataclass
class CsvDialect:
    """The delimiter, column names and position of the table in a delimited file."""

    delimiter: str
    names: list[str]
    header_line_number: int  # of the first data row if there is no header
    body_offset: int  # the character offset at which the data rows start
    sample: list[CsvRecord]  # the first data rows
    notes: list[str]
    line_offset: int = 0  # the number of lines before the text, if that is a later part of a file


def detect_dialect(text: str, known_names: Collection[str] = ()) -> CsvDialect:
    """Choose one of `DELIMITERS` and locate the header, from the first `SAMPLE_ROW_COUNT` rows.

    A first line that is one of `known_names` heads a single column, whatever its cells contain.
    Raises `InputError` if `text` has no rows, has too many columns, or has a header that does not
    match its rows.
    """
    delimiter, sample = _sample_records(text)
    if not sample:
        raise InputError("the file is empty")
    name, *other_cells = sample[0].cells
    if name in known_names and not other_cells and all(name not in r.cells for r in sample[1:]):
        delimiter, sample = ",", list(islice(iterate_records(text, ","), SAMPLE_ROW_COUNT))
    column_count = _infer_column_count(sample)
    validate_shape(0, column_count)
    rows, line_numbers = [r.cells for r in sample], [r.line_number for r in sample]
    header = detect_header(rows, line_numbers, column_count)
    first_record = sample[header.start_index]
    has_header = header.body_index > header.start_index
    return CsvDialect(
        delimiter,
        header.names,
        first_record.line_number,
        first_record.end_offset if has_header else first_record.start_offset,
        sample[header.body_index :],
        header.notes,
    )


def resembles_table(text: str) -> bool:
    """Return whether `text` starts with evenly delimited rows, as prose and logs do not."""
    delimiter, sample = _sample_records(text)
    even_share, column_count = _score_sample(sample)
    filled_row_count = sum(sum(map(bool, record.cells)) > 1 for record in sample)
    # Lines of prose often have one comma each, and indented ones a tab before their only text.
    return (
        even_share >= 0.8
        and column_count >= (2 if delimiter == "\t" else 3)
        and filled_row_count >= max(MIN_EVIDENCE_ROWS, len(sample) / 2)
    )


def _sample_records(text: str) -> tuple[str, list[CsvRecord]]:
    """Return the one of `DELIMITERS` that splits the first rows most evenly, and those rows."""
    samples = {
        delimiter: list(islice(iterate_records(text, delimiter), SAMPLE_ROW_COUNT))
        for delimiter in DELIMITERS
    }
    return max(samples.items(), key=lambda item: _score_sample(item[1]))


def iterate_records(text: str, delimiter: str, offset: int = 0) -> Iterator[CsvRecord]:
    """Yield the non-empty rows of `text`, starting at the character `offset`."""
    blank = rf"[\s{re.escape(delimiter)}]*+"
    empty_cells = re.compile(rf'{blank}(?:""(?!"){blank})*+')
    end_offset = offset

    def iterate_lines() -> Iterator[str]:
        nonlocal end_offset
        while match := _LINE.match(text, end_offset):
            end_offset = match.end()
            yield match[0]

    reader = csv.reader(iterate_lines(), delimiter=delimiter, skipinitialspace=True)
    start_offset, line_number = 0, 1
    while True:
        # One match skips any number of empty rows, which the csv module would parse one by one.
        filled_offset = empty_cells.match(text, end_offset).end()  # type: ignore[union-attr]
        if filled_offset == len(text):
            return
        end_offset = text.rfind("\n", end_offset, filled_offset) + 1 or end_offset
        line_number += text.count("\n", start_offset, end_offset)
        start_offset = end_offset
        try:
            cells = list(map(str.strip, next(reader)))
        except csv.Error:
            # A cell exceeds the field size limit. Yield the row as one cell, so that the caller
            # can report its line number.
            yield CsvRecord(line_number, start_offset, end_offset, [text[start_offset:end_offset]])
            return
        if any(cells):
            yield CsvRecord(line_number, start_offset, end_offset, cells)


def _infer_column_count(sample: list[CsvRecord]) -> int:
    """Return the most frequent row length, preferring lengths above 1."""
    frequencies = Counter(len(record.cells) for record in sample)
    return max(frequencies, key=lambda length: (length > 1, frequencies[length]))


def _score_sample(sample: list[CsvRecord]) -> tuple[float, int]:
    """Score a delimiter by the fraction of rows with the most frequent length, then that length."""
    column_count = _infer_column_count(sample) if sample else 0
    if column_count < 2:
        return 0, 0
    return sum(len(record.cells) == column_count for record in sample) / len(sample), column_count
