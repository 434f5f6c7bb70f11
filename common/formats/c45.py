"""Read C4.5 file pairs: `.data` has the rows, and `.names` declares the classes and attributes."""

import re

from ..data.raw_table import RawTable
from ..data.read_options import ReadOptions
from ..errors import InputError
from .arff import AttributeDeclaration, FileSection, QuoteMasker, parse_data_section
from .delimited import read_raw_delimited
from .tokenizer import decode_text

_TEXT_TYPES = r"discrete \d+|ignore|label|date|time|timestamp"


def read_c45(content: bytes, options: ReadOptions, names_content: bytes = b"") -> RawTable:
    """Read the `.data` file `content`, with the declarations in `names_content`.

    Many `.data` files have no `.names` file, or one that is prose. Those are read as CSV. Raises
    `InputError` for a malformed declaration, or a row that does not match the declarations.
    """
    entries = _split_entries(decode_text(names_content))
    attribute_types: dict[str, str] = {}
    invalid_entries = []
    for entry in entries[1:]:
        if match := re.fullmatch(r"([^:]+?)\s*:\s*([^:]+)", entry):
            attribute_types[match[1]] = match[2]
        else:
            invalid_entries.append(entry)
    if invalid_entries and "continuous" in attribute_types.values() and ":" not in entries[0]:
        raise InputError(f"its .names file has {invalid_entries[0]!r}; expected `name: type`")
    if not attribute_types or invalid_entries or ":" in entries[0]:
        table = read_raw_delimited(content, options)
        if names_content:
            table.notes.insert(0, "the .names file declares no attributes, so it is not used")
        return table

    attributes = [_parse_attribute(name, type_text) for name, type_text in attribute_types.items()]
    target = entries[0]  # C5.0 names an attribute here; C4.5 lists the classes
    if target not in attribute_types:
        target = "class" if "class" not in attribute_types else "target class"
        attributes.append(_parse_attribute(target, entries[0]))
    # Remove each row's final period and `|` comment, and unescape the other periods.
    text = re.sub(r"(?m)\.[ \t]*(\|.*)?$|\|.*", "", decode_text(content)).replace("\\.", ".")
    try:
        columns = parse_data_section(attributes, FileSection(text, 1), QuoteMasker(), options)
    except InputError as error:
        raise InputError(f"{error} in its .names file") from None
    ignored_names = {
        name for name, type_text in attribute_types.items() if type_text in ("ignore", "label")
    }
    return RawTable(columns, declared_target=target, declared_ignored=ignored_names)


def _split_entries(text: str) -> list[str]:
    """Split a `.names` file into entries, without comments.

    An entry ends at a line break that does not follow a comma or colon, or at a period that is
    followed by another `name:`.
    """
    joined_text = re.sub(r"([,:])\s*\n", r"\1 ", re.sub(r"\|.*", "", text))
    entries = re.split(r"(?m)(?<!\\)\.(?:[ \t]*$|\s(?=[^,:\n]*:))|\n", joined_text)
    return [" ".join(entry.replace("\\.", ".").split()) for entry in entries if entry.strip()]


def _parse_attribute(name: str, type_text: str) -> AttributeDeclaration:
    if type_text == "continuous":
        return AttributeDeclaration(name, "numeric", [])
    if re.fullmatch(_TEXT_TYPES, type_text):
        is_discrete = type_text.startswith("discrete")
        return AttributeDeclaration(name, "verbatim" if is_discrete else "text", [])
    levels = type_text.removeprefix("[ordered]").split(",")
    return AttributeDeclaration(name, "nominal", [level.strip() for level in levels])
