"""The names that users' programs depend on, compared with the snapshot in `public_names.json`.

Add a new name to the snapshot. Removing or renaming one needs an upgrade step in CHANGELOG.md.
"""

import argparse
import inspect
import json
from pathlib import Path

import metaloom.api as ml
import msgspec
import pytest
from metaloom.cli.arguments import build_parser

from synthetic_data import make_harvests, make_plants

SNAPSHOT = json.loads(Path(__file__).with_name("public_names.json").read_text())


def list_parameters(function):
    parameters = inspect.signature(function).parameters.values()
    return [parameter.name for parameter in parameters if parameter.kind != parameter.VAR_KEYWORD]


def list_json_fields(node, prefix=""):
    """Return the dotted path of every field in a `msgspec.inspect` type."""
    if isinstance(node, msgspec.inspect.StructType):
        return [
            path
            for field in node.fields
            for name in [prefix + field.encode_name]
            for path in [name, *list_json_fields(field.type, f"{name}.")]
        ]
    children = [getattr(node, name, None) for name in ("item_type", "value_type")]
    children = filter(None, [*children, *getattr(node, "types", ())])
    return [path for child in children for path in list_json_fields(child, prefix)]


def get_command_options():
    [commands] = [a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction)]
    return {
        name: sorted(option for action in parser._actions for option in action.option_strings)
        for name, parser in commands.choices.items()
    }


def get_export_columns(task, directory):
    frame = make_plants() if task == "classification" else make_harvests()
    portfolio = "pruning" if task == "classification" else "regression"
    ml.collect(frame, campaign=directory, portfolio=portfolio, folds=2, max_labels=1, workers=1)
    paths = ml.export(directory / "export", campaign=directory, predictions=False)
    return {
        path.name: list(json.loads(path.read_text()))
        if path.suffix == ".json"
        else path.read_text().splitlines()[0].split(",")
        for path in paths
    }


def test_api_names_match_snapshot():
    assert SNAPSHOT["api_names"] == ml.__all__


@pytest.mark.parametrize("name", SNAPSHOT["parameters"])
def test_api_parameters_match_snapshot(name):
    assert list_parameters(getattr(ml, name)) == SNAPSHOT["parameters"][name]


@pytest.mark.parametrize("name", SNAPSHOT["attributes"])
def test_documented_attributes_exist(name):
    assert set(SNAPSHOT["attributes"][name]) <= set(dir(getattr(ml, name)))


@pytest.mark.parametrize("name", SNAPSHOT["read_options"])
def test_read_option_is_accepted(name):
    assert ml.inspect(make_plants(), **{name: None}).target == "class"


@pytest.mark.parametrize("name", SNAPSHOT["json_fields"])
def test_json_fields_match_snapshot(name):
    fields = list_json_fields(msgspec.inspect.type_info(getattr(ml, name)))
    assert fields == SNAPSHOT["json_fields"][name]


def test_command_options_match_snapshot():
    assert get_command_options() == SNAPSHOT["command_options"]


@pytest.mark.parametrize("task", SNAPSHOT["export_columns"])
def test_export_columns_match_snapshot(task, tmp_path):
    assert get_export_columns(task, tmp_path) == SNAPSHOT["export_columns"][task]
