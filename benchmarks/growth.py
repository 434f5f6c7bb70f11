"""Measure each command's time and peak memory at two sizes: python benchmarks/growth.py [PART...]

The large campaigns consist of copies of the problems of the campaign in $REFERENCE, a tenth of
which are labeled.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import metaloom.api as ml
from metaloom.scheduler.storage.connection import open_reader, open_writer
from metaloom.scheduler.storage.paths import DATABASE_NAME, get_dataset_path
lazy from metaloom.scheduler.executors.local import LocalExecutor

from formatting import print_row
from measurement import METALOOM_EXECUTABLE, measure_command
from synthetic_tables import generate_table

PROBLEM_COUNTS = (10_000, 100_000)
# The numbers of rows, numeric columns and nominal columns.
TABLE_SHAPES = {
    "20,000 × 20": (20_000, 15, 5),
    "200,000 × 20": (200_000, 15, 5),
    "20,000 × 200": (20_000, 150, 50),
}


def copy_rows(connection, table, condition, **expressions):
    """Copy the reference rows of `table` that satisfy the SQL `condition` to the attached campaign.

    `expressions` gives the SQL for the columns that change.
    """
    column_names = [column[1] for column in connection.execute(f"PRAGMA table_info({table})")]
    columns = ", ".join(expressions.get(name, name) for name in column_names)
    connection.execute(
        f"INSERT INTO campaign.{table} SELECT {columns} FROM main.{table} WHERE {condition}"
    )


def copy_problems(connection, id_offset, problem_count):
    """Copy the reference problems with `id_offset` added to each id, up to id `problem_count`."""
    new_id, new_problem = f"id + {id_offset}", f"problem + {id_offset}"
    is_included = f"{new_problem} < {problem_count}"
    is_labeled = f"{is_included} AND ({new_problem}) % 10 = 0"
    copy_rows(
        connection,
        "datasets",
        "TRUE",
        id=new_id,
        hash=f"printf('%064x', {new_id})",
        name=f"name || '-{id_offset}'",
        family_keys=f"json_array('{id_offset}' || name)",
    )
    copy_rows(
        connection,
        "problems",
        f"{new_id} < {problem_count}",
        id=new_id,
        dataset=f"dataset + {id_offset}",
    )
    copy_rows(connection, "descriptions", is_included, problem=new_problem)
    copy_rows(connection, "choices", is_labeled, id="NULL", problem=new_problem)
    copy_rows(connection, "runs", is_labeled, problem=new_problem)
    copy_rows(connection, "scores", is_labeled, problem=new_problem)


def create_campaign(directory, problem_count):
    """Create a campaign of `problem_count` problems, whose dataset files are empty."""
    with (
        open_reader(os.environ["REFERENCE"]) as reader,
        open_writer(directory, reader.settings) as writer,
    ):
        connection = reader._connection
        connection.execute("ATTACH ? AS campaign", [str(directory / DATABASE_NAME)])
        copy_rows(connection, "workers", "TRUE")
        for id_offset in range(0, problem_count, reader.count_problems()):
            copy_problems(connection, id_offset, problem_count)
        connection.commit()
        for dataset in writer.get_datasets():
            dataset_path = get_dataset_path(directory, dataset.content_hash)
            dataset_path.parent.mkdir(exist_ok=True)
            dataset_path.touch()


def resume_until_first_job(campaign):
    """Resume `campaign`, and exit when it submits a job, because its dataset files are empty."""
    LocalExecutor.submit = lambda *_: sys.exit()
    ml.collect(campaign=campaign, progress=False)


def print_measurements(title, commands):
    """Run each of `commands`, and print their times and peak memory in one row."""
    results = [measure_command(*command) for command in commands]
    print_row(title, *(f"{seconds:.1f} s, {megabytes:.0f} MB" for seconds, megabytes in results))


def benchmark_campaigns(directory):
    """Measure the commands that read a campaign, for each of `PROBLEM_COUNTS`."""
    campaigns = [directory / str(problem_count) for problem_count in PROBLEM_COUNTS]
    for campaign, problem_count in zip(campaigns, PROBLEM_COUNTS, strict=True):
        create_campaign(campaign, problem_count)
    print_row("Command", *(f"{ml.status(campaign).runs:,} runs" for campaign in campaigns))
    generate_table(1000, 5, 5).to_csv(directory / "query.csv", index=False)
    for command in (
        ["status"],
        ["report", "--out", directory / "report.html"],
        ["export", "--format", "parquet", "--out", directory / "export"],
        ["recommend", directory / "query.csv"],
    ):
        print_measurements(
            command[0], [[METALOOM_EXECUTABLE, *command, "--campaign", path] for path in campaigns]
        )
    print_measurements(
        "collect, resuming", [[sys.executable, __file__, "--resume", path] for path in campaigns]
    )


def prepare_table_commands(directory, shape):
    """Write a table of `shape` in a new `directory`, and return the commands on it by title."""
    directory.mkdir()
    table_path, pool_path = directory / "table.csv", directory / "pool.csv"
    frame = generate_table(*shape)
    frame.to_csv(table_path, index=False)
    frame.assign(**{"class": frame["class"][:100]}).to_csv(pool_path, index=False)
    campaign = directory / "campaign"
    return {
        "inspect": ["inspect", table_path],
        "recommend": ["recommend", table_path],
        "collect, describing": ["collect", table_path, "--max-labels", 0, "--campaign", campaign],
        "select": ["select", pool_path, "--next", 5, "--out", directory / "questions.csv"],
    }


def benchmark_tables(directory):
    """Measure the commands that read a table, for each of `TABLE_SHAPES`."""
    commands_by_table = [
        prepare_table_commands(directory / str(i), shape)
        for i, shape in enumerate(TABLE_SHAPES.values())
    ]
    print_row("Command", *TABLE_SHAPES)
    for title in commands_by_table[0]:
        print_measurements(
            title, [[METALOOM_EXECUTABLE, *commands[title]] for commands in commands_by_table]
        )


PARTS = {"campaigns": benchmark_campaigns, "tables": benchmark_tables}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS)
    parser.add_argument("--resume", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.resume:
        resume_until_first_job(arguments.resume)
        return
    for part in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory() as directory:
            PARTS[part](Path(directory))


if __name__ == "__main__":
    main()
