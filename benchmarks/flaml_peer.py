"""Fit FLAML on one task of models.py. It runs in an environment that has FLAML, not Metaloom.

python flaml_peer.py SECONDS TASK.pickle OUTPUT.npy
"""

import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
from flaml import AutoML


def main():
    warnings.simplefilter("ignore")
    task, x_train, y_train, x_test = pickle.loads(Path(sys.argv[2]).read_bytes())
    model = AutoML()
    model.fit(
        x_train, y_train, task=task, time_budget=float(sys.argv[1]), n_jobs=1, seed=0, verbose=0
    )
    predict = model.predict if task == "regression" else model.predict_proba
    np.save(sys.argv[3], predict(x_test))


if __name__ == "__main__":
    main()
