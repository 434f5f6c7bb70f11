"""Each main command, from an install outside the checkout. `make test-wheel` creates one."""

import json
import urllib.request
from pathlib import Path

import metaloom.api as ml

from processes import find_free_port, run_metaloom
from synthetic_data import make_plants


def get_output(*arguments):
    """Run `metaloom`, require success, and return its standard output."""
    result = run_metaloom(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_main_commands_from_installed_wheel_succeed(start, server, data, tmp_path, monkeypatch):
    assert "site-packages" in Path(ml.__file__).parts
    monkeypatch.chdir(tmp_path)
    start("worker", "--broker", server.url, "--concurrency", 1)
    port = find_free_port()
    start("monitor", "--broker", server.url, "--port", port).wait_for_output("Flower is at")
    assert urllib.request.urlopen(f"http://127.0.0.1:{port}/tasks").status == 200
    status = json.loads(get_output("collect", data, "--folds", 2, "--broker", server.url, "--json"))
    assert (status["labeled"], status["failed_runs"]) == (6, 0)
    assert "Mean ranks" in Path(get_output("report").strip()).read_text()
    assert (
        len(json.loads(get_output("recommend", data / "north.csv", "--json"))[0]["ranking"]) == 122
    )
    get_output(
        "fit",
        data / "north.csv",
        "--out",
        "model.skops",
        "--broker",
        server.url,
        "--time-budget",
        5,
    )
    assert "60 predictions" in get_output(
        "predict", "model.skops", data / "south.csv", "--out", "p.csv"
    )
    frame = make_plants()
    frame.assign(**{"class": frame["class"][:20]}).to_csv("pool.csv", index=False)
    assert json.loads(get_output("select", "pool.csv", "--next", 5, "--json"))["leader"]
