"""The rows of one batch are not near copies of each other."""

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest

from synthetic_data import FAST_PORTFOLIO


@pytest.mark.parametrize("label_count", [0, 30])
def test_ask_on_jittered_copies_returns_one_row_per_original(label_count, tmp_path):
    rng = np.random.default_rng(0)
    originals = np.arange(1200) % 60
    frame = pd.DataFrame(rng.normal(size=(60, 6))[originals] + rng.normal(0, 0.02, (1200, 6)))
    frame["label"] = (frame[0] + frame[1] > 0).map({True: "a", False: "b"})[:label_count]
    options = {"portfolio": FAST_PORTFOLIO, "workers": 1, "answers_db": tmp_path / "a.db"}
    with ml.select(frame, **options) as session:
        session.write_questions(tmp_path / "q.csv", 20)
        rows = [*(pd.read_csv(tmp_path / "q.csv")["row"] - 1), *session.ask(20).index]
    assert len(set(originals[rows])) == 40
