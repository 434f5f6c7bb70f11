"""Estimators that inject each fault that a real estimator can have."""

import ctypes
import os
import time
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB


class FitRecord(NamedTuple):
    """One line of a `FaultyClassifier`'s log."""

    pid: int
    data_checksum: int  # identifies the problem and the fold


def read_fit_log(log_path):
    """Return a `FitRecord` for each fit that has started."""
    lines = log_path.read_text().splitlines() if log_path.exists() else []
    return [FitRecord(*map(int, line.split())) for line in lines]


class FaultyClassifier(ClassifierMixin, BaseEstimator):
    """Predicts the first class. `fit` sleeps for `sleep_seconds`, then injects the fault `fault`.

    Each fit appends a line to `log_path`. While a file with that path and the suffix `.slow`
    exists, each fit takes one more second. While one with the suffix `.pause` exists, all fits
    after the tenth wait.

    Environment variables inject faults into a single worker:

    - `FAULT_TYPE` overrides the fault.
    - `FAULT_HANG_FILE`: a fit that starts while this file exists hangs for `FAULT_HANG_SECONDS`.
    - `FAULT_PAUSE_FILE`: every fit waits until this file is deleted.
    """

    def __init__(self, fault="none", sleep_seconds=0.0, log_path=None):
        self.fault = fault
        self.sleep_seconds = sleep_seconds
        self.log_path = log_path

    def fit(self, X, y):
        # Checked first, because a test may delete the file as soon as the fit is logged.
        hang_file = os.environ.get("FAULT_HANG_FILE")
        should_hang = hang_file and Path(hang_file).exists()
        if self.log_path:
            log_path = Path(self.log_path)
            with log_path.open("a") as log_file:
                print(os.getpid(), zlib.crc32(X.tobytes()), file=log_file)
            if log_path.with_suffix(".slow").exists():
                time.sleep(1)
            if len(read_fit_log(log_path)) > 10:
                _wait_until_deleted(log_path.with_suffix(".pause"))
        if should_hang:
            _sleep_holding_gil(int(os.environ.get("FAULT_HANG_SECONDS", 600)))
        if pause_file := os.environ.get("FAULT_PAUSE_FILE"):
            _wait_until_deleted(Path(pause_file))
        time.sleep(self.sleep_seconds)
        _inject_fault(os.environ.get("FAULT_TYPE", self.fault))
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.classes_[0])


class FailsAfterFitsClassifier(GaussianNB):
    """Raises an exception from every fit after the first `fits` in a process."""

    fit_count = 0

    def __init__(self, fits=5):
        super().__init__()
        self.fits = fits

    def fit(self, X, y):
        FailsAfterFitsClassifier.fit_count += 1
        if FailsAfterFitsClassifier.fit_count > self.fits:
            raise RuntimeError(f"injected fault after {self.fits} fits")
        return super().fit(X, y)


class PausedDiscriminant(LinearDiscriminantAnalysis):
    """Writes to `FAULT_PAUSE_FILE` when a fit starts, and waits until that file is deleted."""

    def fit(self, X, y):
        if (pause_path := Path(os.environ["FAULT_PAUSE_FILE"])).exists():
            pause_path.write_text("started")
            _wait_until_deleted(pause_path)
        return super().fit(X, y)


def _inject_fault(fault):
    match fault:
        case "raise":
            raise ValueError("injected fault")
        case "segfault":
            ctypes.string_at(0)
        case "hang":
            _sleep_holding_gil(600)
        case "allocate":  # holds 768 MiB for 12 seconds
            arrays = [np.ones(2**23) for _ in range(12)]
            time.sleep(len(arrays))
        case "memory-error":
            np.ones(2**50)
        case "print":
            print("estimator output", flush=True)


def _sleep_holding_gil(seconds):
    """Block in native code, so that no other thread of the process can run."""
    ctypes.PyDLL(None).sleep(seconds)


def _wait_until_deleted(path):
    while path.exists():
        time.sleep(0.05)
