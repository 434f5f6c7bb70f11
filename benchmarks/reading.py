"""Measure `metaloom inspect` on files that are small for the work or the memory that they cause."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from formatting import print_row
from measurement import MAX_RSS_UNIT_BYTES, METALOOM_EXECUTABLE, run_command

EMPTY_LINE_COUNT = 10_000_000
CSV_BYTES = 60_000_000
HEADER = "weight,colour,class\n"
ROWS = [f"{i * 7 % 20 + 0.5},{'red' if i % 3 else 'blue'},{'ab'[i % 2]}\n" for i in range(20)]
ARFF_HEADER = (
    "@attribute weight real\n@attribute colour {red,blue}\n@attribute class {a,b}\n@data\n"
)

# A child's peak includes the memory of the process that forked it, so that one must be small.
_MEASURE_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
process = subprocess.run(sys.argv[1:], capture_output=True, text=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
print(process.stderr.rpartition(": ")[2].strip() if process.returncode else "read")
"""


def write_baseline(path):
    path.with_suffix(".csv").write_text(HEADER + "".join(ROWS))
    yield "20 rows, for reference", path.with_suffix(".csv")


def write_expanding_parquet(path):
    path = path.with_suffix(".parquet")

    def repeat_text(text, row_count):
        return pa.DictionaryArray.from_arrays(np.zeros(row_count, np.int8), [text])

    def write(cells, column_count, group_count=1, **keywords):
        table = pa.table([cells] * column_count, [f"x{i}" for i in range(column_count)])
        keywords |= {"compression": "zstd", "store_schema": False, "write_statistics": False}
        with pq.ParquetWriter(path, table.schema, max_rows_per_page=2**24, **keywords) as writer:
            for _ in range(group_count):
                writer.write_table(table, row_group_size=len(table))

    write(repeat_text("a" * 100_000, 15_000), 2)
    yield "Parquet, a long string in every row", path
    write(repeat_text("a" * 100, 15_000_000), 2)
    yield "Parquet, a short string in 15 million rows", path
    delta = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    write(pa.repeat("a" * 100_000, 1_000), 1, 25, **delta)
    yield "Parquet, strings with a shared prefix", path
    write(pa.array(np.zeros(2_000_000)), 30, 5)
    yield "Parquet, 300 million equal numbers", path


def write_one_character_cells(path):
    path, rng = path.with_suffix(".csv"), np.random.default_rng(0)
    for column_count, alphabet, footer in [
        (30, "0123456789", ""),
        (30, "abcdefghij", ""),
        (30, "0123456789", "\nSource: a survey\n"),
        (1000, "01", ""),
        (5, "0123456789", ""),
        (2, "01", ""),
    ]:
        shape = CSV_BYTES // (2 * column_count), column_count
        characters = np.full((shape[0], 2 * column_count), ord(","), np.uint8)
        characters[:, ::2] = rng.choice(np.frombuffer(alphabet.encode(), np.uint8), shape)
        characters[:, -1] = ord("\n")
        header = ",".join(f"x{i}" for i in range(column_count)) + "\n"
        path.write_bytes(header.encode() + characters.tobytes() + footer.encode())
        kind = "digits" if alphabet.isdigit() else "letters"
        yield f"CSV, {shape[0]:,} × {column_count:,} {kind}{' and a footer' * bool(footer)}", path


def write_empty_lines(path):
    top, bottom = "".join(ROWS[:10]), "".join(ROWS[10:])
    for title, suffix, before, line, after in [
        ("below the rows", ".csv", HEADER + top + bottom, "\n", ""),
        ("above the header", ".csv", "", "\n", HEADER + top + bottom),
        ("between rows, CRLF", ".csv", HEADER + top, "\r\n", bottom),
        ("of spaces", ".csv", HEADER + top, " \n", bottom),
        ("of commas", ".csv", HEADER + top, ",,\n", bottom),
        ("in ARFF", ".arff", ARFF_HEADER + top, "\n", bottom),
        ("in sparse ARFF", ".arff", ARFF_HEADER + top, "\n", bottom + "{0 1}\n"),
    ]:
        path.with_suffix(suffix).write_text(before + line * EMPTY_LINE_COUNT + after, newline="")
        yield f"Ten million empty lines {title}", path.with_suffix(suffix)


PARTS = {
    "parquet": write_expanding_parquet,
    "cells": write_one_character_cells,
    "lines": write_empty_lines,
}


def measure_inspection(title, path):
    command = METALOOM_EXECUTABLE, "inspect", path
    figures, outcome = run_command(sys.executable, "-c", _MEASURE_SCRIPT, *command).split("\n", 1)
    wall_seconds, cpu_seconds, max_rss = map(float, figures.split())
    size, megabytes = path.stat().st_size / 1e3, max_rss * MAX_RSS_UNIT_BYTES / 1e6
    cells = f"{size:,.0f}", f"{wall_seconds:.1f}", f"{cpu_seconds:.1f}", f"{megabytes:.0f}"
    print_row(title, *cells, outcome.strip())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS)
    writers = [write_baseline, *(PARTS[part] for part in parser.parse_args().parts or PARTS)]
    print_row("File", "Size, kB", "Wall, s", "CPU, s", "Peak, MB", "Result")
    with tempfile.TemporaryDirectory() as directory:
        for write_files in writers:
            for title, path in write_files(Path(directory, "table")):
                measure_inspection(title, path)


if __name__ == "__main__":
    main()
