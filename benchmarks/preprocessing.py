"""Time `TableSchema` and `TableEncoder` against a ColumnTransformer that gives the same matrix.

python benchmarks/preprocessing.py [--rows 1000000]
"""

import argparse

import metaloom.api as ml
import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from measurement import measure_seconds
from synthetic_tables import generate_table


def create_column_transformer(numeric_names, nominal_names):
    """Return scikit-learn's equivalent of the standard preprocessing."""
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    encoder = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=32, sparse_output=False
    )
    return make_column_transformer(
        (make_pipeline(imputer, StandardScaler()), numeric_names), (encoder, nominal_names)
    )


def compare_transformers(row_count, numeric_count, nominal_count):
    """Print both times for a table with the dtypes that `pandas.read_csv` gives."""
    frame = generate_table(row_count, numeric_count, nominal_count).drop(columns="class")
    numeric_names, nominal_names = list(frame)[:numeric_count], list(frame)[numeric_count:]
    frame = frame.astype(dict.fromkeys(nominal_names, "str"))
    frame.iloc[::50, :5] = np.nan
    ours = make_pipeline(ml.TableSchema(), ml.TableEncoder())
    peer = create_column_transformer(numeric_names, nominal_names)
    for method, best_of in (("fit", 1), ("transform", 3)):
        our_seconds, peer_seconds = (
            measure_seconds(getattr(model, method), frame, best_of=best_of)
            for model in (ours, peer)
        )
        print(
            f"{row_count:>9,} x ({numeric_count} numeric + {nominal_count} nominal) {method:<9} "
            f"{our_seconds:6.3f} s, ColumnTransformer {peer_seconds:6.3f} s: "
            f"{peer_seconds / our_seconds:.1f} times faster"
        )
    np.testing.assert_array_equal(ours.transform(frame[:1000]), peer.transform(frame[:1000]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    for row_count in (100, parser.parse_args().rows):
        compare_transformers(row_count, 40, 10)
        compare_transformers(row_count, 50, 0)


if __name__ == "__main__":
    main()
