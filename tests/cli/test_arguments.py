"""Each command's --help: its examples parse, and the defaults that it shows are the real ones."""

import argparse
import inspect
import re
import shlex

import metaloom.api as ml
import pytest
from metaloom.cli.arguments import COMMAND_SYNTAX, build_parser
from metaloom.cli.select import DEFAULT_PLOT_PATH, DEFAULT_QUESTION_COUNT
from metaloom.common.config.settings import EvaluationProtocol
from metaloom.common.data.read_options import READ_OPTION_SPECS
from msgspec.structs import asdict

API_FUNCTION_NAMES = {name: name for name in COMMAND_SYNTAX} | {
    "import": "import_aslib",
    "set-budget": "set_budget",
}


def get_subparser(command):
    [subparsers] = [a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction)]
    return subparsers.choices[command]


def get_displayed_defaults(command):
    """Return the X of "(default: X)", or None, for each optional option that takes a value."""
    defaults = {}
    for action in get_subparser(command)._actions:
        if action.option_strings and action.nargs != 0 and not action.required:
            match = re.search(r"\(default: (.+)\)$", action.help)
            defaults[action.dest] = match and match[1]
    return defaults


def get_api_defaults(function):
    """Return the defaults of `function` that are values, formatted as --help shows them."""
    defaults = {
        name: parameter.default
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default not in (None, (), parameter.empty)
    }
    return {
        name: ", ".join(value) if isinstance(value, tuple) else str(value)
        for name, value in defaults.items()
    }


def assert_shared_keys_equal(displayed, expected):
    names = displayed.keys() & expected.keys()
    assert {name: displayed[name] for name in names} == {name: expected[name] for name in names}


@pytest.mark.parametrize("command", COMMAND_SYNTAX)
def test_help_has_examples_that_parse(command, capsys):
    with pytest.raises(SystemExit):
        build_parser([command]).parse_args([command, "--help"])
    examples = capsys.readouterr().out.partition("\nexamples:\n")[2].splitlines()
    assert examples
    for example in examples:
        program, *argv = shlex.split(example, comments=True)
        assert (program, build_parser(argv).parse_args(argv).command) == ("metaloom", command)


@pytest.mark.parametrize("command", COMMAND_SYNTAX)
def test_help_shows_default_of_every_option(command):
    assert [name for name, text in get_displayed_defaults(command).items() if not text] == []


@pytest.mark.parametrize("command", COMMAND_SYNTAX)
def test_displayed_defaults_equal_api_defaults(command):
    displayed = {
        name: text.partition("; with")[0] for name, text in get_displayed_defaults(command).items()
    }
    assert_shared_keys_equal(displayed, get_api_defaults(getattr(ml, API_FUNCTION_NAMES[command])))


def test_displayed_simulation_defaults_equal_api_defaults():
    displayed = {
        name: text.rpartition("with --simulate: ")[2]
        for name, text in get_displayed_defaults("select").items()
    }
    assert_shared_keys_equal(displayed, get_api_defaults(ml.simulate_select))


def test_displayed_select_defaults_equal_command_constants():
    displayed = get_displayed_defaults("select")
    assert displayed["next"] == f"{DEFAULT_QUESTION_COUNT} with --out"
    assert displayed["plot"].startswith(f"{DEFAULT_PLOT_PATH};")


@pytest.mark.parametrize("name", ["folds", "repeats", "seed", "bins"])
def test_displayed_collect_default_equals_protocol_default(name):
    assert get_displayed_defaults("collect")[name] == str(asdict(EvaluationProtocol())[name])


@pytest.mark.parametrize("command", ["inspect", "collect", "recommend", "select"])
def test_data_command_has_every_read_option(command):
    assert set(READ_OPTION_SPECS) <= {action.dest for action in get_subparser(command)._actions}


def test_parser_with_read_options_returns_only_those_passed():
    argv = shlex.split("inspect a.csv --ignore x --ignore y --na-is-level --date-order dmy")
    assert vars(build_parser(argv).parse_args(argv)) == {
        "command": "inspect",
        "version": False,
        "verbose": False,
        "data": "a.csv",
        "ignore": ["x", "y"],
        "na_is_level": True,
        "date_order": "dmy",
    }
