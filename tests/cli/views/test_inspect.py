"""The output of `metaloom inspect`."""

import json

from metaloom.cli.main import main

from synthetic_data import make_plants


def test_inspect_with_json_prints_inspection(data, capsys):
    assert main(["inspect", str(data / "north.csv"), "--json", "--ignore", "height"]) == 0
    inspection = json.loads(capsys.readouterr().out)
    assert [inspection[key] for key in ("rows", "target", "task")] == [
        60,
        "class",
        "classification",
    ]
    assert inspection["classes"] == {"crop": 30, "weed": 30}
    assert inspection["datasetoids"] == ["colour", "soil"]
    height_column = inspection["columns"][1]
    assert (height_column["kind"], height_column["reason"]) == ("ignored", "ignored as asked")


def test_inspect_with_markup_in_column_names_prints_them_literally(tmp_path, capsys):
    names = {"weight": "[bold]w[/]", "height": "\x1b[2Jh", "soil": ":smile:"}
    make_plants().rename(columns=names).to_csv(tmp_path / "p.csv", index=False)
    main(["inspect", str(tmp_path / "p.csv")])
    stdout = capsys.readouterr().out
    assert all(name in stdout for name in ("[bold]w[/]", r"\x1b[2Jh", ":smile:"))
