"""The answers database: durability, detection of changed data, and format versions."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import metaloom.api as ml
import pandas as pd
import pytest
from metaloom.advisor.selection.answers_database import FORMAT_VERSION
from metaloom.advisor.selection.label_store import LabelStore
from metaloom.advisor.selection.labeling_table import read_labeling_table
from metaloom.common.data.read_options import ReadOptions
from metaloom.common.data.sources import Source

from processes import METALOOM, build_environment, wait_until
from synthetic_data import make_predictions, write_portfolio

# Written by commit 3ce2a08 for `VERSION_1_TABLE`, with the calls tell({0: "crop", 1: "weed"}),
# tell(2, "weed"), skip(3) and tell(2, "shrub"). Do not regenerate it with newer code.
VERSION_1_DATABASE = Path(__file__).with_name("answers-v1.db")
VERSION_1_TABLE = """\
weight,soil,sown,class
6.25,Clay,2024-03-01,
4.5,sand,2024-03-08,
,clay,2024-04-02,
5.1,,2024-03-01,
7,sand,2024-05-20,
3.75,clay,2024-04-02,
"""
# Written by the same commit for `REREAD_TABLE`, whose rows it labeled crop and weed in turn.
REREAD_DATABASE = Path(__file__).with_name("answers-v1-reread.db")
REREAD_TABLE = """\
mass,start,region,section,ticked,price,share,colour,class
64.3 kg,08:30,NA,1.10,1,"$1,200.50",45%,Red,
70 kg,09:15,EU,1.1,,$80,5%,red,
58.1 kg,10:00,AS,1.10,1,$95.25,12.5%,Red,
81 kg,11:45,EU,1.1,,$7,n/a,red,
77.7 kg,12:05,AF,1.2,1,($15),60%,blue,
66 kg,13:20,SA,1.2,,$22,8%,blue,
"""
TEAM_MEMBER_SCRIPT = """
import sys
import metaloom.api as ml
index = int(sys.argv[1])
with ml.select("pool.csv", predictions=True) as session:
    print("ready", flush=True)
    sys.stdin.read()
    session.write_questions(f"sheet-{index}.csv", 30)
    for row in range(index, 60, 3):
        session.tell(row, index)
