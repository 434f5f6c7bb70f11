"""Disjoint training and query problems from one synthetic campaign."""

import numpy as np
import pytest

from synthetic_pools import create_stored_results


@pytest.fixture(scope="session")
def all_results(tmp_path_factory):
    return create_stored_results(tmp_path_factory.mktemp("campaign"), 200)


@pytest.fixture
def train_results(all_results):
    return all_results.take(np.arange(100))


@pytest.fixture
def query_results(all_results):
    return all_results.take(np.arange(100, 200))
