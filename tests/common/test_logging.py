"""The command line's log handler: levels, formats, escaping and child processes."""

import logging
import os
import re
import subprocess
import sys

import pytest
from metaloom.common.logging import CHILD_LEVEL_VARIABLE, log_to_stderr

logger = logging.getLogger("metaloom.example")


def run_logging_child():
    """Start a process that logs one DEBUG record, and return its standard error."""
    code = (
        "import logging; from metaloom.common.logging import configure_child_logging;"
        "configure_child_logging(); configure_child_logging();"
        "logging.getLogger('metaloom.child').debug('from the child')"
    )
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, check=True).stderr


@pytest.mark.parametrize(
    ("level_name", "expected_pattern"),
    [
        ("WARNING", r"c\n"),
        ("INFO", r"[\d:]{8} b\n[\d:]{8} c\n"),
        ("DEBUG", r"([\d:.]{12} [A-Z]+ metaloom\.example\[\d+\]: [abc]\n){3}"),
    ],
)
def test_log_to_stderr_level_selects_records_and_format(capsys, level_name, expected_pattern):
    with log_to_stderr(level_name):
        logger.debug("a")
        logger.info("b")
        logger.warning("c")
    captured = capsys.readouterr()
    assert captured.out == ""
    assert re.fullmatch(expected_pattern, captured.err)


def test_log_to_stderr_escapes_control_characters(capsys):
    with log_to_stderr("WARNING"):
        logger.warning("column %s", "a\x1b[2J\nb")
    assert capsys.readouterr().err == "column a\\x1b[2J\\nb\n"


def test_log_to_stderr_with_libraries_prints_each_warning_once(capsys):
    with log_to_stderr("INFO", include_libraries=True):
        logger.warning("a")
        logging.getLogger("library").info("b")
        logging.getLogger("library").warning("c")
    assert re.fullmatch(r"[\d:]{8} a\n[\d:]{8} c\n", capsys.readouterr().err)


def test_log_to_stderr_on_exit_restores_configuration():
    package_logger, root_handlers = logging.getLogger("metaloom"), list(logging.root.handlers)
    with log_to_stderr("DEBUG", include_libraries=True):
        pass
    assert (package_logger.handlers, package_logger.level) == ([], logging.NOTSET)
    assert package_logger.propagate
    assert logging.root.handlers == root_handlers
    assert CHILD_LEVEL_VARIABLE not in os.environ


def test_configure_child_logging_inherits_level():
    with log_to_stderr("DEBUG"):
        assert run_logging_child().count("from the child") == 1
    assert run_logging_child() == ""
