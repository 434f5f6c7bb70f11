"""Registering a source again: unchanged, edited, with other options, or under other rules."""

import shutil

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest
from metaloom.common.config.portfolio import load_portfolio
from metaloom.common.data.builder import LoadedDataset
from metaloom.common.data.dataset import Dataset
from metaloom.common.data.read_options import parse_read_options
from metaloom.common.data.sources import find_sources
from metaloom.scheduler.campaign.registration import register_datasets, save_dataset
from metaloom.scheduler.campaign.settings import create_settings
from metaloom.scheduler.storage.connection import open_writer
from metaloom.scheduler.storage.loading import load_families

from synthetic_data import load_dataset, make_plants

SETTINGS = create_settings(load_portfolio("pruning"), None, {})
KEPT = "keeps the stored reading"


def register(campaign, data, convert=lambda loaded: loaded, **options):
    """Register `data`, and return the dataset count, the family count and the notices."""
    sources, notices = find_sources(data, parse_read_options(options)), []
    loaded_sources = [(source, convert(source.load_dataset())) for source in sources]
    with open_writer(campaign, SETTINGS) as writer:
        register_datasets(writer, loaded_sources, notices.append, include_datasetoids=True)
        families = load_families(writer)
    return len(families), len(set(families.values())), "\n".join(notices)


def drop_first_column(loaded):
    """Imitate a release with other rules for reading."""
    return LoadedDataset(Dataset(loaded.dataset.columns[1:]), loaded.inspection, loaded.columns[1:])


def make_visits():
    """Return a table with a subject identifier, a checkbox and codes."""
    frame = make_plants(120)
    return frame.assign(
        patient_id=[f"p{index // 4}" for index in range(120)],
        opted_in=[1, None, None] * 40,
        dose=[f"{index % 7 + 1} mg" for index in range(120)],
        region=["EU", "NA", "AS", "EU", "AF"] * 24,
    )


def store_without_digest(campaign, frame):
    """Store `make_visits` as release 1 did, from another path and with a stale content key."""
    old_frame = frame.assign(opted_in=np.nan, region=frame["region"].replace("NA", None))
    old_frame = old_frame.astype({"dose": "category"})
    loaded = load_dataset(old_frame, random_split=True, keep=("patient_id",))
    next(column for column in loaded.inspection.columns if column.name == "opted_in").missing = 80
    with open_writer(campaign, SETTINGS) as writer:
        save_dataset(campaign, loaded.dataset)
        writer.add_dataset(
            loaded.dataset.hash, "visits", ["file:0", "content:0"], loaded.inspection
        )
        writer.commit()


@pytest.fixture
def path(tmp_path):
    make_visits().to_csv(tmp_path / "visits.csv", index=False)
    return tmp_path / "visits.csv"


@pytest.mark.parametrize("is_file", [True, False])
def test_register_datasets_under_other_rules_keeps_stored_reading(campaign, path, is_file):
    register(campaign, path if is_file else make_visits())
    moved = path.rename(path.with_name("renamed.csv")) if is_file else make_visits()
    count, _, notices = register(campaign, moved, drop_first_column)
    assert count == 1
    assert KEPT in notices
    assert "metaloom remove" in notices


def test_register_datasets_unchanged_file_shows_no_notice(campaign, path):
    register(campaign, path)
    assert register(campaign, path, target="class") == (1, 1, "")


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"target": "soil"}, "target has changed"), ({"ignore": "height"}, "options have changed")],
)
def test_register_datasets_with_other_options_adds_dataset_with_notice(
    campaign, path, options, cause
):
    register(campaign, path)
    count, family_count, notices = register(campaign, path, **options)
    assert (count, family_count) == (2, 1)
    assert cause in notices
    assert register(campaign, path, **options) == (2, 1, "")


@pytest.mark.parametrize("directory_name", [".", "copy"])
def test_register_datasets_edited_file_joins_family_with_notice(campaign, path, directory_name):
    register(campaign, path)
    (directory := path.parent / directory_name).mkdir(exist_ok=True)
    make_visits()[:-1].to_csv(directory / path.name, index=False)
    count, family_count, notices = register(campaign, directory / path.name)
    assert (count, family_count) == (2, 1)
    assert "it was edited since it was stored as 'visits' (119 rows, not 120)" in notices


def test_register_datasets_other_table_of_same_name_is_its_own_family(campaign):
    register(campaign, make_plants())
    count, family_count, notices = register(campaign, make_plants(seed=1))
    assert (count, family_count) == (2, 2)
    assert "its rows differ" in notices


def test_register_datasets_without_stored_digest_recognizes_unchanged_file(campaign, path):
    store_without_digest(campaign, make_visits())
    for options in ({}, {}, {"target": "class"}):
        count, _, notices = register(campaign, path, **options)
        assert (count, KEPT in notices) == (1, True)
    assert ml.remove(datasets=["visits"], campaign=campaign).deleted
    assert KEPT not in register(campaign, path)[2]


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("weight", 1.234),
        ("colour", None),
        ("class", "crop"),
        ("opted_in", None),
        ("dose", "2 mg"),
        ("region", "NA"),
    ],
)
def test_register_datasets_without_stored_digest_detects_edited_cell(campaign, path, column, value):
    store_without_digest(campaign, frame := make_visits())
    frame.loc[0, column] = value
    frame.to_csv(path, index=False)
    count, family_count, notices = register(campaign, path)
    assert (count, family_count) == (2, 1)
    assert "it was edited" in notices


@pytest.mark.parametrize(
    "options",
    [
        {"target": "soil"},
        {"ignore": "opted_in"},
        {"nominal": "height"},
        {"missing": "red"},
        {"na_is_level": True},
        {"group_column": "patient_id"},
    ],
)
def test_register_datasets_without_stored_digest_detects_other_options(campaign, path, options):
    store_without_digest(campaign, make_visits())
    count, family_count, notices = register(campaign, path, **options)
    assert (count, family_count) == (2, 1)
    assert "second dataset" in notices


@pytest.mark.parametrize(("scale", "expected_family_count"), [(1, 1), (2, 2)])
def test_merge_relates_readings_of_one_table_only(
    tmp_path, campaign, path, scale, expected_family_count
):
    store_without_digest(tmp_path / "old", make_visits().eval(f"weight = weight * {scale}"))
    register(tmp_path / "new", path)
    ml.merge([tmp_path / "old", tmp_path / "new"], campaign=campaign)
    with open_writer(campaign, SETTINGS) as writer:
        assert len(set(load_families(writer).values())) == expected_family_count


def test_collect_copy_of_released_campaign_keeps_datasets_and_scores(shared, tmp_path, capsys):
    release = shutil.copytree(
        shared / "released" / "3ce2a08", tmp_path / "copy", copy_function=shutil.copyfile
    )
    campaign = release / "classification"
    files = [release / f"{name}.csv" for name in ("clean", "booleans", "huge-value", "tick-box")]
    expected = ml.table("scores", campaign)
    assert ml.collect(files, campaign=campaign, max_labels=6, drop_losers=True).datasets == 4
    pd.testing.assert_frame_equal(ml.table("scores", campaign), expected)
    assert f"'opted_in' is nominal, not ignored). The campaign {KEPT}" in capsys.readouterr().err
