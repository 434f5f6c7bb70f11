"""Every released format opens whole. `campaigns/vN` is a campaign that format N's code wrote."""

import json
import lzma
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import metaloom.api as ml
import pandas as pd
import pytest
from metaloom.scheduler.engine.progress import Progress
from metaloom.scheduler.learners.stopping import ConvergenceState
from metaloom.scheduler.storage.connection import open_reader, open_writer
from metaloom.scheduler.storage.migrations import FORMAT_VERSION, MIGRATIONS
from metaloom.scheduler.storage.schema import Attribute

from processes import METALOOM, build_unshare_prefix
from synthetic_campaigns import create_synthetic_campaign

SAVED_CAMPAIGNS = Path(__file__).with_name("campaigns")
ALL_VERSIONS = range(1, FORMAT_VERSION + 1)
# Spilling the page cache puts uncommitted changes into the database file before the kill.
KILL_AFTER_MIGRATIONS = """
import os, signal, sys
from pathlib import Path
from metaloom.scheduler.storage import migrations
from metaloom.scheduler.storage.connection import open_writer

def migrate_and_die(connection, migrate=migrations.MIGRATIONS[migrations.FORMAT_VERSION]):
    connection.execute("PRAGMA cache_size = 1")
    migrate(connection)
    connection.execute("UPDATE runs SET message = zeroblob(10000)")
    os.kill(os.getpid(), signal.SIGKILL)

migrations.MIGRATIONS[migrations.FORMAT_VERSION] = migrate_and_die
with open_writer(Path(sys.argv[1]), None):
    pass
"""


def copy_campaign(source, destination):
    shutil.copytree(source, destination, copy_function=shutil.copyfile)
    for directory in (destination, destination / "datasets"):
        directory.chmod(0o755)
    return destination


def connect_database(campaign):
    return closing(sqlite3.connect(campaign / "campaign.db", autocommit=True))


def read_version(campaign):
    with connect_database(campaign) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


def dump_database(campaign):
    with connect_database(campaign) as connection:
        return list(connection.iterdump())


def read_schema(campaign):
    """Return each table's and index's definition, without comments, quotes and layout."""
    with connect_database(campaign) as connection:
        rows = connection.execute("SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL")
        return {name: re.sub(r'--.*|["\s]', "", sql) for name, sql in rows}


def migrate_campaign(campaign):
    with open_writer(campaign, None):
        pass


def assert_export_matches(campaign, expected_directory):
    """Compare every cell as text. The export may have further columns, fields and tables."""
    actual_directory = campaign.with_name("actual-export")
    ml.export(actual_directory, campaign=campaign)
    paths = list(expected_directory.glob("*.csv"))
    assert len(paths) >= 7
    for path in paths:
        expected, actual = (
            pd.read_csv(directory / path.name, dtype=str, keep_default_na=False)
            for directory in (expected_directory, actual_directory)
        )
        pd.testing.assert_frame_equal(actual[expected.columns], expected)
    expected, actual = (
        json.loads((directory / "campaign.json").read_text())
        for directory in (expected_directory, actual_directory)
    )
    assert {name: actual[name] for name in expected} == expected


def assert_opens_whole(campaign, expected_directory):
    content = (campaign / "campaign.db").read_bytes()
    assert_export_matches(campaign, expected_directory)
    assert (campaign / "campaign.db").read_bytes() == content
    migrate_campaign(campaign)
    assert read_version(campaign) == FORMAT_VERSION
    assert_export_matches(campaign, expected_directory)


@pytest.fixture
def old_campaign(campaign):
    return copy_campaign(SAVED_CAMPAIGNS / "v1", campaign)


def test_migrations_are_consecutive():
    assert list(MIGRATIONS) == list(ALL_VERSIONS)[1:]


@pytest.mark.parametrize("version", ALL_VERSIONS)
def test_saved_campaign_reproduces_its_export(campaign, version):
    copy_campaign(SAVED_CAMPAIGNS / f"v{version}", campaign)
    assert read_version(campaign) == version
    assert_opens_whole(campaign, campaign / "export")


@pytest.mark.parametrize("version", ALL_VERSIONS)
def test_migrated_schema_equals_new_schema(campaign, tmp_path, version):
    migrate_campaign(copy_campaign(SAVED_CAMPAIGNS / f"v{version}", campaign))
    assert read_schema(campaign) == read_schema(create_synthetic_campaign(tmp_path / "new", 1))


def test_migration_to_version_2_converts_attributes(old_campaign):
    progress = {"at": 9.5, "problems": 6, "described": 5, "labeled": 3, "pending": 1, "goal": 4}
    progress |= {"cpu_seconds": 2, "cpu_budget": None, "failed_runs": 7, "workers": []}
    facts = {
        "progress": progress | {"trouble": "waiting"},
        "stability": {"cpu_seconds": 0.1 + 0.2, "picks": [2, 0], "stable": True},
        "complaints": {"w1": "no xgboost"},
    }
    with connect_database(old_campaign) as connection:
        for name, value in facts.items():
            connection.execute("REPLACE INTO facts VALUES (?, ?)", [name, json.dumps(value)])
    with open_reader(old_campaign) as reader:
        expected_progress = Progress(9.5, 6, 5, 3, 1, 4, 2, None, 7, [], "waiting")
        assert reader.get_attribute(Attribute.PROGRESS, Progress) == expected_progress
        state = reader.get_attribute(Attribute.CONVERGENCE, ConvergenceState)
        assert state == ConvergenceState(0.1 + 0.2, [2, 0], True)
        assert reader.get_attribute(Attribute.WORKER_ERRORS, dict) == {"w1": "no xgboost"}


