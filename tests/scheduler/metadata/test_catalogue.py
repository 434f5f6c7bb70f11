"""Reading and storing meta-features by name."""

import numpy as np

from synthetic_pools import create_pool


def test_get_features_unknown_name_returns_nan():
    features = create_pool([1, 2]).catalogue.get_features(["unknown", "class_entropy"])
    np.testing.assert_array_equal(features, [[np.nan, 1], [np.nan, 2]])


def test_set_features_new_name_adds_column():
    catalogue = create_pool([1, 2]).catalogue
    catalogue.set_features(1, {"nr_class": 3})
    assert catalogue.feature_names == ["class_entropy", "nr_class"]
    np.testing.assert_array_equal(catalogue.features, [[1, np.nan], [np.nan, 3]])
