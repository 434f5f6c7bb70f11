"""Opening a campaign: refusals, snapshots, and the boundary of the storage package."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import metaloom.api as ml
import pytest
from metaloom.scheduler.storage.connection import open_reader, open_writer
from metaloom.scheduler.storage.migrations import FORMAT_VERSION

from synthetic_campaigns import add_family, create_synthetic_campaign

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize(
    "open_campaign",
    [ml.status, lambda c: ml.collect(campaign=c), lambda c: ml.merge("builtin", campaign=c)],
    ids=["status", "collect", "merge"],
)
@pytest.mark.parametrize(
    ("version", "message"),
    [
        (FORMAT_VERSION + 1, f"format version {FORMAT_VERSION + 1}.*upgrade Metaloom"),
        (0, "is not a campaign database"),
    ],
)
def test_unknown_format_is_refused_and_unchanged(campaign, open_campaign, version, message):
    path = create_synthetic_campaign(campaign, family_count=1) / "campaign.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(f"PRAGMA user_version = {version}")
    content = path.read_bytes()
    with pytest.raises(ml.InputError, match=message):
        open_campaign(campaign)
    assert path.read_bytes() == content


def test_damaged_database_error_names_the_file(campaign):
    campaign.mkdir()
    (campaign / "campaign.db").write_text("garbage" * 100)
    with pytest.raises(ml.MetaloomError, match=r"campaign\.db: file is not a database"):
        ml.status(campaign)


def test_open_reader_with_snapshot_does_not_block_or_see_commits(campaign):
    create_synthetic_campaign(campaign, family_count=1)
    with open_reader(campaign) as reader, open_writer(campaign, None) as writer:
        add_family(writer, "new", datasetoid_count=0)
        writer.commit()
        assert (len(reader.get_datasets()), len(writer.get_datasets())) == (1, 2)


def test_sql_and_connection_are_confined_to_storage_package():
    pattern = re.compile(r"\bsqlite3\b|\._connection\b|\b(SELECT|INSERT|UPDATE|DELETE|PRAGMA) ")
    packages = ("advisor", "api", "cli", "common", "reports", "scheduler", "worker")
    paths = [path for package in packages for path in (ROOT / package).rglob("*.py")]
    matches = {path.relative_to(ROOT) for path in paths if pattern.search(path.read_text())}
    outside = {path for path in matches if path.parent != Path("scheduler/storage")}
    # The answers are not a campaign.
    assert outside == {
        Path(f"advisor/selection/{name}.py") for name in ("answers_database", "label_store")
    }
