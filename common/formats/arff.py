"""Read ARFF, including the deviations found in Weka and KEEL files.

This module parses the header and normalizes irregular rows. PyArrow splits the rows into cells.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.raw_table import RawColumn, RawTable
from ..data.read_options import ReadOptions
from ..data.table import Table, map_columns
from ..errors import InputError
from .dates import parse_java_dates
from .limits import validate_shape
from .tokenizer import decode_text, split_cells
from .type_inference import infer_table

logger = logging.getLogger(__name__)

# The type of a "text" attribute is inferred from its values; a "verbatim" one is always nominal.
AttributeKind = Literal["numeric", "nominal", "text", "verbatim"]

_MISSING_VALUES = ("?", "<null>", "")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
# A quote or a `%` inside an unquoted value, as in `o'clock` or `10%`, is part of that value.
_QUOTED_OR_COMMENT = re.compile(
    r"""['"%](?:(?<![^\s,{].)(?:(?<=')(?:[^'\\\n]|\\.)*'|(?<=")(?:[^"\\\n]|\\.)*")"""
    r"""|(?<=%)(?<![^\s,{}'"].).*)"""
)
_ATTRIBUTE_LINE = re.compile(r"(?i)@attribute\s+(\0\d+\0|[^\s{]+)\s*(?:\{(.*)\}|([a-z]+)(.*))")
_KIND_BY_TYPE: dict[str, AttributeKind] = {
    "numeric": "numeric",
    "real": "numeric",
    "integer": "numeric",
    "string": "text",
    "date": "text",
}


class QuoteMasker:
    """Replaces quoted strings with placeholders, so that text can be split on commas and spaces."""

    def __init__(self) -> None:
        self._placeholder_by_literal: dict[str, str] = {}
        self._value_by_placeholder: dict[str, str] = {}

    def mask_text(self, text: str) -> str:
        """Replace quoted strings and remove comments. Line numbers are preserved."""
        # Often only the first lines have either, and the pattern is slow to scan many rows.
        last_marker_index = max(map(text.rfind, "'\"%"))
        if last_marker_index < 0:
            return text
        end = text.find("\n", last_marker_index) + 1 or len(text)
        return _QUOTED_OR_COMMENT.sub(self._get_placeholder, text[:end]) + text[end:]

    def unmask_token(self, token: str) -> str:
        """Return the unescaped string for a placeholder, and any other `token` unchanged."""
        return self._value_by_placeholder.get(token, token)

    def _get_placeholder(self, match: re.Match[str]) -> str:
        literal = match[0]
        if literal[0] == "%":
            return ""
        if literal not in self._placeholder_by_literal:
            placeholder = f"\0{len(self._placeholder_by_literal)}\0"
            self._placeholder_by_literal[literal] = placeholder
            self._value_by_placeholder[placeholder] = re.sub(
                r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), literal[1:-1]
            )
        return self._placeholder_by_literal[literal]


@dataclass
class AttributeDeclaration:
    """A column as the header declares it. `levels` may contain `QuoteMasker` placeholders."""

    name: str
    kind: AttributeKind
    levels: list[str]
    date_pattern: str = ""

    @property
    def allows_percent_sign(self) -> bool:
        """Whether an unquoted value can contain `%`."""
        return self.kind in ("text", "verbatim") or any("%" in level for level in self.levels)


@dataclass
class FileSection:
    """Consecutive lines of a file, with the number of the first for error messages."""

    text: str
    first_line_number: int

    def iterate_lines(self) -> Iterator[tuple[int, str]]:
        """Yield the number and stripped text of each line that has more than commas and blanks."""
        line_number, offset = self.first_line_number, 0
        for match in re.finditer(r"[^\s,].*", self.text):
            line_offset = self.text.rfind("\n", offset, match.start()) + 1
            line_number += self.text.count("\n", offset, line_offset)
            offset = line_offset
            yield line_number, self.text[offset : match.end()].strip()


def read_arff(content: bytes, options: ReadOptions, *, verbatim: bool = False) -> Table:
    """Read a file as `read_raw_arff` does, and infer the types of its string attributes."""
    return infer_table(read_raw_arff(content, options, verbatim=verbatim), options)


