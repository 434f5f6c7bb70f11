"""Properties of all readers: a table has one hash in every format, and errors name the cause."""

import csv
import gzip

import metaloom.api as ml
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metaloom.common.data.read_options import ReadOptions
from metaloom.common.formats.readers import READERS, read_table

from synthetic_data import load_dataset
from table_files import (
    ARFF,
    ARFF_HEADER,
    CSV,
    CSV_HEADER,
    CSV_ROWS,
    PLANTS,
    replace_line,
    write_file,
)


def format_sparse_row(csv_row):
    first_levels = ("red", "sand", "weed")
    cells = enumerate(csv_row.split(","))
    return "{" + ", ".join(f"{i} {cell}" for i, cell in cells if cell not in first_levels) + "}"


EQUIVALENT_FILES = {
    "plain.csv": CSV,
    "UPPER.CSV": CSV,
    "tabs.tsv": PLANTS.to_csv(index=False, sep="\t"),
    "pipes.csv": PLANTS.to_csv(index=False, sep="|"),
    "european.csv": PLANTS.to_csv(index=False, sep=";", decimal=",").encode("utf-8-sig"),
    "quoted-commas.csv": PLANTS.to_csv(index=False, decimal=","),
    "all-quoted.csv": PLANTS.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "spaced.csv": PLANTS.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC).replace(",", ", "),
    "windows.csv": CSV.replace("\n", "\r\n").replace("height", "höhe").encode("cp1252"),
    "unicode.tsv": PLANTS.to_csv(index=False, sep="\t").encode("utf-16"),
    "unicode.txt": PLANTS.to_csv(index=False, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "mac.csv": CSV.replace("\n", "\r"),
    "title.csv": f"Field survey,,,,\n,,,,\n{CSV},,,,\n\n",
    "bare-title.csv": f"sep=,\nSurvey, spring\n\n{CSV}\nSource: our own count\n",
    "joined.csv": CSV.replace("\n", f"\n{CSV_HEADER}\n", 2).replace(f"{CSV_HEADER}\n", "", 1),
    "total.csv": f"{CSV}Total,1800,,,\n",
    "groups.csv": f"Size,,Look,Ground,\n{CSV}",
    "typed.csv": CSV.replace("clay", "clay.", 1).replace("sand", "\uff53and", 1),
    "no-header.csv": CSV_ROWS,
    "trailing.csv": CSV.replace("\n", ",\n"),
    "index.csv": PLANTS.to_csv(),
    "r-table.csv": PLANTS.to_csv(index_label=False),
    "case.csv": CSV.replace("red", "Red", 2).replace("weed", "WEED", 1),
    "target-first.csv": PLANTS.iloc[:, [4, 0, 1, 2, 3]]
    .to_csv(index=False)
    .replace("class", "Class"),
    "zipped.csv.gz": gzip.compress(CSV.encode()),
    "weka.arff": ARFF,
    "weka.arff.gz": gzip.compress(ARFF.encode()),
    "comments.arff": ARFF.replace("crop}", "crop}% it's {the} target").replace(
        "weed\n", "weed% a, b\n"
    ),
    "spaces.arff": f"{ARFF_HEADER}@DATA\n% comment\n\n{CSV_ROWS.replace(',', ' ')}",
    "quotes.arff": f"{ARFF_HEADER}@data\n"
    + CSV_ROWS.replace("red", " 'red' ").replace("clay", '"clay"'),
    "sparse.arff": f"{ARFF_HEADER}@data\n" + "\n".join(map(format_sparse_row, CSV_ROWS.split())),
    "keel.dat": f"{ARFF_HEADER}@inputs weight, height\n@outputs class\n@data\n{CSV_ROWS}",
    "typed.parquet": PLANTS.astype({"soil": "category"}).to_parquet(),
    "typed.parquet.gz": gzip.compress(PLANTS.to_parquet()),
}


