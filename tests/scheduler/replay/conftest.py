"""A fully labeled synthetic campaign of 12 families, each a dataset and two datasetoids."""

import pytest
from metaloom.scheduler.replay.splits import load_replay_data
from metaloom.scheduler.storage.connection import open_reader

from synthetic_campaigns import create_synthetic_campaign
from synthetic_pools import LEARNING_CONFIG


@pytest.fixture(scope="session")
def labeled_campaign(tmp_path_factory):
    return create_synthetic_campaign(tmp_path_factory.mktemp("campaign"))


@pytest.fixture
def replay_data(labeled_campaign):
    with open_reader(labeled_campaign) as reader:
        return load_replay_data(reader, None, LEARNING_CONFIG, None)
