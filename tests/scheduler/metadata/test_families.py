"""Grouping of datasets by shared keys."""

from metaloom.scheduler.metadata.families import group_families


def test_group_families_follows_keys_transitively():
    keys = {4: ["c"], 1: ["a"], 2: ["b"], 3: ["d"], 5: ["a", "c"], 6: ["d"]}
    assert group_families(keys) == {1: 1, 2: 2, 3: 3, 4: 1, 5: 1, 6: 3}
