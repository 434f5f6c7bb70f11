"""Algorithm selection for a single dataset: `recommend`, `select` and `MetaloomClassifier`."""
