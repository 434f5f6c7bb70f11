"""No output overwrites a campaign's files, answers or the user's data."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import metaloom.api as ml
import pandas as pd
import pytest
from metaloom.api import _demo, _results, _select
from metaloom.cli.main import main
from metaloom.scheduler.storage import output_guard
from metaloom.scheduler.storage.paths import BUILTIN_DIRECTORY

from synthetic_campaigns import create_synthetic_campaign
from synthetic_data import make_predictions

SELECT = "select pool.csv --target label --predictions"
SIMULATE = "select labeled.csv --target label --predictions --simulate --repeats 2 --method random"
FILE_COMMANDS = [
    "report --out",
    f"{SIMULATE} --plot",
    *(f"{SELECT} {option}" for option in ("--out", "--export", "--predict")),
    f"{SELECT} --next 1 --answers-db",
]
EXPORT_FORMATS = ["csv", "parquet", "aslib", "packed"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """A working directory with two campaigns, data files and a copy of the builtin meta-data."""
    monkeypatch.chdir(tmp_path)
    create_synthetic_campaign(tmp_path / "campaign", 3)
    shutil.copytree(Path(__file__).with_name("campaigns") / "v1", "other")
    shutil.copytree(BUILTIN_DIRECTORY, "package")
    monkeypatch.setattr(output_guard, "BUILTIN_DIRECTORY", tmp_path / "package")
    table = make_predictions()[:200]
    table.to_csv("labeled.csv", index=False)
    table.assign(label=table["label"][:5]).to_csv("pool.csv", index=False)


def read_tree():
    """Return the inode and content of each file under the working directory."""
    return {
        path: (path.lstat().st_ino, path.is_file() and path.read_bytes())
        for path in Path().rglob("*")
    }


def run_command(command):
    assert main(command.split()) == 0


@pytest.fixture
def assert_refused(capsys):
    """A function that requires a command to exit with 2, print `message` and change no file."""

    def run_refused_command(command, message):
        expected_tree = read_tree()
        capsys.readouterr()
        assert main(command.split()) == 2, command
        assert message in capsys.readouterr().err.splitlines()[-1]
        assert read_tree() == expected_tree

    return run_refused_command


@pytest.mark.parametrize("command", FILE_COMMANDS)
def test_file_output_at_protected_path_is_refused(command, assert_refused, monkeypatch):
    run_command(f"{SELECT} --next 1 --answers-db team.db")
    Path("questions-5.csv").unlink()
    Path("symlink").symlink_to("campaign/campaign.db")
    Path("hardlink").hardlink_to("other/campaign.db")
    Path("dangling").symlink_to("campaign/control.json")
    Path("alias").symlink_to("other/datasets")
    Path("page.html").write_text("<!doctype html><title>Notes on Metaloom</title>")
    Path("one-byte.zip").write_text("1")
    os.mkfifo("fifo")
    monkeypatch.setattr(_results, "render_report", None)  # a refusal precedes the computation
    monkeypatch.setattr(_select, "run_selection_experiment", None)
    paths = [
        *(f"campaign/campaign.db{suffix}" for suffix in ("", "-journal", "-wal")),
        *("campaign/scheduler.lock", "campaign/control.json", "campaign/datasets"),
        *("other/campaign.db", "other/datasets/new", next(Path("other/datasets").iterdir())),
        *("campaign.db", "missing/../campaign/campaign.db", "missing/../labeled.csv"),
        *("symlink", "hardlink", "dangling", "alias/new", "alias/../control.json"),
        *("campaign/control.json/../new", "package/schema.sql", "package/new", "team.db-journal"),
        *("pool.csv", "labeled.csv", "labeled.csv/new", "page.html", "one-byte.zip", "fifo"),
    ]
    if "--answers-db" not in command:
        paths.append("team.db")
    for path in paths:
        assert_refused(f"{command} {path}", str(Path(path).name))


def test_pages_over_earlier_page_replace_only_the_same_type(assert_refused):
    Path("empty.html").touch()
    for _ in range(2):
        run_command("report")
        run_command("report --out empty.html")
        run_command(f"{SIMULATE} --max-labels 10")
    assert_refused("report --out simulation.html", "is not a Metaloom report")
    assert_refused(f"{SIMULATE} --plot campaign/report.html", "is not a plot")


def test_demo_with_foreign_report_is_refused_before_collecting(assert_refused, monkeypatch):
    monkeypatch.setattr(_demo, "collect", None)
    Path("report.html").write_text("notes")
    assert_refused("demo --campaign .", "report.html already exists")


@pytest.mark.parametrize("format", EXPORT_FORMATS)
def test_export_over_earlier_export_replaces_only_exported_files(format, assert_refused):
    for directory in ("campaign", "campaign/out", "campaign/out"):
        paths = ml.export(directory, format=format)
    for path in paths:
        exported_bytes = path.read_bytes()
        frame = pd.DataFrame({"dataset": ["iris"], "target": ["class"], "score": [1]})
        frame.to_parquet(path) if path.suffix == ".parquet" else frame.to_csv(path, index=False)
        assert_refused(f"export --format {format} --out campaign/out", f"{path} already exists")
        path.write_bytes(exported_bytes)


@pytest.mark.parametrize("format", EXPORT_FORMATS)
def test_export_to_protected_directory_is_refused(format, assert_refused):
    command = f"export --format {format} --out"
    for directory in (
        "campaign/datasets",
        "other/datasets/new",
        "campaign/campaign.db",
        "pool.csv",
    ):
        assert_refused(f"{command} {directory}", directory)
    assert_refused(f"{command} package --campaign builtin", "builtin meta-data")
    if format != "packed":
        assert_refused(f"{command} package", "builtin meta-data")


def test_export_over_output_of_earlier_version_replaces_it():
    ml.export("other/export")
    # A table of another format version has other columns.
    runs = pd.read_parquet("package/classification/runs.parquet").head(1)
    runs.drop(columns="message").to_parquet("package/classification/runs.parquet")
    ml.export("package/classification", format="packed")
    assert len(pd.read_csv("other/export/datasets.csv")) == 3
    assert len(pd.read_parquet("package/classification/datasets.parquet")) == 3


def test_export_over_packed_version_1_without_schema_replaces_it():
    with closing(sqlite3.connect("other/campaign.db")) as connection:
        for (table,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            pd.read_sql_query(f"SELECT * FROM {table}", connection).to_parquet(f"{table}.parquet")
    ml.export(".", format="packed")
    assert "family_keys" in pd.read_parquet("datasets.parquet")


def test_export_over_other_parquet_format_is_refused(assert_refused):
    for first_format, second_format in [("parquet", "packed"), ("packed", "parquet")]:
        ml.export(first_format, format=first_format)
        assert_refused(f"export --format {second_format} --out {first_format}", "already exists")


def test_select_with_conflicting_paths_saves_and_writes_nothing(assert_refused):
    assert_refused(f"{SELECT} --export pool.answers.db", "this session's answers database")
    assert_refused(f"{SELECT} --out pool.answers.db-journal", "journal")
    assert_refused(f"{SELECT} --out a.csv --export ./a.csv", "another output")
    assert_refused(f"{SELECT} --export a.csv --predict a.csv", "another output")
    run_command(f"{SELECT} --next 3 --out q.csv --export labels.csv")
    assert_refused(f"{SELECT} --export q.csv", "q.csv already exists")
    assert_refused(f"{SELECT} --answers labels.csv --export labels.csv", "file of answers")
    label = pd.read_csv("pool.csv", dtype=str)["label"][0]
    pd.read_csv("q.csv").assign(label=label).to_csv("q.csv", index=False)
    assert_refused(f"{SELECT} --answers q.csv --next 3 --export labeled.csv", "labeled.csv")
    pd.read_csv("labels.csv").assign(note="checked").to_csv("labels.csv", index=False)
    assert_refused(f"{SELECT} --export labels.csv", "labels.csv already exists")
