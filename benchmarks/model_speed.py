"""Measure how `fit` keeps its budget, and the time of `predict`: python benchmarks/model_speed.py

Each fit is a new command with one worker, so its time includes starting Python and reading a file.
"""

import argparse
import json
import tempfile
import time
from itertools import product
from pathlib import Path

import metaloom.api as ml
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from threadpoolctl import threadpool_limits

from formatting import print_row
from measurement import METALOOM_EXECUTABLE, measure_command, measure_seconds, run_command
from synthetic_tables import generate_table

NUMERIC_COUNT, NOMINAL_COUNT, PREDICTED_ROW_COUNT = 16, 4, 1_000_000


def write_table(path, row_count, seed=0):
    """Write a table whose column "class" or "x0" is the target."""
    frame = generate_table(row_count, NUMERIC_COUNT, NOMINAL_COUNT, seed)
    frame["x0"] = frame["x0"].abs()  # its sign cannot be predicted
    pyarrow.csv.write_csv(
        pa.table(frame.astype(dict.fromkeys(frame.select_dtypes("category"), str))), path
    )
    return path


def measure_fit(path, model_path, target, budget):
    """Return the command's wall time, and its summary."""
    start_time = time.perf_counter()
    options = "--time-budget", budget, "--workers", 1, "--target", target, "--out", model_path
    summary = json.loads(run_command(METALOOM_EXECUTABLE, "fit", path, *options, "--json"))
    return time.perf_counter() - start_time, summary


def predict_with_members(model, path):
    """Return the seconds of `pandas.read_csv` and of each member's `predict`, without encoding."""
    seconds, frame = measure_seconds(pd.read_csv, path), model.schema_.transform(path)
    for member in model.ensemble_.members:
        x = member.encoder.transform(frame) if member.encoder else frame
        seconds += measure_seconds(member.model.predict, x)
    return seconds


def compare_predict(model_path, path):
    out, model = path.with_name("predictions.csv"), ml.load_model(model_path)
    with threadpool_limits(1):
        peer_seconds = predict_with_members(model, path)
        api_seconds = measure_seconds(ml.predict, model, path, out=out)
    cli_seconds, megabytes = measure_command(
        METALOOM_EXECUTABLE, "predict", model_path, path, "--out", out
    )
    print_row("Members", "Peer, s", "API, s", "Command, s", "Its peak, MB")
    print_row(
        ", ".join(member.name for member in model.ensemble_.members),
        f"{peer_seconds:.1f}",
        *(f"{value:.1f} ({value / peer_seconds:.2f})" for value in (api_seconds, cli_seconds)),
        f"{megabytes:.0f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10**n for n in range(2, 7)])
    parser.add_argument("--budgets", type=float, nargs="+", default=[10])
    parser.add_argument("--no-predict", action="store_true")
    arguments = parser.parse_args()
    print_row("Rows", "Target", "Budget", "Seconds", "Tried", "Most rows", "Estimate")
    with tempfile.TemporaryDirectory() as directory:
        path, model_path = Path(directory, "table.csv"), Path(directory, "model.skops")
        for row_count in arguments.rows:
            write_table(path, row_count)
            for budget, target in product(arguments.budgets, ["x0", "class"]):
                seconds, summary = measure_fit(path, model_path, target, budget)
                entries = summary["leaderboard"]
                print_row(
                    *(f"{row_count:,}", target, budget, f"{seconds:.1f}", len(entries)),
                    *(
                        max(entry["rows"] for entry in entries),
                        f"{summary['estimate']['value']:.3f}",
                    ),
                )
        if not arguments.no_predict:
            compare_predict(model_path, write_table(path, PREDICTED_ROW_COUNT, seed=1))


if __name__ == "__main__":
    main()
