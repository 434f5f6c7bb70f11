"""The versions that decide whether a scheduler and a worker are compatible."""

import platform
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version

# Increment it when a message changes, or when the same job would give a different result.
WIRE_VERSION = 5


@cache
def get_library_versions() -> dict[str, str]:
    """Return the versions of Python and of the packages that affect results, by name."""
    packages = ("metaloom", "scikit-learn", "numpy", "scipy")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


def get_package_versions(packages: Iterable[str]) -> dict[str, str]:
    """Return the installed version of each top-level package in `packages`, without importing it.

    A package that no installed distribution provides, such as a module in the current directory,
    has no version and is left out.
    """
    names = sorted({package.partition(".")[0] for package in packages} - {""})
    versions = {name: _find_package_version(name) for name in names}
    return {name: text for name, text in versions.items() if text}


def _find_package_version(package: str) -> str | None:
    with suppress(PackageNotFoundError):
        return version(package)
    # This scan of all distributions is slow. It finds xgboost in xgboost-cpu, for example.
    distributions = _map_packages_to_distributions().get(package)
    return version(distributions[0]) if distributions else None


_map_packages_to_distributions = cache(packages_distributions)


def get_version_series(version_text: str) -> str:
    """Return the major and minor version: "1.9" for 1.9.1.

    Defaults and results may change between series, so they never mix without the user's consent.
    """
    return ".".join(version_text.split(".")[:2])


def get_sklearn_series(versions: dict[str, str]) -> str:
    """Return the series of scikit-learn in `versions`."""
    return get_version_series(versions["scikit-learn"])