def read_raw_arff(content: bytes, options: ReadOptions, *, verbatim: bool = False) -> RawTable:
    """Read a dense or sparse ARFF or KEEL file.

    With `verbatim`, string and date attributes are nominal. Raises `InputError` with the line
    number for malformed content.
    """
    masker, text = QuoteMasker(), decode_text(content)
    data_marker = re.search(r"(?im)^[ \t]*@data\b", text)
    if data_marker is None:
        raise InputError("not an ARFF or KEEL file: it has no @data line")
    header = masker.mask_text(text[: data_marker.start()])
    attributes, target = _parse_header(header, masker)
    for attribute in attributes:
        if verbatim and attribute.kind == "text":
            attribute.kind = "verbatim"
    rows = masker.mask_text(text[data_marker.end() :])
    if "%" in rows and not any(attribute.allows_percent_sign for attribute in attributes):
        rows = re.sub(r"%.*", "", rows)  # a comment that follows a value without a space
    section = FileSection(rows, header.count("\n") + 1)
    return RawTable(
        parse_data_section(attributes, section, masker, options), declared_target=target
    )


def parse_data_section(
    attributes: list[AttributeDeclaration],
    section: FileSection,
    masker: QuoteMasker,
    options: ReadOptions,
) -> list[RawColumn]:
    """Parse the rows in `section`, already masked by `masker`, into one column per attribute."""
    validate_shape(section.text.count("{"), len(attributes))  # before sparse rows are expanded
    build_column = partial(_build_column, section=section, masker=masker, options=options)
    cell_columns = _split_section(section, attributes)
    return map_columns(build_column, attributes, cell_columns, row_count=len(cell_columns[0]))


def _parse_header(
    header: str, masker: QuoteMasker
) -> tuple[list[AttributeDeclaration], str | None]:
    """Return the attributes, and the target if KEEL's `@output` names exactly one."""
    attributes, target = [], None
    for line_number, line in FileSection(header, 1).iterate_lines():
        keyword = line.split()[0].lower()
        if keyword in ("@output", "@outputs"):
            outputs = line[len(keyword) :].strip()
            target = None if "," in outputs else masker.unmask_token(outputs)
        elif keyword == "@attribute":
            attributes.append(_parse_attribute(line_number, line, masker))
        elif keyword not in ("@relation", "@input", "@inputs"):
            raise InputError(f"line {line_number}: expected @relation, @attribute or @data")
    if not attributes:
        raise InputError("the header has no @attribute line before @data")
    return attributes, target


def _parse_attribute(line_number: int, line: str, masker: QuoteMasker) -> AttributeDeclaration:
    match = _ATTRIBUTE_LINE.fullmatch(line)
    if match is None:
        raise InputError(
            f"line {line_number}: expected @attribute, a name, then a type or {{levels}}"
        )
    name, level_list, type_name = masker.unmask_token(match[1]), match[2], match[3]
    if level_list is not None:
        tokens = level_list.split(",") if "," in level_list else level_list.split()
        levels = [token.strip() for token in tokens if token.strip()]
        return AttributeDeclaration(name, "nominal", levels)
    if type_name.lower() not in _KIND_BY_TYPE:
        raise InputError(
            f"line {line_number}: attribute {name!r} has the unsupported type {type_name!r}; "
            f"expected {', '.join(_KIND_BY_TYPE)} or {{levels}}"
        )
    date_pattern = masker.unmask_token(match[4].strip()) if type_name.lower() == "date" else ""
    return AttributeDeclaration(name, _KIND_BY_TYPE[type_name.lower()], [], date_pattern)


def _split_section(section: FileSection, attributes: list[AttributeDeclaration]) -> list[pa.Array]:
    """Return one array of cells per attribute."""
    column_count = len(attributes)
    split = partial(
        split_cells,
        column_count=column_count,
        delimiter=",",
        quoted=False,
        float_indices={i for i, attribute in enumerate(attributes) if attribute.kind == "numeric"},
        dictionary_indices={i for i, attribute in enumerate(attributes) if attribute.levels},
        missing_values=_MISSING_VALUES,
    )
    if "{" not in section.text:
        with suppress(pa.ArrowInvalid):
            return split(section.text)
    logger.debug("rows are sparse or irregular; parsing them line by line")
    # An omitted sparse value is the number 0, which for a nominal attribute is its first level.
    defaults = [attribute.levels[0] if attribute.levels else "0" for attribute in attributes]
    dense_lines = [
        ",".join(_parse_row(line_number, line, defaults))
        for line_number, line in section.iterate_lines()
    ]
    return split("\n".join(dense_lines))


