"""Check that this process has the package versions that a job requires."""

import sys
from collections.abc import Collection, Mapping
from functools import cache
from importlib.metadata import packages_distributions
from importlib.util import find_spec

from ...common.errors import InputError
from ...common.versions import get_package_versions, get_version_series

# An upgrade does not change a package that is loaded, so its version is then not read again.
_versions: dict[str, str | None] = {}


def check_package_versions(
    expected_versions: Mapping[str, str], allowed_packages: Collection[str]
) -> None:
    """Raise `InputError` if a package is not of the series that it has in `expected_versions`.

    Call it before the packages are imported. It skips one that is missing or is outside
    `allowed_packages`, which the import reports.
    """
    for package in sorted({name.partition(".")[0] for name in allowed_packages}):
        if package not in expected_versions:
            continue
        if package not in sys.modules or package not in _versions:
            _versions[package] = get_package_versions([package]).get(package)
        version, expected_version = _versions[package], expected_versions[package]
        series = get_version_series(expected_version)
        if version and get_version_series(version) == series:
            continue
        if package in sys.modules or find_spec(package):
            actual = f"version {version}" if version else "no version metadata"
            raise InputError(
                f"package {package} has {actual}, but the campaign uses {expected_version}; "
                f"install '{_find_distribution_name(package)}=={series}.*'"
            )


@cache
def _find_distribution_name(package: str) -> str:
    """Return the name under which pip installs `package`: scikit-image for skimage."""
    return packages_distributions().get(package, [package])[0]
