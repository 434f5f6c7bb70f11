"""Reading of ARFF and KEEL files."""

import metaloom.api as ml
from hypothesis import given
from hypothesis import strategies as st
from metaloom.common.data.read_options import ReadOptions
from metaloom.common.formats.arff import read_arff, read_raw_arff

from synthetic_data import load_dataset
from table_files import ARFF_HEADER, CSV_ROWS, OPTIONAL_FLOATS, decode_rows, write_file


def quote_level(level):
    return "'" + level.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"


def test_read_arff_keel_output_declares_target(tmp_path):
    path = write_file(tmp_path / "k.dat", f"{ARFF_HEADER}@output soil\n@data\n{CSV_ROWS}")
    inspection = ml.inspect(path)
    assert (inspection.target, inspection.target_reason) == ("soil", "declared by the file")


def test_read_arff_date_attribute_uses_declared_pattern(tmp_path):
    rows = "".join(f"0{1 + i % 9}/02/1970,{'ab'[i % 2]}\n" for i in range(12))
    content = f'@attribute day date "dd/MM/yyyy"\n@attribute class {{a,b}}\n@data\n{rows}'
    dataset = load_dataset(write_file(tmp_path / "p.arff", content)).dataset
    assert dataset.columns[0].values[:2].tolist() == [31, 32]


@given(
    st.lists(st.tuples(OPTIONAL_FLOATS, st.none() | st.text("ab ,'\"\\%?{}\n\té")), min_size=1),
    st.booleans(),
)
def test_read_arff_dense_or_sparse_rows_preserve_values(rows, is_sparse):
    levels = ",".join(map(quote_level, {"z"} | {level for _, level in rows} - {None}))
    lines = [f"@attribute n numeric\n@attribute 'the word' {{{levels}}} % it's\n@data"]
    for number, level in rows:
        number_cell = "?" if number is None else number
        level_cell = "?" if level is None else quote_level(level)
        sparse_row = f"{{0 {number_cell}, 1 {level_cell}}}"
        lines.append(sparse_row if is_sparse else f"{number_cell}, {level_cell}")
    assert decode_rows(read_arff("\n".join(lines).encode(), ReadOptions())) == rows


def test_read_raw_arff_percent_levels_and_long_integers_are_preserved():
    header = "@attribute n integer\n@attribute share {10%,20%}% comment\n@data\n"
    content = f"{header}{2**62},10%\n{2**62 + 1},20% % comment\n?,?\n"
    cells = [c.cells.to_pylist() for c in read_raw_arff(content.encode(), ReadOptions()).columns]
    assert cells == [[2**62, 2**62 + 1, None], ["10%", "20%", None]]
