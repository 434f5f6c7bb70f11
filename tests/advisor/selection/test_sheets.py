"""Several people on one table: reserved rows, leases and conflicting answers."""

from pathlib import Path

import metaloom.api as ml
import pandas as pd
import pytest
from metaloom.cli.main import main

from synthetic_data import make_predictions

COMMAND = ["select", "pool.csv", "--predictions"]


@pytest.fixture(autouse=True)
def pool_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_predictions(300).assign(label=None).to_csv("pool.csv", index=False)


def open_session():
    return ml.select("pool.csv", predictions=True)


def read_rows(path):
    return set(pd.read_csv(path)["row"] - 1)


def get_reserved_counts(session):
    return {Path(sheet.path).name: sheet.reserved_row_count for sheet in session.standings().sheets}


def test_next_twice_writes_different_rows_until_released(capsys):
    assert main([*COMMAND, "--next", "10"]) == main([*COMMAND, "--next", "10"]) == 0
    assert not read_rows("questions-0.csv") & read_rows("questions-0-2.csv")
    assert main([*COMMAND, "--next", "10", "--max-labels", "25", "--out", "five.csv"]) == 0
    assert len(read_rows("five.csv")) == 5
    assert main([*COMMAND, "--release", "all", "--next", "10", "--out", "again.csv"]) == 0
    assert read_rows("again.csv") == read_rows("questions-0.csv")
    assert main([*COMMAND, "--release", "five.csv"]) == 2
    assert "must name one sheet that is out" in capsys.readouterr().err


def test_read_answers_of_partly_filled_sheet_frees_only_its_rows():
    with open_session() as session:
        session.write_questions("a.csv", 290)
        session.write_questions("b.csv", 290)
        assert session.ask().empty
        sheet = pd.read_csv("a.csv")
        sheet.assign(label=pd.Series([0, 1])).to_csv("returned.csv", index=False)
        assert session.read_answers("returned.csv") == 2
        assert get_reserved_counts(session) == {"b.csv": 10}
        session.write_questions("c.csv", 290)
        session.read_answers("returned.csv")
        assert get_reserved_counts(session) == {"b.csv": 10, "c.csv": 288}
        assert session.release_questions("b.csv") == 10
        assert set(session.ask(50).index) == read_rows("b.csv")


def test_conflicting_answers_are_both_shown_and_the_later_counts(capsys):
    Path("ann.csv").write_text("row,label\n7,0\n8,1\n")
    Path("bob.csv").write_text("row,label\n7,2\n8,1\n")
    assert main([*COMMAND, "--answers", "ann.csv", "--answers", "bob.csv"]) == 0
    assert "7 0 (ann.csv) 2 (bob.csv)" in " ".join(capsys.readouterr().out.split())
    with open_session() as session:
        [conflict] = session.standings().conflicts
        assert (conflict.row_number, conflict.label, session.labels[6]) == (7, "2", "2")


def test_two_sessions_lease_different_rows_and_undo_only_their_own_answers():
    with open_session() as first, open_session() as second:
        [first_row], [second_row] = first.lease_row().index, second.lease_row().index
        assert first_row != second_row
        first.tell(first_row, "Other")
        second.tell(second_row, "OTHER")
        assert first.labels == {first_row: "Other", second_row: "Other"}
        assert (first.undo(), first.undo()) == (first_row, None)
        assert list(first.labels) == [second_row]
