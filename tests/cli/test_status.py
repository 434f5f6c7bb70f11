"""The `status` command with --broker and --watch."""

import json
import re
import resource
import signal
from pathlib import Path

import pytest
from metaloom.cli.main import main
from metaloom.common.messaging.heartbeat import RunningJob

from heartbeats import write_campaign_heartbeat, write_worker_heartbeat
from processes import PASSWORD, run_metaloom, wait_until

CAMPAIGN_PATH = Path(__file__).parents[1] / "scheduler/storage/campaigns/v2"


def test_status_broker_without_value_shows_cluster_as_literal_text(server, monkeypatch, capsys):
    worker_name = "[red]gpu\x1b[2J"
    write_campaign_heartbeat(
        server.client,
        blocked_reason="Redis is full",
        worker_errors={worker_name: "no xgboost"},
        suspended_algorithms={"svm": "failed on 5 problems"},
    )
    write_campaign_heartbeat(server.client, "id-2", name="head:/other", is_paused=True)
    fields = {"memory_used_bytes": 2**31, "run_count": 8, "failed_run_count": 2}
    jobs = [RunningJob("iris · svm", 65, 0.4)]
    write_worker_heartbeat(
        server.client, worker_name, jobs, tags=("a100",), is_draining=True, **fields
    )
    monkeypatch.setenv("METALOOM_BROKER", server.url)
    assert main(["status", "--broker"]) == 0
    output = re.sub(" +", " ", capsys.readouterr().out)
    for expected in (
        "12 of 40 labelled, 3 pending; 1,200 runs, 7 failed; 2.50 runs/s",
        "CPU 10m 00s of 2h 00m; about 1m 30s left",
        "head:/other (paused)",
        "blocked: Redis is full",
        "suspended svm: failed on 5 problems",
        r"excluded [red]gpu\x1b[2J: no xgboost",
        r"[red]gpu\x1b[2J a100 1/4 2.0/16.0 8 25.0% excluded, draining",
        r"iris · svm [red]gpu\x1b[2J 1m 05s downloading 40%",
    ):
        assert expected in output
    assert PASSWORD not in output
    assert main(["status", "--campaign", str(CAMPAIGN_PATH), "--json"]) == 0
    assert "standings" in json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [([], "broker is not set"), (["redis://127.0.0.1", "--campaign", "a"], "cannot be combined")],
)
def test_status_broker_with_invalid_options_exits_with_2(options, expected_message, capsys):
    assert main(["status", "--broker", *options]) == 2
    assert expected_message in capsys.readouterr().err


def get_child_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def test_status_broker_with_300_workers_is_fast_and_short(server):
    jobs = [RunningJob(f"dataset-{index} · class · forest", index) for index in range(34)]
    names = [f"worker-{index:03}" for index in range(300)]
    for name in names:
        write_worker_heartbeat(server.client, name, jobs, slot_count=34)
    write_campaign_heartbeat(server.client, worker_errors=dict.fromkeys(names[200:], "no xgboost"))
    outputs = []
    for options in ([], ["--json"]):
        # CPU time, because wall time depends on the machine's load.
        start_seconds = get_child_cpu_seconds()
        process = run_metaloom(
            "status", "--broker", server.url, *options, PYTHONPROFILEIMPORTTIME="1"
        )
        assert get_child_cpu_seconds() - start_seconds < 2
        assert not re.search(r"\| +(celery|pandas|sklearn)\b", process.stderr)
        outputs.append(process.stdout)
    text, document = outputs
    assert len(text.splitlines()) < 50
    assert "worker-202 and 97 more: no xgboost" in text
    assert "worker-219" in text
    assert sum(len(worker["running_jobs"]) for worker in json.loads(document)["workers"]) == 10_200


def test_status_watch_during_redis_restart_continues(start, server):
    write_campaign_heartbeat(server.client)
    arguments = ["status", "--broker", server.url, "--watch"]
    plain, as_json = start(*arguments), start(*arguments, "--json")
    terminal = start(*arguments, TTY_COMPATIBLE="1", TERM="xterm", COLUMNS="100")
    watchers = [plain, as_json, terminal]
    for watcher in watchers:
        watcher.wait_for_output("head:/study")
    server.kill()
    for watcher in watchers:
        watcher.wait_for_output("cannot use Redis")
    server.start()
    write_campaign_heartbeat(server.client, name="head:/second")
    for watcher in watchers:
        watcher.wait_for_output("head:/second")
        watcher.signal_group(signal.SIGINT)
        assert watcher.wait() == 130
    assert "\x1b" not in plain.output
    assert "\x1b[1A" in terminal.output  # moves the cursor up, to redraw
    assert json.loads(as_json.output.splitlines()[0])["campaigns"][0]["labeled_count"] == 12


def test_status_watch_with_campaign_repeats_output(start):
    watcher = start("status", "--campaign", CAMPAIGN_PATH, "--watch")
    wait_until(lambda: watcher.output.count("mean regret") >= 2)
