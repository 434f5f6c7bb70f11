"""`RawTable`: a reader's result, whose cells have the types that their format gives them."""

from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa

DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True)
class RawColumn:
    """A column before type inference.

    `cells` has any Arrow type. The type of text, plain or dictionary-encoded, is inferred from its
    values, unless the format declares that `is_nominal`: then each distinct value is a level.
    """

    name: str
    cells: pa.Array | pa.ChunkedArray
    is_nominal: bool = False


@dataclass
class RawTable:
    """The columns, the roles that the file declares, and notes for the user.

    `decimal_mark` applies to numbers in text cells. It is None if the file does not show it.
    """

    columns: list[RawColumn]
    declared_target: str | None = None
    notes: list[str] = field(default_factory=list)
    declared_ignored: set[str] = field(default_factory=set)
    decimal_mark: DecimalMark | None = "point"
