"""The archive format of the builtin meta-data."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import metaloom.api as ml
import pandas as pd
from metaloom.scheduler.storage import parquet_archive, paths
from metaloom.scheduler.storage.reader import CampaignReader

from synthetic_data import read_run_results

VERSION_1 = Path(__file__).with_name("campaigns") / "v1"


def assert_builtin_equals(campaign):
    pd.testing.assert_frame_equal(
        read_run_results("builtin"), read_run_results(campaign), atol=1e-4
    )
    assert ml.status("builtin").standings == ml.status(campaign).standings
    assert [worker.name for worker in ml.status("builtin").workers] == ["worker-1"]


def test_archive_round_trip_keeps_scores_and_removes_host_names(tmp_path, monkeypatch):
    ml.export(tmp_path / "classification", format="packed", campaign=VERSION_1)
    monkeypatch.setattr(paths, "BUILTIN_DIRECTORY", tmp_path)
    assert_builtin_equals(VERSION_1)


def test_archive_of_older_format_is_migrated(tmp_path, monkeypatch):
    path = shutil.copyfile(VERSION_1 / "campaign.db", tmp_path / "campaign.db")
    monkeypatch.setattr(parquet_archive, "FORMAT_VERSION", 1)
    with closing(sqlite3.connect(path)) as database:
        parquet_archive.write_archive(CampaignReader(database, None), tmp_path / "classification")
    monkeypatch.setattr(paths, "BUILTIN_DIRECTORY", tmp_path)
    assert (tmp_path / "classification/facts.parquet").exists()
    assert_builtin_equals(VERSION_1)
