"""Public functions and the estimator document their parameters, result and exceptions."""

import inspect
import re
from operator import attrgetter

import metaloom.api as ml
import pytest
from metaloom.common.data.read_options import ReadKeywords

FUNCTION_NAMES = [name for name in ml.__all__ if inspect.isfunction(getattr(ml, name))]
METHOD_NAMES = [f"MetaloomClassifier.{name}" for name in ("fit", "predict", "predict_proba")]


def parse_sections(documented):
    """Return the text of each NumPy-style section of a docstring, by title."""
    _, *parts = re.split(r"(?m)^([A-Z][A-Za-z ]+)\n-{3,}\n", inspect.getdoc(documented) or "")
    return dict(zip(parts[::2], parts[1::2], strict=True))


def list_entry_names(section):
    """Return the names of the entries that have a description, as in `a, b : int`."""
    headers = re.findall(r"(?m)^(\S[^:\n]*)(?::.*)?\n +\S", section)
    return [name.strip(" *") for header in headers for name in header.split(",")]


@pytest.mark.parametrize("name", [*FUNCTION_NAMES, *METHOD_NAMES, "MetaloomClassifier", "Demo"])
def test_docstring_describes_every_parameter(name):
    documented = attrgetter(name)(ml)
    entry_names = list_entry_names(parse_sections(documented).get("Parameters", ""))
    assert set(entry_names) == set(inspect.signature(documented).parameters) - {"self"}


@pytest.mark.parametrize("name", [*FUNCTION_NAMES, *METHOD_NAMES])
def test_docstring_describes_result_unless_none(name):
    function = attrgetter(name)(ml)
    returns_value = inspect.signature(function).return_annotation is not None
    assert bool(list_entry_names(parse_sections(function).get("Returns", ""))) == returns_value


@pytest.mark.parametrize("name", [*FUNCTION_NAMES, *METHOD_NAMES])
def test_docstring_describes_exceptions(name):
    assert list_entry_names(parse_sections(attrgetter(name)(ml)).get("Raises", ""))


def test_inspect_docstring_describes_every_read_option():
    section = parse_sections(ml.inspect)["Other Parameters"]
    assert list_entry_names(section) == list(ReadKeywords.__annotations__)
