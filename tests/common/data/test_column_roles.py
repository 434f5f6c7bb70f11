"""Column lookup by name, and the `nominal` and `numeric` options."""

import metaloom.api as ml
import pytest

from synthetic_data import load_dataset, make_plants


@pytest.fixture
def coded_plants():
    return make_plants().assign(height=[1, 2, 3] * 20)


def test_find_column_index_unknown_name_suggests_closest():
    with pytest.raises(ml.InputError, match=r"no column 'color'.*closest names are 'colour'"):
        ml.inspect(make_plants(), target="color")


def test_nominal_option_integer_codes_become_levels(tmp_path, coded_plants):
    coded_plants.to_csv(tmp_path / "p.csv", index=False)
    loaded = load_dataset(tmp_path / "p.csv", nominal=("HEIGHT",))
    assert loaded.inspection.datasetoids == ["height", "colour", "soil"]
    assert loaded.dataset.hash == load_dataset(coded_plants, nominal=("height",)).dataset.hash


def test_numeric_option_integer_categories_become_numbers(coded_plants):
    loaded = load_dataset(coded_plants.astype({"height": "category"}), numeric=("height",))
    assert loaded.dataset.hash == load_dataset(coded_plants).dataset.hash


def test_numeric_option_text_column_raises(coded_plants):
    with pytest.raises(ml.InputError, match="'soil' is declared numeric, but data row 1 has"):
        load_dataset(coded_plants, numeric=("soil",))
