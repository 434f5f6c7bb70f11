"""Datasetoids, problems and the Parquet encoding of a dataset."""

from metaloom.common.data.dataset import Dataset

from synthetic_data import load_dataset, make_messy_plants


def test_datasetoids_nominal_column_is_accepted_or_has_reason():
    frame = make_messy_plants()
    frame = frame.assign(ground=frame["soil"].str.upper(), odd=["a"] + ["b"] * 149)
    loaded = load_dataset(frame)
    inspection, dataset = loaded.inspection, loaded.dataset
    assert inspection.datasetoids == ["colour", "soil"]
    reasons = {name: reason.split(":")[0] for name, reason in inspection.no_datasetoid.items()}
    assert reasons == {
        "village": "too many classes",
        "ground": "a copy of 'soil'",
        "odd": "nearly constant",
    }
    names = [column.name for column in dataset.columns]
    soil_problem = dataset.get_problem(names.index("soil"))
    assert {names[i] for i in soil_problem.attribute_indices} == set(names) - {"soil", "ground"}
    assert len(soil_problem.row_indices) == frame["soil"].count()
    assert dataset.get_problem(names.index("colour")).classes == ["blue", "green", "red"]


def test_parquet_round_trip_preserves_hash():
    dataset = load_dataset(make_messy_plants()).dataset
    assert Dataset.from_parquet(dataset.to_parquet()).hash == dataset.hash
