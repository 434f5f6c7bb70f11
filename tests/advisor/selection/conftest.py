"""Fixtures for sessions on `pool.csv`, in a temporary working directory."""

import metaloom.api as ml
import pytest

from synthetic_data import FAST_PORTFOLIO, make_plants


@pytest.fixture
def plants():
    """The table of `pool.csv`, with all of its labels."""
    return make_plants(200)


@pytest.fixture
def write_pool(plants, tmp_path, monkeypatch):
    """A function that writes `pool.csv` with only its first `label_count` rows labeled."""
    monkeypatch.chdir(tmp_path)

    def write_file(label_count):
        plants.assign(**{"class": plants["class"][:label_count]}).to_csv("pool.csv", index=False)

    return write_file


@pytest.fixture
def open_session(write_pool):
    """A function that opens a session on `pool.csv`, which initially has no labels."""
    write_pool(label_count=0)

    def call_select(**options):
        return ml.select("pool.csv", **{"portfolio": FAST_PORTFOLIO, "workers": 1} | options)

    return call_select