@pytest.mark.parametrize(("condition", "expected"), [("0", None), ("is_datasetoid", False)])
def test_migration_to_version_3_infers_no_datasetoids(old_campaign, condition, expected):
    with connect_database(old_campaign) as connection:
        connection.execute(f"DELETE FROM problems WHERE {condition}")
    with open_reader(old_campaign) as reader:
        assert reader.get_attribute(Attribute.INCLUDE_DATASETOIDS, bool) is expected


def test_refused_command_does_not_migrate(old_campaign):
    with pytest.raises(ml.InputError, match="cannot be merged"):
        ml.merge("builtin", campaign=old_campaign)
    with pytest.raises(ml.InputError, match="folds 5, not 3"):
        ml.collect(campaign=old_campaign, folds=3)
    assert read_version(old_campaign) == 1


def test_migration_killed_halfway_leaves_old_version_whole(old_campaign):
    original_content = (old_campaign / "campaign.db").read_bytes()
    process = subprocess.run([sys.executable, "-c", KILL_AFTER_MIGRATIONS, old_campaign])
    assert process.returncode == -signal.SIGKILL
    assert (old_campaign / "campaign.db").read_bytes() != original_content
    assert ml.status(old_campaign).runs == 41  # the first reader rolls the journal back
    assert (old_campaign / "campaign.db").read_bytes() == original_content
    assert_opens_whole(old_campaign, old_campaign / "export")


@pytest.mark.parametrize("last_statement", ["SELECT no_such_column FROM runs", "COMMIT"])
def test_migration_that_fails_or_commits_is_rolled_back(old_campaign, monkeypatch, last_statement):
    def migrate_and_fail(connection, migrate=MIGRATIONS[FORMAT_VERSION]):
        migrate(connection)
        connection.execute(last_statement)

    original_dump = dump_database(old_campaign)
    monkeypatch.setitem(MIGRATIONS, FORMAT_VERSION, migrate_and_fail)
    with pytest.raises(ml.MetaloomError, match=r"no such column|not authorized"):
        migrate_campaign(old_campaign)
    assert (read_version(old_campaign), dump_database(old_campaign)) == (1, original_dump)


@pytest.mark.parametrize("version", [1, FORMAT_VERSION])
def test_campaign_on_read_only_mount_is_readable(campaign, linux_namespaces, version):
    copy_campaign(SAVED_CAMPAIGNS / f"v{version}", campaign)
    mount = f'mount --bind -o ro {campaign} {campaign} && exec "$@"'
    status, collect = (
        subprocess.run(
            [*build_unshare_prefix("--mount", mount), METALOOM, *arguments, "--campaign", campaign],
            capture_output=True,
            text=True,
        )
        for arguments in (["status", "--json"], ["collect"])
    )
    assert json.loads(status.stdout)["runs"] == 41
    assert (collect.returncode, collect.stderr.count("\n")) == (1, 1)
    assert "Read-only file system" in collect.stderr


def test_released_campaigns_reproduce_their_exports(shared, tmp_path):
    databases = sorted(shared.glob("released/*/*/campaign.db"))
    assert len(databases) >= 2
    for index, source in enumerate(path.parent for path in databases):
        campaign = copy_campaign(source, tmp_path / str(index) / "campaign")
        assert_opens_whole(campaign, source.with_name(f"{source.name}-export"))


def test_released_campaign_resumes_without_duplicates(shared, campaign):
    release = shared / "released" / "3ce2a08"
    runs_before = ml.table("runs", copy_campaign(release / "classification", campaign))
    files = [release / f"{name}.csv" for name in ("clean", "booleans", "huge-value", "tick-box")]
    options = {"folds": 5, "drop_losers": True, "strategy": "datasets-first"}
    status = ml.collect(files, campaign=campaign, max_labels=7, **options)
    assert (status.datasets, status.labeled, status.pending) == (4, 7, 0)
    assert len(runs_before.merge(ml.table("runs", campaign))) == len(runs_before)


def test_released_large_campaign_keeps_every_label(shared, campaign):
    campaign.mkdir()
    archive = shared / "released" / "3ce2a08" / "large-campaign.db.xz"
    (campaign / "campaign.db").write_bytes(lzma.decompress(archive.read_bytes()))
    with connect_database(campaign) as connection:
        query = "SELECT balanced_accuracy FROM scores ORDER BY problem, algorithm"
        expected_scores = [score for (score,) in connection.execute(query)]
        [(run_count,)] = connection.execute("SELECT count(*) FROM runs")
    status_before = ml.status(campaign)
    migrate_campaign(campaign)
    assert ml.status(campaign) == status_before
    assert (status_before.labeled_whole, status_before.runs) == (853, run_count)
    assert ml.table("scores", campaign)["balanced_accuracy"].tolist() == expected_scores
