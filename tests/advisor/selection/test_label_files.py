"""Exchanging rows and labels as CSV files and workbooks."""

import json

import metaloom.api as ml
import pandas as pd
import pytest
from metaloom.cli.main import main

from synthetic_data import FAST_PORTFOLIO


def to_german_excel_csv(frame):
    """Return `frame` reversed, with a title, upper-case names, semicolons and decimal commas."""
    text = frame[::-1].rename(columns=str.upper).to_csv(index=False, sep=";", decimal=",")
    return f"Labels für Mai;;\r\n\r\n{text};;;;;\r\n".encode("cp1252")


def test_label_file_saved_by_a_spreadsheet_round_trips(write_pool, plants, tmp_path, capsys):
    write_pool(label_count=4)
    command = ["select", "pool.csv", "--portfolio", "pruning", "--json"]
    assert main([*command, "--next", "12", "--out", "q.csv"]) == 0
    questions = pd.read_csv("q.csv")
    questions["class"] = plants["class"][questions["row"] - 1].str.title().to_numpy()
    questions.loc[0, "class"] = None
    (tmp_path / "q.csv").write_bytes(to_german_excel_csv(questions))
    assert main([*command, "--next", "12", "--out", "q.csv"]) == 2
    questions.to_excel("q.xlsx", index=False)
    capsys.readouterr()
    assert main([*command, "--answers", "q.csv", "--answers", "q.xlsx", "--export", "l.csv"]) == 0
    output = capsys.readouterr()
    assert json.loads(output.out)["labels"] == 15
    assert "q.xlsx: 0 new answers" in output.err
    exported = pd.read_csv("l.csv")
    assert exported.iloc[:, 1:].equals(plants.iloc[exported["row"] - 1].reset_index(drop=True))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("row,class\n9,crop\n10,wed", "'wed', which may be a typo for 'weed'"),
        ("row,class\n9,crop\n9,weed", "row 9 has conflicting labels"),
        ("row,class\n9,crop\n201,weed", "must be from 1 to 200; got '201'"),
        ("row,class\n9,crop\n1,crop", "data row 1 is already labelled 'weed' in the data"),
        ("row,kind\n9,crop", "must have one column 'class'"),
    ],
)
def test_read_answers_with_invalid_file_records_nothing(
    open_session, write_pool, tmp_path, content, message
):
    write_pool(label_count=4)
    (tmp_path / "a.csv").write_text(content)
    with open_session() as session:
        with pytest.raises(ml.InputError, match=message):
            session.read_answers("a.csv")
        assert len(session.labels) == 4


def test_write_questions_with_formula_cells_escapes_them(plants, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = plants.assign(**{"=1+1": ["=2+2", "@x"] * 100, "class": ["-1", "+a", None, None] * 50})
    with ml.select(frame, portfolio=FAST_PORTFOLIO, target="class", workers=1) as session:
        session.write_questions("q.csv", 500)
        questions = pd.read_csv("q.csv")
        assert set(questions["'=1+1"]) == {"'=2+2", "'@x"}
        questions.assign(**{"class": "'+a"}).to_csv("q.csv")
        assert (session.read_answers("q.csv"), len(session.classes)) == (100, 2)


def test_export_over_unread_answers_is_refused(open_session):
    with open_session() as session:
        session.write_questions("q.csv", 5)
        pd.read_csv("q.csv").assign(**{"class": "crop"}).to_csv("q.csv", index=False)
        with pytest.raises(ml.InputError, match="contains data other than this session's labels"):
            session.export("q.csv")


def test_export_after_corrected_answer_replaces_earlier_export(open_session, plants):
    with open_session() as session:
        session.export("labels.csv")
        session.tell(plants["class"][:20].to_dict() | {20: "=typo", 21: "NA"})
        for _ in range(2):
            session.export("labels.csv")
            session.export("predictions.csv", predict=True)
            session.tell(20, plants["class"][20])
    assert pd.read_csv("labels.csv")["class"][20] == plants["class"][20]


def test_export_over_file_that_session_read_is_refused(open_session):
    with open_session() as session:
        session.tell(0, "crop")
        session.export("labels.csv")
        session.read_answers("labels.csv")
        with pytest.raises(ml.InputError, match="is a file of answers"):
            session.export("labels.csv")
