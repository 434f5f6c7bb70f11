"""The command line's contract: output streams, exit status, error messages and --verbose."""

import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest
from metaloom.cli.arguments import COMMAND_SYNTAX
from metaloom.cli.main import COMMANDS, main

from processes import METALOOM, PASSWORD, build_environment, run_metaloom
from synthetic_data import write_portfolio

DEBUG_LINE = r"(?m)^\d\d:\d\d:\d\d\.\d{3} DEBUG metaloom\.cli\.main\[\d+\]: "


def run_at_terminal(*arguments):
    """Run `metaloom` in a pseudo-terminal, require success, and return all its output."""
    controller_fd, terminal_fd = pty.openpty()
    process = subprocess.Popen(
        [METALOOM, *arguments],
        stderr=terminal_fd,
        stdout=terminal_fd,
        env=build_environment(TERM="xterm"),
    )
    os.close(terminal_fd)
    output = b""
    with suppress(OSError):  # Linux raises EIO when the terminal side is closed
        while chunk := os.read(controller_fd, 4096):
            output += chunk
    os.close(controller_fd)
    assert process.wait() == 0
    return output.decode()


def list_imported_modules(*arguments):
    """Run a command in a new interpreter, and return the names of the modules that it imported."""
    code = (
        "import atexit, sys, metaloom.cli.main as cli;"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); cli.main()"
    )
    command = [sys.executable, "-c", code, *arguments]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())


def test_command_table_matches_parsers():
    assert list(COMMANDS) == list(COMMAND_SYNTAX)


def test_collect_json_with_printing_estimator_keeps_stdout_valid(data, campaign, tmp_path):
    portfolio = write_portfolio(tmp_path / "p.toml", fault="print")
    options = ["--campaign", campaign, "--portfolio", portfolio, "--max-labels", 1, "--json"]
    result = run_metaloom("collect", data, *options)
    assert "estimator output" in result.stderr
    assert "labels 1/1 | CPU" in result.stderr
    assert "\x1b" not in result.stderr
    status = json.loads(run_metaloom("status", "--campaign", campaign, "--json").stdout)
    assert json.loads(result.stdout) == status
    keys = ("datasets", "datasetoids", "labeled", "pending", "failed_runs")
    assert [status[key] for key in keys] == [2, 4, 1, 0, 0]


def test_collect_at_terminal_draws_progress_bar(data, campaign):
    output = run_at_terminal("collect", data, "--campaign", campaign, "--portfolio", "pruning")
    assert "━" in output
    assert "labels 6/6" in output


@pytest.mark.parametrize(
    ("command_line", "exit_status", "message"),
    [
        ("inspect nowhere.csv", 2, "nowhere.csv: No such file"),
        ("inspect data", 2, "must be one file, but data contains 2"),
        ("status", 2, "not a campaign"),
        ("collect", 2, "no campaign"),
        ("collect a.csv b.csv", 2, "none of the 2 files"),
        ("collect data --cpu-budget soon", 2, "such as 90s"),
        ("collect data --portfolio big", 2, "default, pruning"),
        ("collect data --workers 0", 2, "from 1 to"),
        ("collect data --campaign builtin", 2, "read-only"),
        ("collect data --broker amqp://host", 2, "must look like redis://"),
        ("collect data --campaign data/north.csv", 1, "north.csv: File exists"),
        ("export --format xml --out x", 2, "csv, parquet"),
        ("select a.csv --batch 5", 2, "--batch requires --simulate"),
        ("select a.csv --simulate --answers-db a.db", 2, "--answers-db cannot be used with"),
        ("select a.csv --method vote --method hedge", 2, "one --method; got vote, hedge"),
        ("worker", 2, "--broker"),
    ],
)
def test_main_with_invalid_input_prints_error(
    data, monkeypatch, capsys, command_line, exit_status, message
):
    monkeypatch.chdir(data.parent)
    assert main(command_line.split()) == exit_status
    captured = capsys.readouterr()
    assert captured.out == ""
    assert message in captured.err
    assert "Traceback" not in captured.err
    assert not (data.parent / "campaign").exists()


@pytest.mark.parametrize("command_line", ["-v inspect --json", "inspect --json --verbose"])
def test_verbose_before_or_after_command_logs_to_stderr(data, capsys, command_line):
    assert main([*command_line.split(), str(data / "north.csv")]) == 0
    captured = capsys.readouterr()
    assert json.loads(captured.out)["rows"] == 60
    assert re.search(DEBUG_LINE + "inspect finished", captured.err)


def test_main_without_verbose_logs_nothing(data, capsys):
    assert main(["inspect", str(data / "north.csv")]) == 0
    assert capsys.readouterr().err == ""


def test_verbose_with_error_prints_escaped_traceback(tmp_path, capsys):
    assert main(["inspect", str(tmp_path / "\x1b[2J.csv"), "-v"]) == 2
    stderr = capsys.readouterr().err
    assert "\nTraceback (most recent call last):\n" in stderr
    assert "\x1b" not in stderr
    assert stderr.splitlines()[-1].startswith("metaloom: error: ")


def test_verbose_with_wrong_broker_password_omits_it(server):
    result = run_metaloom("worker", "-v", "--broker", server.url.replace(PASSWORD, "wrong-pw"))
    assert result.returncode == 1
    assert "Traceback" in result.stderr
    assert "wrong-pw" not in result.stderr


@pytest.mark.parametrize("flags", [(), ("--verbose",)])
def test_worker_logs_readiness_once_with_timestamp(start, server, flags):
    worker = start("worker", "--broker", server.url, "--concurrency", 1, *flags)
    worker.wait_for_output("is ready")
    [line] = [line for line in worker.output.splitlines() if "is ready" in line]
    assert re.match(r"\d\d:\d\d:\d\d", line)
    assert bool(re.search(DEBUG_LINE, worker.output)) == bool(flags)
    assert PASSWORD not in worker.output


@pytest.mark.parametrize(
    ("command_line", "slow_modules"),
    [
        ("--help", {"numpy", "pandas", "rich", "msgspec"}),
        ("collect --help", {"numpy", "pandas", "rich"}),
    ],
)
def test_help_imports_no_slow_module(command_line, slow_modules):
    modules = list_imported_modules(*command_line.split())
    assert "argparse" in modules
    assert not slow_modules & modules


def test_inspect_imports_no_learning_library(data):
    modules = list_imported_modules("inspect", data / "north.csv")
    assert {"pandas", "scipy", "sklearn", "celery"} & modules == {"pandas"}
