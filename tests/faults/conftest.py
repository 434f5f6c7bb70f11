"""Fixtures for fault injection: campaigns and workers in background processes."""

import metaloom.api as ml
import pandas as pd
import pytest

from faulty_estimators import read_fit_log
from processes import PASSWORD, wait_until
from synthetic_data import read_prediction_files, read_run_results, write_portfolio


class BackgroundCampaign:
    """A campaign of six problems and two algorithms, one of which is slow and logs its fits."""

    def __init__(self, start, data, directory):
        self._start = start
        self._data = data
        self.directory = directory
        self.log_path = directory.with_suffix(".log")

    def start_scheduler(
        self, broker_url, *options, fold_count=5, command_prefix=(), **fault_parameters
    ):
        """Start `metaloom collect`. `fault_parameters` configure the `FaultyClassifier`."""
        parameters = {"sleep_seconds": 0.15, "log_path": str(self.log_path)} | fault_parameters
        portfolio = write_portfolio(self.directory.with_suffix(".toml"), **parameters)
        self._fold_count = fold_count
        self._command_prefix = command_prefix
        self._arguments = [self._data, "--campaign", self.directory, "--portfolio", portfolio]
        self._arguments += ["--folds", fold_count, "--broker", broker_url, *options]
        self.restart_scheduler()

    def restart_scheduler(self):
        """Run the command of `start_scheduler` in a new process."""
        self.scheduler = self._start(
            "collect", *self._arguments, command_prefix=self._command_prefix
        )

    def read_fits(self):
        return read_fit_log(self.log_path)

    def wait_for_fits(self, fit_count):
        """Wait until at least `fit_count` fits have started."""
        wait_until(lambda: len(self.read_fits()) >= fit_count)

    def assert_matches_reference(self):
        """Wait for the scheduler to succeed, and compare with a local campaign without faults."""
        assert self.scheduler.wait() == 0, self.scheduler.output
        assert PASSWORD not in self.scheduler.output
        assert PASSWORD.encode() not in (self.directory / "campaign.db").read_bytes()
        reference = self.directory.with_suffix(".reference")
        portfolio = write_portfolio(self.directory.with_suffix(".reference.toml"))
        ml.collect(
            self._data, campaign=reference, portfolio=portfolio, folds=self._fold_count, workers=1
        )
        pd.testing.assert_frame_equal(
            read_run_results(self.directory), read_run_results(reference), check_exact=True
        )
        assert read_prediction_files(self.directory) == read_prediction_files(reference)


@pytest.fixture
def campaign(start, data, tmp_path):
    """A `BackgroundCampaign`. It overrides the top-level fixture, which is only a path."""
    return BackgroundCampaign(start, data, tmp_path / "campaign")


@pytest.fixture
def second_campaign(start, data, tmp_path):
    return BackgroundCampaign(start, data, tmp_path / "second")


@pytest.fixture
def start_worker(start, server):
    """A function that starts a worker that may import `faulty_estimators`."""

    def start_process(*options, slot_count=1, broker_url=server.url, **environment):
        options = "--concurrency", slot_count, "--allow", "faulty_estimators", *options
        return start("worker", "--broker", broker_url, *options, **environment)

    return start_process
