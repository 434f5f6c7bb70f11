"""The family keys that record where a dataset came from, and how it was read."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from ...common.data.builder import LoadedDataset
from ...common.data.read_options import READ_OPTION_SPECS
from ...common.data.sources import Source
from ...common.formats.readers import split_file_name

BYTES_PREFIX = "bytes:"


class SourceKeys(NamedTuple):
    """A source's keys. Datasets that share any key are one family.

    Attributes
    ----------
    content : str
        The cells as they are read today, in any order.
    bytes : str
        The file's bytes or the DataFrame's cells, which no change to type inference affects.
    readings : set of str
        The reading options, once with the bytes and once with the resulting dataset's hash.
    path, group : str or None
        The file's path, which survives an edit, and the declared group.
    """

    content: str
    bytes: str
    readings: set[str]
    path: str | None
    group: str | None

    def to_set(self) -> set[str]:
        """Return all keys."""
        return {self.content, self.bytes, *self.readings, *filter(None, (self.path, self.group))}


def create_source_keys(source: Source, loaded: LoadedDataset) -> SourceKeys:
    """Compute the keys of `source`, which was read as `loaded`."""
    origin, path_key = source.origin, None
    if isinstance(origin, Path):
        path_key = f"file:{hashlib.sha256(bytes(origin.resolve())).hexdigest()}"
        # A pipe cannot be read again.
        digest = _hash_file(origin) if origin.is_file() else loaded.dataset.hash
    else:
        digest = _hash_frame(source)
    options = _serialize_options(source, loaded)
    return SourceKeys(
        content=f"content:{loaded.fingerprint}",
        bytes=BYTES_PREFIX + digest,
        readings={
            f"reading:{hashlib.sha256(f'{data_hash}{options}'.encode()).hexdigest()}"
            for data_hash in (digest, loaded.dataset.hash)
        },
        path=path_key,
        group=f"group:{source.group}" if source.group else None,
    )


def get_verified_key(content_hash: str) -> str:
    """Return the key of a dataset that is known to result from its recorded bytes and options."""
    return f"verified:{content_hash}"


def _hash_file(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        hashlib.file_digest(file, lambda: digest)
    stem, extension = split_file_name(path)
    if extension == ".data" and (names_path := path.with_name(f"{stem}.names")).is_file():
        digest.update(names_path.read_bytes())
    return digest.hexdigest()


def _hash_frame(source: Source) -> str:
    digest = hashlib.sha256()
    with source.open_raw_table() as raw_table:
        for column in raw_table.columns:
            digest.update(json.dumps([column.name, column.is_nominal]).encode())
            if not pa.types.is_nested(column.cells.type):  # such a column is never used
                cells = column.cells.to_pandas(integer_object_nulls=True)
                digest.update(pd.util.hash_pandas_object(cells, index=False).to_numpy().tobytes())
    return digest.hexdigest()


def _serialize_options(source: Source, loaded: LoadedDataset) -> str:
    """Serialize the options that are set, so that a new option leaves stored keys valid."""
    options = {
        name: sorted(set(value)) if spec.is_repeatable else value
        for name, spec in READ_OPTION_SPECS.items()
        if name != "task" and (value := getattr(source.options, name))  # a campaign has one task
    }
    if source.options.splitter is not None:  # an arbitrary object, identified by its folds
        options["splitter"] = [
            hashlib.sha256(array.astype("<i8").tobytes()).hexdigest()
            for arrays in loaded.dataset.split.to_arrays().values()
            for array in arrays
        ]
    return json.dumps(options, sort_keys=True)
