"""The version check of a job's packages. tests/faults covers it on a real worker."""

import importlib.metadata
import sys

import pytest
from metaloom.common.errors import InputError
from metaloom.worker.process.package_versions import check_package_versions


def test_check_after_upgrade_uses_version_of_loaded_package(tmp_path, monkeypatch):
    def check_version(expected_version):
        check_package_versions({"fake_package": expected_version}, ["fake_package.models"])

    check_version("2.1.0")  # the import reports a missing package
    (tmp_path / "fake_package.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="fake_package has no version metadata"):
        check_version("2.1.0")

    metadata_path = tmp_path / "fake_package-0.dist-info" / "METADATA"
    metadata_path.parent.mkdir()
    metadata_path.write_text("Name: fake_package\nVersion: 2.1.5\n")
    importlib.metadata.MetadataPathFinder.invalidate_caches()
    check_version("2.1.0")

    monkeypatch.setitem(sys.modules, "fake_package", object())
    metadata_path.write_text("Name: fake_package\nVersion: 2.2.0\n")
    with pytest.raises(InputError, match=r"has version 2\.1\.5, but the campaign uses 2\.2\.0"):
        check_version("2.2.0")
