"""Progress on standard error, and how it coexists with log records."""

import logging

import pytest
from metaloom.common.logging import log_to_stderr
from metaloom.reports.console.progress import LINE_INTERVAL_SECONDS, show_progress
from metaloom.scheduler.engine.progress import Progress

ERASE_LINE = "\x1b[2K"


@pytest.fixture
def terminal(monkeypatch):
    """Makes rich treat the captured streams as a terminal."""
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")


def make_progress(labeled_count=1, timestamp=0, blocked_reason=None):
    return Progress(
        timestamp=timestamp,
        problem_count=4,
        described_count=4,
        labeled_count=labeled_count,
        pending_count=0,
        label_goal=4,
        cpu_seconds=1,
        cpu_budget=None,
        failed_run_count=0,
        workers=[],
        blocked_reason=blocked_reason,
    )


def test_show_progress_without_terminal_prints_lines_at_intervals(capsys):
    with show_progress(True) as listener:
        for labeled_count, timestamp in enumerate([0, 1, LINE_INTERVAL_SECONDS, 11]):
            listener.update_progress(make_progress(labeled_count, timestamp))
    lines = capsys.readouterr().err.splitlines()
    assert [line.split(" | ")[0] for line in lines] == ["labels 0/4", "labels 2/4", "labels 3/4"]


def test_show_progress_disabled_prints_blocked_reason_once(capsys):
    with show_progress(False) as listener:
        for _ in range(2):
            listener.update_progress(make_progress(blocked_reason="no worker is online"))
    assert capsys.readouterr().err == "no worker is online\n"


def test_progress_bar_is_erased_before_warning_and_redrawn(terminal, capsys):
    with log_to_stderr("WARNING"), show_progress(True) as listener:
        listener.update_progress(make_progress())
        logging.getLogger("metaloom.example").warning("disk is nearly full")
    before, _, after = capsys.readouterr().err.partition("disk is nearly full\n")
    assert before.endswith(ERASE_LINE)
    assert "━" in after


def test_show_progress_at_debug_level_prints_lines_at_terminal(terminal, capsys):
    with log_to_stderr("DEBUG"), show_progress(True) as listener:
        listener.update_progress(make_progress())
    stderr = capsys.readouterr().err
    assert "labels 1/4" in stderr
    assert "\x1b" not in stderr
