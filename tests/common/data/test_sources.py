"""Finding the data files in a directory."""

import os

import metaloom.api as ml
import pytest
from metaloom.common.data.read_options import ReadOptions
from metaloom.common.data.sources import find_sources

from synthetic_campaigns import create_synthetic_campaign
from table_files import CSV, write_file


@pytest.mark.parametrize("export_format", ["csv", "parquet", "aslib"])
def test_find_sources_skips_export_inside_data_directory(data, campaign, export_format):
    create_synthetic_campaign(campaign, family_count=2)
    ml.export(data / "meta-data", format=export_format, campaign=campaign)
    assert [source.name for source in find_sources(data, ReadOptions())] == ["north", "south"]


def test_find_sources_text_files_are_taken_only_if_tables(tmp_path):
    write_file(tmp_path / "plants.txt", CSV.replace(",", "\t").encode("utf-16"))
    write_file(tmp_path / "README.txt", CSV)
    write_file(tmp_path / "notes.txt", "We counted plants, as before.\n\tSee the table.\n" * 20)
    write_file(tmp_path / "run.txt", "2024-01-01 12:00:00,123 INFO started\n" * 20)
    write_file(tmp_path / "binary.txt", bytes(range(256)))
    assert [source.name for source in find_sources(tmp_path, ReadOptions())] == ["plants"]


def test_find_sources_undecodable_file_names_are_escaped_and_distinct(tmp_path):
    for name in (b"caf\xe8.csv", b"caf\xe9.csv"):
        write_file(tmp_path / os.fsdecode(name), CSV)
    sources = find_sources(tmp_path, ReadOptions())
    assert [source.name for source in sources] == [r"caf\xe8", r"caf\xe9"]
    assert str(sources[0]).endswith(r"caf\xe8.csv")
    assert sources[0].load_dataset().inspection.rows == 60