def _parse_row(line_number: int, line: str, sparse_defaults: list[str]) -> list[str]:
    """Split a sparse, comma-separated or space-separated row into one value per attribute."""
    column_count = len(sparse_defaults)
    if re.search(r".,\s*\{[^{}]*\}$", line):
        raise InputError(f"line {line_number}: row weights are not supported")
    if line[0] == "{" and line[-1] == "}":
        values = sparse_defaults.copy()
        for entry in filter(str.strip, line[1:-1].split(",")):
            match = re.fullmatch(r"\s*([0-9]{1,9})\s+(\S.*)", entry)
            if match is None or int(match[1]) >= column_count:
                raise InputError(
                    f"line {line_number}: a sparse entry requires an index below {column_count} "
                    "and a value"
                )
            values[int(match[1])] = match[2]
        return values
    for values in (line.split(","), re.split(r"[,\s]+", line.rstrip(", \t"))):
        if len(values) == column_count:
            return values
    raise InputError(
        f"line {line_number} has {len(values)} values, but {column_count} attributes are declared"
    )


def _build_column(
    attribute: AttributeDeclaration,
    cells: pa.Array,
    section: FileSection,
    masker: QuoteMasker,
    options: ReadOptions,
) -> RawColumn:
    """Convert `cells` to the declared type. Raises `InputError` for a value outside that type."""
    name = attribute.name
    if cells.type == pa.float64():
        return RawColumn(name, cells)
    encoded = _drop_missing_values(cells.dictionary_encode(), options)
    if attribute.kind == "numeric":
        for number_type in (pa.int64(), pa.float64()):  # a float cannot hold 19 digits
            with suppress(pa.ArrowInvalid):
                return RawColumn(name, encoded.dictionary.cast(number_type).take(encoded.indices))
    distinct_values = [masker.unmask_token(token) for token in encoded.dictionary.to_pylist()]
    if attribute.date_pattern and attribute.kind == "text":
        days = parse_java_dates(distinct_values, attribute.date_pattern)
        if not np.isnan(days).any():  # otherwise the values do not match the declared pattern
            microseconds = np.round(days * 86_400e3).astype(np.int64) * 1000
            return RawColumn(name, pa.array(microseconds, pa.timestamp("us")).take(encoded.indices))
    cells = pa.DictionaryArray.from_arrays(encoded.indices, pa.array(distinct_values, pa.string()))
    if attribute.kind in ("text", "verbatim"):
        return RawColumn(name, cells, is_nominal=attribute.kind == "verbatim")

    declared_levels = {masker.unmask_token(level) for level in attribute.levels}
    for code, value in enumerate(distinct_values):
        is_valid = value in declared_levels if declared_levels else _is_number(value)
        if not is_valid:
            row_index = pc.index(encoded.indices, code).as_py()
            line_number, _ = next(islice(section.iterate_lines(), row_index, None))
            expected = "one of its declared levels" if declared_levels else "a number"
            raise InputError(
                f"line {line_number}: attribute {name!r} has {value!r}, not {expected}"
            )
    if declared_levels:
        return RawColumn(name, cells, is_nominal=True)
    return RawColumn(
        name, pa.array(map(float, distinct_values), pa.float64()).take(encoded.indices)
    )


def _drop_missing_values(encoded: pa.DictionaryArray, options: ReadOptions) -> pa.DictionaryArray:
    """Replace each missing value with null, and remove it from the dictionary."""
    is_missing = pc.is_in(encoded.dictionary, pa.array([*_MISSING_VALUES, *options.missing]))
    is_missing = np.asarray(is_missing)
    new_indices = pa.array(np.cumsum(~is_missing) - 1, encoded.indices.type, mask=is_missing)
    return pa.DictionaryArray.from_arrays(
        new_indices.take(encoded.indices), encoded.dictionary.filter(~is_missing), safe=False
    )


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
