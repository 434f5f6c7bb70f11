"""Parse dates in common formats to days since 1970-01-01 UTC."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..data.table import DateOrder
from ..errors import InputError
from ..types import BoolArray, FloatArray

DATE_COLUMN_NOTE = "dates, as days since 1970"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"([T ,]+\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([ap]m|Z|UTC|[+-]\d\d(:?\d\d)?)?)?"
_YEAR_FIRST = r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}"
_YEAR_LAST = r"\d{1,2}[-/]\d{1,2}[-/](\d\d|\d{4})|\d{1,2}\.\d{1,2}\.\d{4}"
_NAMED_MONTH = (
    rf"\d{{1,2}}\.?[-/ ]{_MONTH}[-/ ,]+\d{{2,4}}|\d\d{_MONTH}\d{{4}}"
    rf"|{_MONTH}[-/ ]\d{{1,2}},?[-/ ]\d{{4}}|\d{{4}}[-/ ]{_MONTH}[-/ ]\d{{1,2}}"
)
_YEAR, _MONTH_NUMBER = r"(19|20)\d\d", "(0[1-9]|1[0-2])"
_PERIOD = rf"{_YEAR}[-/]{_MONTH_NUMBER}|{_MONTH_NUMBER}/{_YEAR}|{_MONTH}[- ]\d{{4}}"
_COMPACT = r"\d{8}T\d{6}Z?"
# `01.02.03` may be a code, so it is a date only beside one such as `13.02.03`.
_SHORT_DOTTED = rf"(0[1-9]|[12]\d|3[01])\.{_MONTH_NUMBER}\.\d\d"
# Rewrite other spellings to the formats above. A named time zone is taken for UTC.
_REPLACEMENTS = (
    (r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +", ""),
    (r"(?i)\b(\d\d?)(?:st|nd|rd|th)(?: of)?\b", r"\1"),
    (r"(:\d\d(?: ?[AP]M)?) [A-Z]{2,3}T\b", r"\1"),
    (r"^([A-Za-z]{3}) +(\d\d?) (\d\d:\d\d:\d\d) (\d{4})$", r"\1 \2 \4 \3"),
    (r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]", r"\1-\2-\3"),
    (r"^(\d\d?)\. (\d\d?)\. (\d{4})", r"\1.\2.\3"),
    (r"(:\d\d),(\d+)$", r"\1.\2"),
    *(
        (rf"^Q{quarter}[- ](\d{{4}})$|^(\d{{4}})[- ]?Q{quarter}$", rf"\1\2-{3 * quarter - 2:02}")
        for quarter in range(1, 5)
    ),
)
_JAVA_TO_STRPTIME = {
    "yy": "%y",
    "y": "%Y",
    "MMMM": "%B",
    "MMM": "%b",
    "M": "%m",
    "d": "%d",
    "EEEE": "%A",
    "E": "%a",
    "H": "%H",
    "h": "%I",
    "m": "%M",
    "s": "%S",
    "S": "%f",
    "a": "%p",
    "Z": "%z",
    "X": "%z",
    "z": "%Z",
}


def parse_dates(
    column_name: str, distinct_values: pa.Array, default_order: DateOrder | None
) -> tuple[FloatArray, DateOrder | None]:
    """Parse `distinct_values` to epoch days, and return the order of day and month, if any.

    A value that is not a date gives NaN, and all do unless most non-null values have a date format.
    Raises `InputError` if the values do not show the order and `default_order` is None.
    """

    def match_format(pattern: str) -> BoolArray:
        matches = pc.match_substring_regex(distinct_values, f"(?i)^({pattern}){_TIME}$")
        return np.asarray(matches.fill_null(False))

    for pattern, replacement in _REPLACEMENTS:
        distinct_values = pc.replace_substring_regex(distinct_values, pattern, replacement)
    days = np.full(len(distinct_values), np.nan)
    is_year_last, is_short_dotted = match_format(_YEAR_LAST), match_format(_SHORT_DOTTED)
    if default_order or (is_short_dotted & match_format(r"(1[3-9]|[23]\d)\.[\d.]+")).any():
        is_year_last = is_year_last | is_short_dotted
    is_unambiguous = match_format(f"{_YEAR_FIRST}|{_NAMED_MONTH}|{_PERIOD}|{_COMPACT}")
    non_null_count = len(distinct_values) - distinct_values.null_count
    if (is_year_last | is_unambiguous).sum() * 2 <= non_null_count:
        return days, None
    texts = pd.Series(distinct_values.to_pylist(), dtype=object)
    order = None
    if is_year_last.any():
        order = _detect_order(column_name, texts[is_year_last], default_order)
    for mask, dayfirst in ((is_year_last, order == "dmy"), (is_unambiguous, False)):
        timestamps = pd.to_datetime(
            texts[mask], format="mixed", dayfirst=dayfirst, utc=True, errors="coerce"
        )
        days[mask] = to_epoch_days(timestamps)
    return days, order


def parse_java_dates(values: list[str], pattern: str) -> FloatArray:
    """Parse `values` to epoch days with a Java SimpleDateFormat `pattern`, as ARFF declares it.

    The result is NaN for a value that does not match `pattern`.
    """

    def translate_field(match: re.Match[str]) -> str:
        field = match[0]
        directive = _JAVA_TO_STRPTIME.get(field[:4]) or _JAVA_TO_STRPTIME.get(field[0])
        return directive or field.strip("'")

    date_format = re.sub(r"'[^']*'|([A-Za-z])\1*", translate_field, pattern.replace("%", "%%"))
    try:
        return to_epoch_days(
            pd.to_datetime(pd.Series(values), format=date_format, utc=True, errors="coerce")
        )
    except ValueError, re.error:
        return np.full(len(values), np.nan)


def to_epoch_days(timestamps: pd.Series) -> FloatArray:
    """Convert `timestamps` to fractional days since 1970-01-01 UTC."""
    elapsed = pd.to_datetime(timestamps, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    return np.asarray(elapsed / pd.Timedelta(days=1), np.float64)


def _detect_order(column_name: str, dates: pd.Series, default: DateOrder | None) -> DateOrder:
    """Infer the order from which field exceeds 12, or else return `default`.

    Without `default`, a field that is always 1 beside all 12 values of the other is the day.
    """
    leading_fields = dates.str.extract(r"(\d+)\D(\d+)").astype(int)
    first_is_day, second_is_day = (leading_fields > 12).any()
    if first_is_day != second_is_day:
        return "dmy" if first_is_day else "mdy"
    if default is None:
        if leading_fields.min().max() == 1 and sorted(leading_fields.nunique()) == [1, 12]:
            return "dmy" if leading_fields[0].max() == 1 else "mdy"
        raise InputError(
            f"column {column_name!r}: the order of day and month is ambiguous in dates such as "
            f"{dates.iloc[0]!r}; pass --date-order dmy or --date-order mdy"
        )
    return default
