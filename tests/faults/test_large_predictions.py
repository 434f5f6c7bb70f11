"""Predictions that are larger than Redis, while the scheduler stalls and is killed."""

import signal

import metaloom.api as ml
import numpy as np
import pandas as pd
from metaloom.worker.service.job_consumer import MAX_CHUNK_BACKLOG_BYTES

from processes import wait_until

ROW_COUNT, CLASS_COUNT = 40_000, 200
PORTFOLIO = '[algorithms.lda]\nestimator = "faulty_estimators.PausedDiscriminant"'


def test_large_predictions_wait_for_scheduler_and_survive_its_kill(
    start, start_worker, server, tmp_path
):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(ROW_COUNT, 2)), columns=["u", "v"])
    frame["class"] = [f"c{i % CLASS_COUNT}" for i in range(ROW_COUNT)]
    frame.to_parquet(tmp_path / "many.parquet")
    (tmp_path / "portfolio.toml").write_text(PORTFOLIO)
    directory = tmp_path / "campaign"
    arguments = ["collect", tmp_path / "many.parquet", "--campaign", directory, "--folds", 2]
    arguments += ["--portfolio", tmp_path / "portfolio.toml", "--broker", server.url]

    def read_backlog():
        return sum(int(server.client.get(key) or 0) for key in server.client.keys("*:backlog"))

    pause_path = tmp_path / "pause"
    pause_path.touch()
    start_worker(FAULT_PAUSE_FILE=str(pause_path))
    scheduler = start(*arguments)
    wait_until(pause_path.read_text)
    scheduler.signal_group(signal.SIGSTOP)
    pause_path.unlink()
    # A waiting worker keeps adding to the counter, but sends nothing.
    wait_until(lambda: read_backlog() > 3 * MAX_CHUNK_BACKLOG_BYTES)
    [stream] = server.client.keys("*:results")
    assert server.client.memory_usage(stream, samples=0) < 2 * MAX_CHUNK_BACKLOG_BYTES
    scheduler.kill()
    scheduler = start(*arguments)
    assert scheduler.wait() == 0, scheduler.output
    assert ml.load_predictions("many", "lda", campaign=directory).shape == (
        ROW_COUNT,
        4 + CLASS_COUNT,
    )
    assert not server.client.keys("metaloom:campaign:*")
