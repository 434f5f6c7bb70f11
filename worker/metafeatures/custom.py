"""User-defined meta-features: functions of the attributes and the target, as pandas objects."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from ...common.errors import format_exception
from ..plugins.imports import import_function
from .sample import MetaFeatureValues, ProblemSample


class CustomMetaFeature:
    """A function, imported from `path`, that returns a number or a mapping of names to numbers."""

    def __init__(self, path: str, allowed_packages: Collection[str]) -> None:
        self._name = path.rpartition(".")[2]
        self._function = import_function(path, allowed_packages)

    def __call__(self, sample: ProblemSample) -> MetaFeatureValues:
        """Call the function on the sampled rows. An exception makes the meta-feature undefined."""
        dataset_rows = sample.dataset_sample.row_indices[sample.row_indices]
        sampled_problem = replace(sample.problem, row_indices=dataset_rows)
        try:
            result = self._function(*sampled_problem.to_pandas())
            if isinstance(result, Mapping):
                return {f"{self._name}.{name}": float(value) for name, value in result.items()}
            return {self._name: float(result)}
        except Exception as error:
            return {self._name: format_exception(error)}
