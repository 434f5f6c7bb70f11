"""Labeling through `Session`: ask, tell, standings and the fitted models."""

import metaloom.api as ml
import pandas as pd
import pytest

from synthetic_data import FAST_PORTFOLIO, make_faulty_algorithm, make_predictions


def test_session_from_no_labels_fits_accurate_models(open_session, plants, executor, tmp_path):
    original_bytes = (tmp_path / "pool.csv").read_bytes()
    portfolio = FAST_PORTFOLIO | {"broken": make_faulty_algorithm(fault="raise")}
    with open_session(portfolio=portfolio, **executor) as session:
        assert session.standings().leader is None
        for _ in range(6):
            session.tell(plants["class"][session.ask(10).index])
        standings = session.standings()
        assert (standings.labels, standings.failed) == (
            60,
            {"broken": "ValueError: injected fault"},
        )
        assert {entry.algorithm for entry in standings.ranking} == set(FAST_PORTFOLIO)
        for model in (session.winner(), session.ensemble()):
            assert (model.predict(session.attributes()) == plants["class"]).mean() > 0.7
        session.export("all.csv", predict=True)
        with pytest.raises(ml.InputError, match="this session's data file"):
            session.export("./pool.csv")
    assert (tmp_path / "pool.csv").read_bytes() == original_bytes
    assert pd.read_csv("all.csv")[["class", "class_by_winner"]].count().tolist() == [60, 200]


def test_session_with_one_label_and_crashing_algorithm_finds_a_leader(
    open_session, write_pool, plants
):
    write_pool(label_count=1)
    portfolio = FAST_PORTFOLIO | {"crashing": make_faulty_algorithm(fault="segfault")}
    with open_session(portfolio=portfolio) as session:
        assert 0 not in session.ask(500).index
        session.tell(plants["class"][1:9])
        assert "signal 11" in session.standings().failed["crashing"]
        session.tell(20, "shrub")
        assert session.standings().leader in FAST_PORTFOLIO


def test_session_with_pretrained_models_stops_early_on_the_best(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = make_predictions()
    unlabeled_table = table.assign(label=None, split="test")
    with ml.select(unlabeled_table, target="label", predictions=True) as session:
        while not session.standings().can_stop:
            session.tell(table["label"][session.ask().index])
        standings = session.standings()
    assert (standings.leader, len(standings.ranking)) == ("m4", 5)
    assert standings.labels < 100


def test_session_with_numeric_class_names_preserves_names_and_order(open_session):
    weighted = ml.Algorithm("sklearn.linear_model.LogisticRegression", {"class_weight": {0: 1e6}})
    with open_session(portfolio={"weighted": weighted}) as session:
        session.tell({0: "1.10", 1: "1.1", 2: "1.10", 3: "1.1", 4: "typo"})
        session.undo()
        assert session.classes == ["1.10", "1.1"]
        assert (session.winner().predict(session.attributes()) == "1.1").mean() > 0.7


def test_show_with_row_out_of_range_raises(open_session):
    with open_session() as session:
        assert session.show(199).index.tolist() == [199]
        for row in (-1, 200, 1.5):
            with pytest.raises(ml.InputError, match=f"must be from 0 to 199; got {row}"):
                session.show(row)


def test_undo_without_answers_creates_no_database(open_session):
    with open_session() as session:
        assert session.undo() is None
        assert not session.answers_db.exists()


@pytest.mark.parametrize("function", [ml.select, ml.simulate_select])
@pytest.mark.parametrize("med_margin", [-0.1, 1.1, float("nan")])
def test_select_with_med_margin_out_of_range_raises(function, med_margin):
    with pytest.raises(ml.InputError, match=f"med_margin must be from 0 to 1; got {med_margin}"):
        function("pool.csv", method="med-corr", med_margin=med_margin)
