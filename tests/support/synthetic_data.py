"""Small tables and portfolios for tests."""

import metaloom.api as ml
import numpy as np
import pandas as pd
from metaloom.common.data.read_options import ReadOptions
from metaloom.common.data.sources import find_sources

TREE = ml.Algorithm("sklearn.tree.DecisionTreeClassifier")
FAST_PORTFOLIO = {"tree": TREE, "bayes": ml.Algorithm("sklearn.naive_bayes.GaussianNB")}


def make_plants(rows=60, seed=0):
    """Return two numeric and two nominal attributes, and two classes of equal size."""
    rng = np.random.default_rng(seed)
    is_crop = np.arange(rows) % 2
    return pd.DataFrame(
        {
            "weight": (rng.normal(5, 1, rows) + 1.5 * is_crop).round(2),
            "height": rng.normal(30, 4, rows).round(1),
            "colour": rng.choice(["red", "green", "blue"], rows),
            "soil": rng.choice(["clay", "sand"], rows),
            "class": np.where(is_crop, "crop", "weed"),
        }
    )


def make_messy_plants(rows=150, seed=0):
    """Add missing values, a rare class, a rare level and a column with too many levels."""
    rng = np.random.default_rng(seed)
    frame = make_plants(rows, seed)
    frame.insert(0, "village", [f"v{i}" for i in rng.integers(40, size=rows)])
    frame.loc[:2, "class"] = "tree"
    frame.loc[7, "colour"] = "purple"
    for column_name in ("weight", "soil"):
        frame.loc[rng.random(rows) < 0.1, column_name] = None
    return frame


def load_dataset(data, **options):
    """Read the single dataset in `data`, with `options` as its `ReadOptions`."""
    (source,) = find_sources(data, ReadOptions(**options))
    return source.load_dataset()


def make_faulty_algorithm(**parameters):
    """Return an algorithm that builds a `FaultyClassifier` with `parameters`."""
    return ml.Algorithm("faulty_estimators.FaultyClassifier", parameters)


def write_portfolio(path, **parameters):
    """Write a portfolio of "tree" and "other", a `FaultyClassifier` with `parameters`."""
    assignments = ", ".join(f"{name} = {value!r}" for name, value in parameters.items())
    path.write_text(
        '[algorithms.tree]\nestimator = "sklearn.tree.DecisionTreeClassifier"\n'
        '[algorithms.other]\nestimator = "faulty_estimators.FaultyClassifier"\n'
        f"parameters = {{ {assignments} }}\n"
    )
    return path


def read_run_results(campaign):
    """Return the columns of `runs` that must not depend on the executor, timing or order."""
    key_columns = ["dataset", "target", "algorithm", "fold"]
    runs = ml.table("runs", campaign).sort_values(key_columns, ignore_index=True)
    return runs[[*key_columns, "status", *runs.filter(["confusion", "auc", "error_sums"])]]


def read_prediction_files(directory):
    """Return the content of each file of predictions in a campaign or an export, by name."""
    return {path.name: path.read_bytes() for path in (directory / "predictions").iterdir()}


def make_harvests(rows=60, seed=0):
    """Return regression data with a target far from zero, and two numeric datasetoids."""
    frame = make_plants(rows, seed).drop(columns="class")
    noise = np.random.default_rng(seed).normal(0, 1, rows)
    return frame.assign(crop=1e6 + 3 * frame["weight"] + (frame["soil"] == "clay") + noise)


def make_predictions(rows=1000, seed=0):
    """Return three-class labels and five models' predictions, which differ only on hard rows.

    The last model is the most accurate.
    """
    rng = np.random.default_rng(seed)
    labels, is_hard = rng.integers(3, size=rows), rng.random(rows) < 0.2
    predictions = {
        f"m{i}": (labels + (is_hard & (rng.random(rows) > accuracy)) * rng.integers(1, 3, rows)) % 3
        for i, accuracy in enumerate([0.4, 0.45, 0.5, 0.55, 0.75])
    }
    return pd.DataFrame(predictions | {"label": labels})


def make_rare_diseases(rows=400, seed=0, signal=1.2):
    """Return three numeric attributes, of which two are shifted by `signal` in a rare class."""
    rng = np.random.default_rng(seed)
    is_ill = rng.permutation(rows) < rows // 8
    x = rng.normal(size=(rows, 3)) + np.outer(is_ill, [signal, signal / 2, 0])
    return pd.DataFrame(x, columns=list("abc")).assign(label=np.where(is_ill, "ill", "well"))
