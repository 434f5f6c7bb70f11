"""Repeat stored runs with `ml.rerun` and `metaloom rerun`."""

import os
import subprocess

import metaloom.api as ml
import pytest
from metaloom.cli.main import main
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_info, threadpool_limits

from processes import METALOOM, build_environment
from synthetic_data import make_plants


def make_parallel_algorithm(*steps):
    return ml.Algorithm("parallel_estimators.ParallelClassifier", {"steps": list(steps)})


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    """A campaign whose folds have 39, 39 and 40 training rows. No test may change it."""
    directory = tmp_path_factory.mktemp("rerun")
    portfolio = {
        "forest": RandomForestClassifier(3),
        "odd": ml.Algorithm("parallel_estimators.OddRowCountClassifier"),
        "noisy": make_parallel_algorithm("warn", "check_thread_count"),
        "paused": make_parallel_algorithm("call_breakpoint"),
    }
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("PYTHONBREAKPOINT", "0")
        options = {"folds": 3, "seed": 5, "workers": 1}
        ml.collect(make_plants(59), campaign=directory, portfolio=portfolio, **options)
    files = read_files(directory)
    yield directory
    assert read_files(directory) == files


@pytest.mark.parametrize(("target", "fold"), [(None, None), ("soil", 2)])
def test_rerun_of_successful_run_reproduces_stored_scores(campaign, target, fold):
    result = ml.rerun("data", "forest", target=target, fold=fold, campaign=campaign)
    assert (result.target, result.fold, result.stored_status) == (
        target or "class",
        fold or 0,
        "ok",
    )
    runs = ml.table("runs", campaign).set_index(["algorithm", "target", "fold"])
    stored_run = runs.loc["forest", result.target, result.fold]
    expected_scores = stored_run[
        ["accuracy", "balanced_accuracy", "macro_f1", "auc", "log_loss"]
    ].to_dict()
    assert result.scores == result.stored_scores == pytest.approx(expected_scores)


def test_rerun_without_fold_raises_exception_of_first_failed_fold(campaign):
    assert ml.rerun("data", "odd", fold=0, campaign=campaign).stored_status == "ok"
    with pytest.raises(ValueError, match="the row count is even") as raised:
        ml.rerun("data", "odd", campaign=campaign)
    assert raised.traceback[-1].locals["row_count"] == 40


def test_rerun_shows_warnings_and_limits_threads_temporarily(campaign):
    environment = dict(os.environ)
    with threadpool_limits(2), pytest.warns(RuntimeWarning, match="gap is"):
        libraries = threadpool_info()
        ml.rerun("data", "noisy", campaign=campaign)
        assert all(library in threadpool_info() for library in libraries)
    assert os.environ == environment


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["iris", "odd"], "dataset must be one of data; got 'iris'"),
        (["data", "svm"], "algorithm must be one of forest, odd, noisy, paused; got 'svm'"),
        (["data", "odd", "--target", "x"], "target must be one of class, colour, soil; got 'x'"),
        (["data", "odd", "--fold", "3"], "fold must be from 0 to 2; got 3"),
        (["data", "odd", "--campaign", "builtin"], "stores only measurements"),
    ],
)
def test_command_with_unknown_name_lists_known_names(campaign, capsys, arguments, expected_message):
    assert main(["rerun", "--campaign", str(campaign), *arguments]) == 2
    assert expected_message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "debugger_input", "expected_status", "expected_texts"),
    [
        (["odd"], "", 1, ["Traceback", 'parallel_estimators.py", line', "odd · fold 2", "--pdb"]),
        (["odd", "--pdb"], "p row_count * 101\nquit\n", 1, ["(Pdb) 4040"]),
        (["paused"], "p self.steps\ncontinue\n", 0, ["(Pdb) ('call_breakpoint',)", "macro_f1"]),
    ],
)
def test_command_on_failure_or_breakpoint_supports_debugging(
    campaign, arguments, debugger_input, expected_status, expected_texts
):
    completed = subprocess.run(
        [METALOOM, "rerun", "--campaign", campaign, "data", *arguments],
        input=debugger_input,
        capture_output=True,
        text=True,
        env=build_environment(),
    )
    output = completed.stdout + completed.stderr
    assert completed.returncode == expected_status, output
    assert [text for text in expected_texts if text not in output] == [], output
