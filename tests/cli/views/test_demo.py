"""The output of `metaloom demo`."""

import re

import metaloom.api as ml
from metaloom.cli.main import main


def test_demo_with_small_budget_prints_results_and_next_steps(campaign, capsys):
    assert main(["demo", "--campaign", str(campaign), "--cpu-budget", "8s"]) == 0
    captured = capsys.readouterr()
    assert "skipped" not in captured.err
    assert "What to try next" in captured.out
    assert f"metaloom collect --campaign {campaign} " in captured.out
    assert "expected regret" in captured.out
    assert captured.out.rstrip().endswith(str(campaign / "predictions.csv"))
    assert str(campaign / "report.html") in captured.out
    assert ml.load_model(campaign / "model.skops").summary_.estimate.low > 0.8
    assert len((campaign / "predictions.csv").read_text().splitlines()) == 771
    status = ml.status(campaign)
    assert (status.datasets, status.labeled > 0, status.failed_runs) == (27, True, 0)


def test_demo_before_campaign_starts_defines_terms(campaign, capsys):
    # The invalid budget ends the command before its first progress line.
    assert main(["demo", "--campaign", str(campaign), "--cpu-budget", "soon"]) == 2
    defined_terms = re.findall(r"(?m)^  (\S+)  ", capsys.readouterr().out)
    assert {"datasetoid", "label", "regret"} <= set(defined_terms)
