"""Read a long table of results, with a row per dataset and algorithm, for import."""

from pathlib import Path

import numpy as np
import pandas as pd

from ...common.config.portfolio import MAX_ALGORITHMS, Algorithm, Portfolio
from ...common.data.column_conversion import convert_to_numbers
from ...common.data.raw_table import RawColumn, RawTable
from ...common.data.read_options import ReadOptions
from ...common.data.table import Column, NumberFormat
from ...common.errors import InputError
from ...common.formats.cells import encode_text_cells
from ...common.formats.readers import read_raw_table, split_file_name
from ...common.formats.type_inference import infer_column
from ...common.messaging.status import RunStatus
from .imported_results import ImportedInstance, ImportedResults
from .settings import create_settings

_NAME_COLUMNS = ("dataset", "algorithm", "model_family")
_REQUIRED_COLUMNS = ("dataset", "algorithm", "score")
# The cost model reads these meta-features.
_FEATURE_NAMES = {"row_count": "nr_inst", "column_count": "nr_encoded_attr"}


def read_results_table(path: Path) -> ImportedResults:
    """Read `path`, whose columns `metaloom.api.import_csv` documents.

    Raises `InputError` that names the file, and the column or row that is invalid.
    """
    try:
        frame = _read_columns(read_raw_table(path, ReadOptions(), text_columns=_NAME_COLUMNS))
        _validate_rows(frame)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    families = frame.groupby("algorithm", sort=False)["model_family"].first()
    algorithms = {
        str(name): Algorithm("") if pd.isna(family) else Algorithm("", family=family)
        for name, family in families.items()
    }
    name = split_file_name(path)[0]
    settings = create_settings(Portfolio(algorithms, "accuracy", name=name), None, {})
    # As with folds, one failed repetition leaves no score.
    cells = frame.groupby(["dataset", "algorithm"], sort=False)
    scores = cells["score"].mean(skipna=False).rename("accuracy").reset_index()
    scores["cpu_seconds"] = cells["cpu_seconds"].sum().to_numpy()
    scores["failure"] = np.where(scores["accuracy"].isna(), RunStatus.ERROR, None)  # type: ignore[call-overload]
    # Only a number that is constant within each dataset can describe it.
    datasets = frame.drop(columns=["algorithm", "model_family", "score", "cpu_seconds"]).groupby(
        "dataset"
    )
    features = datasets.first().loc[:, datasets.nunique().max() == 1].rename(columns=_FEATURE_NAMES)
    row_counts = features.reindex(columns=["nr_inst"])["nr_inst"].fillna(0)
    instances = {
        str(dataset): ImportedInstance(str(dataset), str(dataset), rows=int(row_count))
        for dataset, row_count in row_counts.items()
    }
    scores = scores.rename(columns={"dataset": "instance_id"})
    return ImportedResults(name, settings, scores, features, pd.Series(dtype=float), instances)


def _read_columns(table: RawTable) -> pd.DataFrame:
    """Return the names as text, and every numeric column. An absent optional column is blank."""
    raw_columns = {"_".join(column.name.lower().split()): column for column in table.columns}
    if absent_names := [name for name in _REQUIRED_COLUMNS if name not in raw_columns]:
        raise InputError(
            f"no column {absent_names[0]!r}; the table needs {', '.join(_REQUIRED_COLUMNS)}, "
            f"and has {', '.join(list(raw_columns)[:10])}"
        )
    columns = {name: _read_column(name, raw, table) for name, raw in raw_columns.items()}
    frame = pd.DataFrame({name: column.to_pandas() for name, column in columns.items() if column})
    return frame.reindex(columns=frame.columns.union(["model_family", "cpu_seconds"], sort=False))


def _read_column(name: str, raw: RawColumn, table: RawTable) -> Column | None:
    if name in _NAME_COLUMNS:
        cells = encode_text_cells(raw.cells, ())
        values = cells.expand(np.arange(len(cells.labels), dtype=float))
        return Column(name, values, tuple(cells.labels), is_text=True)
    if name in ("score", "cpu_seconds", *_FEATURE_NAMES):
        return convert_to_numbers(raw, NumberFormat(), ReadOptions(), table.decimal_mark or "point")
    column = infer_column(raw, ReadOptions(ignore=(raw.name,)), table.decimal_mark)
    return column if column.levels is None else None


def _validate_rows(frame: pd.DataFrame) -> None:
    if frame["score"].isna().all():
        raise InputError("the column 'score' has no value")
    for is_invalid, requirement in (
        (frame["dataset"].isna(), "'dataset' must not be empty"),
        (frame["algorithm"].isna(), "'algorithm' must not be empty"),
        (frame["score"] > 1, "'score' must be a fraction of at most 1, where higher is better"),
        (
            frame["score"].isna() & (frame["score"].max() <= 0),
            "a failure scores 0, which no other 'score' exceeds; rescale them to between 0 and 1",
        ),
        (frame["cpu_seconds"] < 0, "'cpu_seconds' must not be negative"),
    ):
        if is_invalid.any():
            raise InputError(f"data row {is_invalid.to_numpy().argmax() + 1}: {requirement}")
    if (count := frame["algorithm"].nunique()) > MAX_ALGORITHMS:
        raise InputError(f"the table has {count:,} algorithms; the limit is {MAX_ALGORITHMS:,}")
