"""Run `metaloom fit` and `metaloom predict`."""

import warnings

from .. import api
from .arguments import Options
lazy from ..common.errors import DataWarning
lazy from .views.fit import show_fit_summary, show_prediction_result
lazy from .views.json_output import show_json


def run_fit(options: Options) -> None:
    """Fit and report. An interrupted search is reported too, and then ends as an interrupt."""
    as_json = options.pop("json", False)
    summary = api.fit(**options)
    (show_json if as_json else show_fit_summary)(summary)
    if summary.stop_reason == "interrupted":
        raise KeyboardInterrupt


def run_predict(options: Options) -> None:
    """Predict, and report the row count and the warnings about the data."""
    as_json = options.pop("json", False)
    with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
        row_count = api.predict(**options)
    assert isinstance(row_count, int)
    notes = list(dict.fromkeys(str(warning.message) for warning in caught))
    if as_json:
        show_json({"rows": row_count, "out": options["out"], "notes": notes})
    else:
        show_prediction_result(row_count, options["out"], notes)
