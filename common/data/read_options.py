"""The options that control how a table is read.

`ReadKeywords` is their only definition. `ReadOptions` and the command-line options are derived
from it. It is the TypedDict that is written out, because a type checker needs one to check the
`**read_options` of the public functions.

A command's `--help` imports this module, so it must not import NumPy, pandas or rich.
"""

from collections.abc import Iterable, Sequence
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    NamedTuple,
    TypedDict,
    Unpack,
    get_args,
    get_origin,
)

from msgspec import Struct, defstruct
from msgspec.structs import replace

from ..config.settings import Task
from ..errors import InputError
from ..validation import parse_settings

Strings = str | Sequence[str]


class OptionHelp(NamedTuple):
    """The text that `--help` shows for an option."""

    text: str
    metavar: str | None = None
    default_text: str = "none"


class ReadKeywords(TypedDict, total=False):
    """The keyword arguments that control how a table is read. docs/data.md explains each.

    An option's type is `bool` (a flag) or `Strings` (repeatable), or includes None (its default).
    `splitter` is an object, so it has no command-line option.
    """

    target: Annotated[
        str | None,
        OptionHelp(
            "the column to predict",
            "COLUMN",
            "the declared target, else the column named class, target or label, else the last",
        ),
    ]
    task: Annotated[
        Task | None, OptionHelp("the learning task", default_text="inferred from the target")
    ]
    sheet: Annotated[str | None, OptionHelp("the workbook sheet to read", "NAME", "the largest")]
    nominal: Annotated[Strings, OptionHelp("read a numeric column as nominal", "COLUMN")]
    numeric: Annotated[Strings, OptionHelp("read a nominal column as numeric", "COLUMN")]
    ignore: Annotated[Strings, OptionHelp("exclude a column", "COLUMN")]
    keep: Annotated[Strings, OptionHelp("keep an identifier or a copy of the target", "COLUMN")]
    missing: Annotated[Strings, OptionHelp("an additional marker of missing values", "TEXT")]
    na_is_level: Annotated[bool, OptionHelp("read NA or NULL in a text column as a level")]
    decimal: Annotated[
        Literal["point", "comma"] | None,
        OptionHelp("the decimal separator of an ambiguous file", default_text="detected"),
    ]
    date_order: Annotated[
        Literal["dmy", "mdy"] | None,
        OptionHelp("the order of an ambiguous date such as 01/02/2024", default_text="detected"),
    ]
    group_column: Annotated[
        str | None,
        OptionHelp("keep the rows with one value of this column in one fold", "COLUMN", "detected"),
    ]
    time_column: Annotated[
        str | None, OptionHelp("train only on rows that are earlier by this column", "COLUMN")
    ]
    fold_column: Annotated[
        str | None, OptionHelp("the column that names each row's test fold", "COLUMN")
    ]
    random_split: Annotated[
        bool, OptionHelp("split at random, even copies of a row and the rows of a subject")
    ]
    splitter: Any


class ReadOptionSpec(NamedTuple):
    """One option, as `ReadKeywords` declares it."""

    name: str
    keyword_type: Any
    help: OptionHelp

    @property
    def is_flag(self) -> bool:
        return self.keyword_type is bool

    @property
    def is_repeatable(self) -> bool:
        return bool(self.keyword_type == Strings)

    @property
    def choices(self) -> tuple[str, ...] | None:
        members = get_args(self.keyword_type)
        return next((get_args(member) for member in members if get_origin(member) is Literal), None)

    def to_struct_field(self) -> tuple[str, Any, object]:
        """Return the name, type and default of this option's field in `ReadOptions`."""
        if self.is_repeatable:
            return self.name, tuple[str, ...], ()
        return self.name, self.keyword_type, False if self.is_flag else None


READ_OPTION_SPECS = {
    name: ReadOptionSpec(name, *get_args(annotation))
    for name, annotation in ReadKeywords.__annotations__.items()
    if name != "splitter"
}
SPLIT_COLUMN_OPTIONS = ("group_column", "time_column", "fold_column")

if TYPE_CHECKING:  # a type checker cannot evaluate `defstruct`

    class ReadOptions(Struct):
        """The validated options: a frozen struct with one field for each key of `ReadKeywords`."""

        def __init__(self, **read_options: Unpack[ReadKeywords]) -> None: ...

        def __getattr__(self, name: str) -> Any: ...

else:
    ReadOptions = defstruct(
        "ReadOptions",
        [*(spec.to_struct_field() for spec in READ_OPTION_SPECS.values()), ("splitter", Any, None)],
        module=__name__,
        frozen=True,
        kw_only=True,
    )


def parse_read_options(read_options: ReadKeywords) -> ReadOptions:
    """Validate the keyword arguments of a public function. None selects an option's default.

    Raises TypeError for an unknown keyword, and InputError for an invalid value.
    """
    fields: dict[str, object] = {}
    for name, value in read_options.items():
        if name not in ReadKeywords.__annotations__:
            raise TypeError(f"unexpected keyword argument {name!r}")
        if value is None or name == "splitter":
            continue
        # The column names of a DataFrame may be numbers, so they are converted to strings.
        if READ_OPTION_SPECS[name].is_repeatable:
            items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
            fields[name] = [str(item) for item in items]
        else:
            fields[name] = str(value) if name in ("target", *SPLIT_COLUMN_OPTIONS) else value
    splitter = _parse_splitter(read_options.get("splitter"))
    return replace(parse_settings(ReadOptions, **fields), splitter=splitter)


def has_split_option(options: ReadOptions) -> bool:
    """Return whether `options` say how to split rows, instead of leaving it to detection."""
    is_set = (getattr(options, name) is not None for name in (*SPLIT_COLUMN_OPTIONS, "splitter"))
    return options.random_split or any(is_set)


def _parse_splitter(splitter: Any) -> Any:
    """Return a splitter as it is, and an iterable of folds as a tuple, which can be read again."""
    if not isinstance(splitter, str | bytes | type):
        if splitter is None or hasattr(splitter, "split"):
            return splitter
        if isinstance(splitter, Iterable):
            return tuple(splitter)
    raise InputError(
        "splitter must be a scikit-learn splitter such as KFold(5), or an iterable of "
        f"(train, test) row indices; got {splitter!r}"
    )