"""


def read_labeling_answers(answers_db):
    table = read_labeling_table(Source("pool", Path("pool.csv"), ReadOptions()), pretrained=False)
    return LabelStore(answers_db, table).read_answers()


def read_schema(path):
    with closing(sqlite3.connect(path)) as connection:
        return [
            connection.execute(query).fetchall()
            for query in ("SELECT sql FROM sqlite_master", "PRAGMA user_version")
        ]


def execute_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def test_answers_after_table_grows_load_until_rows_move(open_session):
    with open_session() as session:
        session.tell({3: "crop", 4: "weed"})
    extended = pd.concat([pd.read_csv("pool.csv")] * 2).replace("clay", "Clay")
    extended.assign(extra=extended["weight"] ** 2).to_csv("pool.csv", index=False)
    with open_session() as session:
        assert session.labels == {3: "crop", 4: "weed"}
    pd.read_csv("pool.csv")[::-1].to_csv("pool.csv", index=False)
    with pytest.raises(ml.InputError, match="another table or target: data row 4 differs"):
        open_session()


def test_select_after_unanswered_questions_move_is_refused(open_session):
    with open_session() as session:
        session.write_questions("q.csv", 5)
    pd.read_csv("pool.csv")[::-1].to_csv("pool.csv", index=False)
    with pytest.raises(ml.InputError, match="another table"):
        open_session()


def test_answers_after_process_is_killed_are_all_kept(open_session, write_pool, tmp_path):
    write_pool(label_count=4)
    command = [METALOOM, "select", "pool.csv", "--portfolio", write_portfolio(tmp_path / "p.toml")]
    output_path = tmp_path / "stdout"
    with output_path.open("w") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, text=True, env=build_environment()
        )
    process.stdin.write("CROP\nw\nundo\nc\nskip\nwede\nn\nshrub\ny\ns\n")
    process.stdin.flush()
    wait_until(lambda: "that could be shrub or skip" in output_path.read_text())
    process.kill()
    process.wait()
    with open_session() as session:
        assert list(session.labels.values())[4:] == ["crop", "crop", "shrub"]
        assert len(session.ask(500)) == 200 - 8
    resumed = subprocess.run(
        command, input="q\n", capture_output=True, text=True, env=build_environment()
    )
    assert resumed.returncode == 0
    assert "7 labels; " in resumed.stdout
    assert "leads" in resumed.stdout


def test_answers_from_released_version_reproduce_its_export(shared, tmp_path):
    released_directory = shared / "released/3ce2a08"
    answers_db = shutil.copyfile(released_directory / "unlabelled.answers.db", tmp_path / "a.db")
    data_path = released_directory / "unlabelled.csv"
    options = {"target": "class", "portfolio": "pruning", "workers": 1}
    with ml.select(data_path, answers_db=answers_db, **options) as session:
        session.export(tmp_path / "labels.csv")
    expected = (released_directory / "labels-export.csv").read_bytes()
    assert (tmp_path / "labels.csv").read_bytes() == expected


def test_answers_of_format_1_load_with_skips_and_history(open_session, tmp_path):
    (tmp_path / "pool.csv").write_text(VERSION_1_TABLE)
    answers_db = shutil.copyfile(VERSION_1_DATABASE, tmp_path / "a.db")
    with open_session(target="class", answers_db=answers_db) as session:
        assert session.labels == {0: "crop", 1: "weed", 2: "shrub"}
        assert sorted(session.ask(6, wait=False).index) == [4, 5]
        assert session.undo() == 2
        assert session.labels == {0: "crop", 1: "weed", 2: "weed"}


def test_select_with_newer_answers_format_asks_for_an_upgrade(open_session, tmp_path):
    answers_db = shutil.copyfile(VERSION_1_DATABASE, tmp_path / "a.db")
    execute_sql(answers_db, f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    original_bytes = answers_db.read_bytes()
    message = f"format version {FORMAT_VERSION + 1},.* version {FORMAT_VERSION}; upgrade Metaloom"
    with pytest.raises(ml.InputError, match=message):
        open_session(answers_db=answers_db)
    assert answers_db.read_bytes() == original_bytes


@pytest.mark.parametrize(
    ("table_name", "version"),
    [("answers", 0), ("runs", FORMAT_VERSION), ("runs", FORMAT_VERSION + 1)],
)
def test_select_with_other_sqlite_file_reports_the_file_type(
    open_session, tmp_path, table_name, version
):
    path = tmp_path / "other.db"
    execute_sql(path, f"CREATE TABLE {table_name} (id); PRAGMA user_version = {version}")
    original_bytes = path.read_bytes()
    with pytest.raises(ml.InputError, match="is not an answers database"):
        open_session(answers_db=path)
    assert path.read_bytes() == original_bytes


def test_select_with_text_file_as_answers_db_reports_the_file_type(open_session):
    with pytest.raises(ml.InputError, match="is not an answers database"):
        open_session(answers_db="pool.csv")


def test_answers_of_format_1_are_migrated_only_by_a_write(open_session, tmp_path):
    (tmp_path / "pool.csv").write_text(VERSION_1_TABLE)
    answers_db = shutil.copyfile(VERSION_1_DATABASE, tmp_path / "a.db")
    with open_session(target="class", answers_db=answers_db) as session:
        assert len(session.labels) == 3
        assert answers_db.read_bytes() == VERSION_1_DATABASE.read_bytes()
        session.tell(4, "crop")
    with open_session(target="class", answers_db="new.db") as session:
        session.tell(4, "crop")
    assert read_schema(answers_db) == read_schema(tmp_path / "new.db")


def test_answers_of_format_1_load_although_cells_are_now_read_differently(open_session, tmp_path):
    (tmp_path / "pool.csv").write_text(REREAD_TABLE)
    answers_db = shutil.copyfile(REREAD_DATABASE, tmp_path / "a.db")
    with open_session(target="class", answers_db=answers_db) as session:
        assert session.labels == dict(enumerate(["crop", "weed"] * 3))
    for old, new in [
        ("64.3 kg", "64.4 kg"),
        ("08:30", "08:31"),
        (",NA,", ",EU,"),
        ("$1,2", "$1,3"),
    ]:
        (tmp_path / "pool.csv").write_text(REREAD_TABLE.replace(old, new))
        with pytest.raises(ml.InputError, match="data row 1 differs"):
            read_labeling_answers(answers_db)


def test_answers_from_concurrent_processes_are_all_kept_during_migration(tmp_path):
    """Three processes start together on an empty database of format 1, and answer and reserve."""
    make_predictions(400).assign(label=None).to_csv(tmp_path / "pool.csv", index=False)
    answers_db = shutil.copyfile(VERSION_1_DATABASE, tmp_path / "pool.answers.db")
    execute_sql(answers_db, "DELETE FROM answers; DELETE FROM rows")
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": tmp_path, "text": True}
    processes = [
        subprocess.Popen([sys.executable, "-c", TEAM_MEMBER_SCRIPT, str(index)], **options)
        for index in range(3)
    ]
    assert [process.stdout.readline() for process in processes] == ["ready\n"] * 3
    for process in processes:
        process.stdin.close()
    assert [process.wait() for process in processes] == [0] * 3
    with ml.select(tmp_path / "pool.csv", predictions=True, answers_db=answers_db) as session:
        assert session.labels == {row: str(row % 3) for row in range(60)}
    sheets = pd.concat(pd.read_csv(tmp_path / f"sheet-{index}.csv") for index in range(3))
    assert sheets["row"].nunique() == 90
