"""The types that a saved model may contain, besides those that skops trusts by default."""

import re
from collections.abc import Collection

# None of these runs code from the file, when it is restored or when it predicts.
_TRUSTED_PATTERN = re.compile(
    r"""
    metaloom\.advisor\.training\.(calibration\.Calibration|combination\.Combination)
    | metaloom\.advisor\.training\.ensemble\.(FittedEnsemble|Member)
    | metaloom\.advisor\.transformers\.TableEncoder
    | metaloom\.worker\.evaluation\.(early_stopping\.EarlyStopping|frames\.FrameAdapter)
    | metaloom\.worker\.evaluation\.(preprocessing\.Encoding|indicators\.(Level|Word)Encoding)
    | metaloom\.worker\.evaluation\.scaling\.(NumberEncoding|Compression)
    | metaloom\.worker\.pruning\.PrunedTreeClassifier
    | sklearn\.tree\._tree\.Tree
    | sklearn\.ensemble\._hist_gradient_boosting\.predictor\.TreePredictor
    | sklearn\.neighbors\._(kd_tree\.KDTree|ball_tree\.BallTree)
    | sklearn\.metrics\._dist_metrics\.[A-Z]\w+Distance(32|64)
    | sklearn\.neural_network\._stochastic_optimizers\.(Adam|SGD)Optimizer
    | lightgbm\.(sklearn\.LGBM(Classifier|Regressor)|basic\.Booster)
    | xgboost\.(sklearn\.XGB(Classifier|Regressor)|core\.Booster)
    | collections\.(OrderedDict|defaultdict)
    | numpy\.dtype
    """,
    re.VERBOSE,
)


def is_trusted_type(name: str, allowed_packages: Collection[str]) -> bool:
    """Return whether a model may contain the class or function with the import path `name`."""
    return bool(_TRUSTED_PATTERN.fullmatch(name)) or name.partition(".")[0] in allowed_packages