INVALID_FILES = {
    "long.csv": (replace_line(CSV, 21, "1,2,red,clay,crop,x"), "line 21 has 6 values"),
    "very-long.csv": (replace_line(CSV, 21, "1," * 20 + "1"), "line 21 has 21 values"),
    "short.csv": (replace_line(CSV, 9, "1,2"), "line 9 has 2 values"),
    "quote.csv": (replace_line(CSV, 5, '1,2,red,clay,"crop'), "line 5: unclosed quote"),
    "typo.csv": (replace_line(CSV, 4, "4.7x,2,red,clay,crop"), "'weight'.*row 3 has '4.7x'"),
    "empty.csv": ("", "empty"),
    "header.csv": (CSV_HEADER, "no data rows"),
    "one-column.csv": ("a\n1\n2\n", "only one column"),
    "binary.csv": (bytes(range(256)), "not text"),
    "cut.csv.gz": (gzip.compress(CSV.encode())[:-20], "gzip"),
    "text.parquet": (CSV, "Parquet"),
    "book.doc": (CSV, "unknown file type"),
    "level.arff": (replace_line(ARFF, 10, "1,2,pink,clay,crop"), "line 10: .*'colour' has 'pink'"),
    "number.arff": (replace_line(ARFF, 11, "x,2,red,clay,crop"), "line 11: .*'x', not a number"),
    "short.arff": (replace_line(ARFF, 12, "1,2"), "line 12 has 2 values"),
    "weight.arff": (replace_line(ARFF, 8, "1,2,red,clay,crop,{2}"), "line 8: .*weight"),
    "index.arff": (replace_line(ARFF, 8, "{9 1}"), "line 8: .*index below 5"),
    "bag.arff": (replace_line(ARFF, 2, "@attribute bag relational"), "line 2: .*relational"),
    "no-data.arff": (ARFF_HEADER, "no @data"),
    "thousands.csv": ("a;class\n1,500;x\n2,250;y\n", "'1,500' can be 1500 or 1.5"),
    "dates.csv": ("a,class\n01/02/2024,x\n03/02/2024,y\n", "--date-order"),
}


@pytest.mark.parametrize("file_name", EQUIVALENT_FILES)
def test_read_table_equivalent_file_has_same_hash(tmp_path, file_name):
    path = write_file(tmp_path / file_name, EQUIVALENT_FILES[file_name])
    assert load_dataset(path).dataset.hash == load_dataset(PLANTS).dataset.hash


@pytest.mark.parametrize("file_name", INVALID_FILES)
def test_inspect_invalid_file_names_file_and_cause(tmp_path, file_name):
    content, cause = INVALID_FILES[file_name]
    with pytest.raises(ml.InputError, match=f"{file_name}: .*{cause}"):
        ml.inspect(write_file(tmp_path / file_name, content))


@pytest.mark.parametrize("file_name", ["plain.csv", "european.csv", "weka.arff", "sparse.arff"])
@given(
    st.lists(st.tuples(st.integers(0, 400), st.sampled_from(b",;'\"\n {}%@?\\\xff.-")), max_size=8)
)
def test_inspect_corrupted_file_succeeds_or_raises_input_error(tmp_path_factory, file_name, edits):
    path = write_file(tmp_path_factory.getbasetemp() / file_name, EQUIVALENT_FILES[file_name])
    content = bytearray(path.read_bytes())
    for offset, byte in edits:
        content[offset] = byte
    path.write_bytes(content)
    try:
        assert 0 < ml.inspect(path).rows <= 60 + len(edits)
    except ml.InputError as error:
        assert file_name in str(error)


def test_read_table_third_party_file_has_documented_shape(shared):
    directory = shared / "data" / "formats"
    for entry in pd.read_csv(directory / "MANIFEST.csv").itertuples():
        if entry.file.startswith("c45"):
            continue
        try:
            table = read_table(directory / entry.file, ReadOptions())
        except ml.InputError as error:
            assert "relational" in str(error).lower(), entry.file
        else:
            shape = len(table.columns[0].values), len(table.columns)
            assert shape == (entry.rows, entry.columns), entry.file


def test_read_table_unexpected_library_exception_becomes_input_error(tmp_path, monkeypatch):
    monkeypatch.setitem(READERS, ".csv", lambda content, options: {}["missing key"])
    with pytest.raises(ml.InputError, match=r"p.csv: not a readable .csv file .*missing key"):
        ml.inspect(write_file(tmp_path / "p.csv", CSV))
