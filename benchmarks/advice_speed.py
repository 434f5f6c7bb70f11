"""Measure the wall time of `recommend`: python benchmarks/advice_speed.py [FILE...]

The peers are cross-validating the portfolio on all cores, and reading a large file with pandas.
"""

import argparse
import tempfile
from pathlib import Path

import metaloom.api as ml
import pandas as pd

from formatting import print_row
from measurement import METALOOM_EXECUTABLE, measure_seconds, run_command
from synthetic_tables import generate_table

# By file stem: the numbers of rows, numeric columns and nominal columns.
TABLE_SHAPES = {"tiny": (100, 4, 1), "5000x12": (5000, 8, 4), "1000000x50": (1_000_000, 40, 10)}


def print_comparison(path, peer_name, peer_seconds):
    """Time `recommend` on `path` through the API and the command, and print it beside a peer."""
    api_seconds = measure_seconds(ml.recommend, path, best_of=2)
    cli_seconds = measure_seconds(run_command, METALOOM_EXECUTABLE, "recommend", path, best_of=2)
    values = peer_seconds, api_seconds, cli_seconds, peer_seconds / api_seconds
    print_row(path.stem, peer_name, *(f"{value:.2f}" for value in values))


def benchmark_recommend(directory, extra_paths):
    """Time `recommend` on `extra_paths` and on synthetic tables, which go in `directory`."""
    for stem, shape in TABLE_SHAPES.items():
        generate_table(*shape).to_csv(directory / f"{stem}.csv", index=False)
    tiny_path, small_path, large_path = (directory / f"{stem}.csv" for stem in TABLE_SHAPES)
    ml.recommend(tiny_path)  # so that no measurement includes the lazy imports
    startup_seconds = measure_seconds(
        run_command, METALOOM_EXECUTABLE, "recommend", tiny_path, best_of=3
    )
    print(f"The command takes {startup_seconds:.2f} s on a tiny file.")
    print_row("File", "Peer", "Peer, s", "API, s", "Command, s", "Peer over API")
    for path in [small_path, *extra_paths]:
        collect_seconds = measure_seconds(
            ml.collect, path, campaign=directory / path.stem, datasetoids=False, progress=False
        )
        print_comparison(path, "cross-validation", collect_seconds)
    read_seconds = measure_seconds(pd.read_csv, large_path, best_of=2)
    print_comparison(large_path, "pandas.read_csv", read_seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        benchmark_recommend(Path(directory), arguments.files)


if __name__ == "__main__":
    main()
