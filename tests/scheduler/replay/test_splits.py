"""Leave-family-out splits, and the caveats of a replay."""

import metaloom.api as ml
import numpy as np
import pytest
from metaloom.scheduler.replay.splits import load_replay_data
from metaloom.scheduler.storage.connection import open_reader

from synthetic_campaigns import create_synthetic_campaign
from synthetic_pools import LEARNING_CONFIG


def test_load_replay_data_test_campaign_excludes_related_families(labeled_campaign, tmp_path):
    test_campaign = create_synthetic_campaign(
        tmp_path / "test", family_count=5, seed=1, first_index=10
    )
    with open_reader(labeled_campaign) as reader, open_reader(test_campaign) as test_reader:
        splits = load_replay_data(reader, test_reader, LEARNING_CONFIG, None).splits
    excluded_problems = {
        tuple(split.test_indices): np.flatnonzero(~split.train_mask).tolist() for split in splits
    }
    assert excluded_problems == {(0,): [30, 31, 32], (1,): [33, 34, 35], (2, 3, 4): []}
    replay = ml.replay(labeled_campaign, test=test_campaign, strategy="cheapest", workers=1)
    assert replay.test_datasets == 5


def test_replay_partly_labeled_campaign_has_caveat(campaign):
    replay = ml.replay(
        create_synthetic_campaign(campaign, labeled_fraction=0.5), repeats=1, workers=1
    )
    assert f"Only {replay.problems} of 36 problems" in replay.caveats[0]
    assert "cannot show" in replay.caveats[0]


def test_replay_single_family_raises(campaign):
    with pytest.raises(ml.InputError, match="Collect more"):
        ml.replay(create_synthetic_campaign(campaign, family_count=1))
