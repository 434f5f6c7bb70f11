"""Measure `inspect` and a budgeted `collect` on tables with thousands of columns.

Usage: python benchmarks/wide_tables.py [--rows N] [--columns N] [--cpu-budget SECONDS]

The CPU time of `inspect` per column stays constant if it is linear in the columns.
"""

import argparse
import tempfile
import time
from pathlib import Path

import metaloom.api as ml
import numpy as np
import pandas as pd

TABLE_KINDS = ("nominal", "nominal, 30% missing", "numeric")


def write_table(path, kind, row_count, column_count):
    """Write random columns, and a target that depends on the first."""
    rng, shape = np.random.default_rng(0), (row_count, column_count)
    if kind == "numeric":
        frame = pd.DataFrame(rng.normal(size=shape).round(3))
        target = frame[0] + rng.normal(size=row_count)
    else:
        frame = pd.DataFrame(rng.choice(list("abc"), shape))
        target = np.where((frame[0] == "a") ^ (rng.random(row_count) < 0.1), "yes", "no")
    if "missing" in kind:
        frame = frame.mask(rng.random(shape) < 0.3)
    frame.add_prefix("c").copy().assign(target=target).to_csv(path, index=False)
    return path


def measure_inspect(path, row_count, column_count):
    """Print the CPU time of `inspect` at a quarter, once and twice `column_count` columns."""
    ml.inspect(write_table(path, "nominal", row_count, 10))  # loads the modules
    for kind in TABLE_KINDS:
        for count in (column_count // 4, column_count, 2 * column_count):
            write_table(path, kind, row_count, count)
            start_time = time.process_time()
            ml.inspect(path)
            seconds = time.process_time() - start_time
            print(
                f"inspect, {count:,} {kind}: {seconds:.2f} s, {1e3 * seconds / count:.2f} ms each"
            )


def measure_collect(path, row_count, column_count, cpu_budget):
    """Print what a campaign with the default portfolio achieves within `cpu_budget`."""
    write_table(path, "nominal", row_count, column_count)
    campaign = path.with_name("campaign")
    start_time, start_cpu_seconds = time.perf_counter(), time.process_time()
    status = ml.collect(path, campaign=campaign, cpu_budget=cpu_budget, progress=False)
    wall_seconds = time.perf_counter() - start_time
    scheduler_seconds = time.process_time() - start_cpu_seconds
    describe_seconds = ml.table("problems", campaign)["describe_seconds"].sum()
    print(
        f"collect, budget {cpu_budget:g} s: {status.labeled} labeled; {status.cpu_seconds:.1f} s "
        f"charged, {describe_seconds:.1f} s of it for {status.described} descriptions; "
        f"{scheduler_seconds:.1f} s in the scheduler; {wall_seconds:.0f} s of wall time"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--columns", type=int, default=2000)
    parser.add_argument("--cpu-budget", type=float, default=8)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "wide.csv")
        measure_inspect(path, arguments.rows, arguments.columns)
        measure_collect(path, arguments.rows, arguments.columns, arguments.cpu_budget)


if __name__ == "__main__":
    main()
