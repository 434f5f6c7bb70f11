"""Saving a model, and what opening one accepts."""

import copy
import json
import os
import zipfile

import metaloom.api as ml
import numpy as np
import pytest
import skops.io
from metaloom.advisor.training.data import TrainingData
from metaloom.advisor.training.ensemble import Member
from metaloom.advisor.training.refit import Refitter
from metaloom.advisor.training.trusted_types import is_trusted_type
from metaloom.advisor.training.validation import Candidate
from metaloom.common.config.portfolio import load_portfolio
from metaloom.scheduler.campaign.settings import create_settings
from sklearn.preprocessing import FunctionTransformer

from synthetic_data import load_dataset, make_messy_plants


@pytest.fixture(scope="module")
def model():
    return ml.MetaloomClassifier().fit(*ml.load(make_messy_plants(300)))


def edit_manifest(path, **changes):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    entries["metaloom.json"] = json.dumps(json.loads(entries["metaloom.json"]) | changes)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


def test_load_model_after_save_predicts_the_same_and_keeps_the_summary(model, tmp_path):
    loaded = ml.load_model(ml.save_model(model, tmp_path / "model.skops"))
    rows = make_messy_plants(50, seed=1).iloc[:, ::-1]
    np.testing.assert_array_equal(loaded.predict_proba(rows), model.predict_proba(rows))
    np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows))
    assert (loaded.summary_, loaded.algorithm_) == (model.summary_, model.algorithm_)


@pytest.mark.parametrize(("portfolio", "class_count"), [("wide", 2), ("wide-regression", 0)])
@pytest.mark.parametrize("column_count", [2, 8])
def test_every_builtin_entry_is_trusted_and_restored(portfolio, class_count, column_count):
    frame = make_messy_plants(80)
    frame.insert(0, "remark [text]", [f"plant {i} is tall and word{i % 7} here" for i in range(80)])
    frame.insert(0, "extreme", np.append(1e30, np.arange(79) % 9))
    frame.insert(0, "size", np.arange(80) % 11 / 3)
    columns = load_dataset(frame).dataset.columns[:column_count]
    y = np.arange(80) % 2 if class_count else np.arange(80.0)
    settings = create_settings(load_portfolio(portfolio), None, {})
    names = [name for name in settings.portfolio.algorithms if "#" not in name or "#1]" in name]
    refitter = Refitter(TrainingData(columns, y, class_count), settings, thread_count=1)
    members = refitter.fit_members([Candidate(name, 80) for name in names], np.inf)
    for member in members:  # a forest's other trees add only time
        del getattr(member.model, "estimators_", [])[2:]
    content = skops.io.dumps(members)
    type_names = skops.io.get_untrusted_types(data=content)
    assert [name for name in type_names if not is_trusted_type(name, ())] == []
    assert [member.name for member in skops.io.loads(content, type_names)] == names


def test_load_model_with_foreign_function_refuses_unless_allowed(model, tmp_path):
    changed = copy.deepcopy(model)
    [member] = changed.ensemble_.members
    changed.ensemble_.members = [Member("", FunctionTransformer(os.path.basename), member.model)]
    path = ml.save_model(changed, tmp_path / "model.skops")
    with pytest.raises(ml.InputError, match=r"contains posixpath.basename.*--allow posixpath"):
        ml.load_model(path)
    assert ml.load_model(path, allow="posixpath").ensemble_.members[0].encoder.func("a/b") == "b"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 2, "schema": "new"}, "format version 2.*upgrade Metaloom"),
        ({"versions": {"scikit-learn": "1.2.3"}}, r"scikit-learn 1.2.3.*'scikit-learn==1.2.\*'"),
        ({"versions": {"absent": "1.0"}}, "absent 1.0, but none is installed"),
        ({"schema": None}, "damaged"),
    ],
)
def test_load_model_with_unusable_manifest_names_the_cause(changes, message, model, tmp_path):
    edit_manifest(path := ml.save_model(model, tmp_path / "model.skops"), **changes)
    with pytest.raises(ml.InputError, match=message):
        ml.load_model(path)


def test_other_file_is_neither_loaded_nor_replaced(model, tmp_path):
    (path := tmp_path / "notes.txt").write_text("notes")
    with pytest.raises(ml.InputError, match=r"notes\.txt: not a Metaloom model"):
        ml.load_model(path)
    for write in (
        lambda: ml.save_model(model, path),
        lambda: ml.fit(make_messy_plants(), out=path),
    ):
        with pytest.raises(ml.InputError, match="is not a Metaloom model"):
            write()
    assert path.read_text() == "notes"
