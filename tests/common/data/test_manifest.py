"""Parsing of `datasets.csv`, and its precedence over the read options."""

import pytest
from metaloom.common.data.manifest import ManifestEntry, read_manifest
from metaloom.common.data.read_options import ReadOptions
from metaloom.common.data.sources import find_sources
from metaloom.common.errors import InputError


def test_manifest_listed_file_gets_target_ignore_and_group(data):
    (data / "datasets.csv").write_text(
        'File;Target;Ignore;Group\nnorth.csv;soil;"weight;height";g\n'
    )
    north, south = find_sources(data, ReadOptions(target="colour"))
    inspection = north.load_dataset().inspection
    assert (inspection.target, inspection.target_reason) == ("soil", "from datasets.csv")
    assert north.group == "g"
    ignored_names = [column.name for column in inspection.columns if column.kind == "ignored"]
    assert ignored_names == ["weight", "height"]
    assert south.load_dataset().inspection.target == "colour"


@pytest.mark.parametrize(("prefer_options_target", "target"), [(False, "soil"), (True, "colour")])
def test_merge_options_two_targets_follow_precedence(prefer_options_target, target):
    options = ManifestEntry(target="soil", keep=("b",)).merge_options(
        ReadOptions(target="colour", keep=("a",)), prefer_options_target=prefer_options_target
    )
    assert options == ReadOptions(target=target, keep=("a", "b"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,target\na.csv,x\n", "no column `file`"),
        ("file,target\na.csv,x\na.csv,y\n", "'a.csv' is listed twice"),
        ("file,traget\na.csv,x\n", "unknown column 'traget'"),
        ("file,target,Target\na.csv,x,y\n", "'target' twice"),
    ],
)
def test_read_manifest_invalid_content_names_file_and_cause(tmp_path, content, cause):
    (tmp_path / "datasets.csv").write_text(content)
    with pytest.raises(InputError, match=rf"datasets\.csv: .*{cause}"):
        read_manifest(tmp_path)


def test_manifest_split_columns_replace_those_of_the_options(data):
    (data / "datasets.csv").write_text("file,time_column,\nnorth.csv,weight,\n")
    north, south = find_sources(data, ReadOptions(fold_column="colour"))
    assert north.load_dataset().inspection.split == "time"
    assert south.load_dataset().inspection.split == "predefined"
