"""Save a fitted model as a skops archive with a manifest, and open one without running its code."""

import importlib
import io
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
lazy import skops.io

from ...common.data.schema import Schema
from ...common.errors import InputError, format_exception
from ...common.files import write_atomically
from ...common.versions import get_package_versions, get_version_series
from ...scheduler.storage.output_guard import OutputType, validate_output_files
from .ensemble import FittedEnsemble
from .summary import FitSummary
from .trusted_types import is_trusted_type

FORMAT_VERSION = 1
_MANIFEST_NAME = "metaloom.json"


class Manifest(msgspec.Struct, kw_only=True):
    """All of a model except its members and classes. The field names are stored JSON keys."""

    summary: FitSummary
    schema: Schema
    ranking: dict[str, float]
    parameters: dict[str, Any]  # of the estimator
    has_feature_names: bool
    has_string_labels: bool
    format_version: int = FORMAT_VERSION
    versions: dict[str, str] = {}  # of the libraries whose objects the members are


class _Header(msgspec.Struct):
    """The fields that the manifest has in every format version."""

    format_version: int
    versions: dict[str, str]


class SavedModel(NamedTuple):
    manifest: Manifest
    ensemble: FittedEnsemble
    classes: Any  # an array, or None in regression


def _is_model_file(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return _MANIFEST_NAME in archive.namelist()


def validate_model_output(path: Path) -> None:
    """Raise `InputError` unless a model may be written to `path`."""
    validate_output_files([path], OutputType(_is_model_file, "is not a Metaloom model"))


def import_serializer() -> None:
    """Import skops now, so that the second that this takes is known before the time is planned."""
    importlib.import_module("skops.io")


def write_model(path: Path, model: SavedModel) -> None:
    """Write `model` atomically."""
    parts = (
        part
        for member in model.ensemble.members
        for part in (member.model, *member.model.get_params().values())
    )
    packages = {type(part).__module__ for part in parts if hasattr(part, "fit")}
    packages = {name for name in packages if not name.startswith(("sklearn.", "metaloom."))}
    model.manifest.versions = get_package_versions({"scikit-learn", *packages})
    with write_atomically(path) as temporary_path:
        content = {"ensemble": model.ensemble, "classes": model.classes}
        skops.io.dump(content, temporary_path, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
        with zipfile.ZipFile(temporary_path, "a") as archive:
            archive.writestr(_MANIFEST_NAME, msgspec.json.encode(model.manifest))


def read_model(path: Path, allowed_packages: Collection[str]) -> SavedModel:
    """Open a model whose objects have trusted types, or types from `allowed_packages`.

    Raise `InputError` if it is no model, is damaged, or needs other versions of its libraries.
    """
    try:
        content = path.read_bytes()
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            manifest_text = archive.read(_MANIFEST_NAME)
        _check_versions(msgspec.json.decode(manifest_text, type=_Header))
        manifest = msgspec.json.decode(manifest_text, type=Manifest)
        type_names = skops.io.get_untrusted_types(data=content)
        for name in type_names:
            if not is_trusted_type(name, allowed_packages):
                raise InputError(
                    f"the model contains {name}, which is not trusted; if you trust the file, "
                    f"pass --allow {name.partition('.')[0]}"
                )
        objects = skops.io.loads(content, trusted=type_names)
        if not isinstance(objects["ensemble"], FittedEnsemble):
            raise TypeError("it has no ensemble")
        return SavedModel(manifest, objects["ensemble"], objects["classes"])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except Exception as error:
        cause = format_exception(error)
        raise InputError(f"{path}: not a Metaloom model, or a damaged one ({cause})") from None


def _check_versions(header: _Header) -> None:
    if header.format_version > FORMAT_VERSION:
        raise InputError(
            f"the model has format version {header.format_version}, but this Metaloom reads up to "
            f"{FORMAT_VERSION}; upgrade Metaloom"
        )
    installed_versions = get_package_versions(header.versions)
    for package, version in header.versions.items():
        series, installed = get_version_series(version), installed_versions.get(package)
        if get_version_series(installed or "") != series:
            raise InputError(
                f"the model was fitted with {package} {version}, but {installed or 'none'} is "
                f"installed; run `pip install '{package}=={series}.*'`, or fit the model again"
            )
