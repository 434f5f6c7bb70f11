"""The remarks of an inspection."""

import metaloom.api as ml
import numpy as np
import pandas as pd


def test_list_remarks_wide_table_names_a_bounded_number_of_columns():
    table = pd.DataFrame(np.ones((20, 300))).add_prefix("x")
    table = table.assign(blank=np.nan, size=np.arange(20) / 3, label=["a", "b"] * 10)
    constant, empty = ml.inspect(table).list_remarks()
    assert constant.startswith("left out as constant: 'x0', 'x1'")
    assert constant.endswith("'x9', and 290 more")
    assert empty == "left out as empty: 'blank'"


def test_list_remarks_target_warning_comes_first():
    inspection = ml.inspect(pd.DataFrame({"size": np.arange(20) / 3, "label": ["a", "b"] * 10}))
    for column in inspection.columns:
        column.warnings = ["'B' is read as 'b'"]
    assert inspection.list_remarks() == [
        "'label': 'B' is read as 'b'",
        "'size': 'B' is read as 'b'",
    ]
