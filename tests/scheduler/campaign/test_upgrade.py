"""Campaigns whose packages have changed, with a real package that is replaced on disk."""

import json
import shutil
import sqlite3
from contextlib import closing

import metaloom.api as ml
import pytest
import sklearn

from processes import run_metaloom
from synthetic_data import make_plants

PACKAGE_SOURCE = """
from sklearn.tree import DecisionTreeClassifier

class Model(DecisionTreeClassifier):
    def predict(self, X):
        return {prediction}
"""
PORTFOLIO = """
[algorithms.model]
estimator = "boosting.Model"
[algorithms.bayes]
estimator = "sklearn.naive_bayes.GaussianNB"
"""


def install_package(directory, version, prediction):
    (directory / "boosting-0.dist-info").mkdir(parents=True)
    (directory / "boosting-0.dist-info/METADATA").write_text(
        f"Name: boosting\nVersion: {version}\n"
    )
    (directory / "boosting.py").write_text(PACKAGE_SOURCE.format(prediction=prediction))
    return str(directory)


def read_versions(campaign, package):
    runs = ml.table("runs", campaign)
    return [json.loads(text).get(package) for text in runs["versions"]]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Holds `campaign`, made with boosting 3.0.2, and the package at 3.4.1 in `new`."""
    directory = tmp_path_factory.mktemp("upgrade")
    make_plants().to_csv(directory / "plants.csv", index=False)
    (directory / "portfolio.toml").write_text(PORTFOLIO)
    install_package(directory / "new", "3.4.1", "1 - super().predict(X)")
    process = run_metaloom(
        *("collect", directory / "plants.csv", "--campaign", directory / "campaign"),
        *("--portfolio", directory / "portfolio.toml", "--folds", 2, "--workers", 1),
        *("--max-labels", 1),
        PYTHONPATH=install_package(directory / "old", "3.0.2", "super().predict(X)"),
    )
    assert process.returncode == 0, process.stderr
    return directory


@pytest.fixture
def collect_upgraded(directory, campaign):
    """Returns a function that resumes a copy of the campaign with the new package."""
    shutil.copytree(directory / "campaign", campaign)
    arguments = "collect", "--campaign", campaign, "--workers", 1
    return lambda *flags: run_metaloom(*arguments, *flags, PYTHONPATH=str(directory / "new"))


def test_collect_after_upgrade_compares_sample_and_changes_nothing(collect_upgraded, campaign):
    content = (campaign / "campaign.db").read_bytes()
    process = collect_upgraded()
    assert process.returncode == 2
    assert "boosting changed from 3.0 to 3.4. Of 2 repeated runs, 0 have the same" in process.stderr
    assert "--on-upgrade keep" in process.stderr
    assert (campaign / "campaign.db").read_bytes() == content


def test_collect_on_upgrade_keep_records_versions_of_each_run(
    collect_upgraded, campaign, directory
):
    old_runs = ml.table("runs", campaign)
    assert collect_upgraded("--on-upgrade", "keep").returncode == 0
    assert len(old_runs.merge(ml.table("runs", campaign))) == 4
    assert sorted(read_versions(campaign, "boosting")) == ["3.0.2"] * 4 + ["3.4.1"] * 8
    assert ml.status(campaign).mixed_versions == {"boosting": ["3.0.2", "3.4.1"]}
    with pytest.raises(ml.InputError, match=r"its boosting is 3\.0, not 3\.4"):
        ml.merge(directory / "campaign", campaign=campaign)


def test_collect_on_upgrade_rerun_repeats_only_affected_algorithm(collect_upgraded, campaign):
    old_scores = ml.table("scores", campaign)["accuracy"].tolist()
    assert collect_upgraded("--on-upgrade", "rerun", "--max-labels", 1).returncode == 0
    assert read_versions(campaign, "boosting") == ["3.4.1"] * 2 + ["3.0.2"] * 2
    new_scores = ml.table("scores", campaign)["accuracy"].tolist()
    assert new_scores == pytest.approx([1 - old_scores[0], old_scores[1]])
    assert ml.status(campaign).mixed_versions == {}


def test_collect_after_sklearn_upgrade_can_rerun_everything(campaign):
    options = {"campaign": campaign, "portfolio": "pruning", "folds": 2, "workers": 1}
    ml.collect(make_plants(), datasetoids=False, **options)
    with closing(sqlite3.connect(campaign / "campaign.db")) as connection:
        connection.executescript(
            "UPDATE attributes SET value = json_set(value, '$.versions.scikit-learn', '0.9.1') "
            "WHERE name = 'settings';"
            "UPDATE workers SET versions = json_set(versions, '$.scikit-learn', '0.9.1')"
        )
    with pytest.raises(ml.InputError, match=r"changed from 0\.9 .* 4 have the same accuracy"):
        ml.collect(**options)
    status = ml.collect(on_upgrade="rerun", **options)
    assert (status.described, status.labeled, status.pending) == (1, 1, 0)
    assert read_versions(campaign, "scikit-learn") == [sklearn.__version__] * 4
    assert ml.collect(**options) == status


def test_collect_after_meta_feature_package_upgrade_requires_choice(directory, campaign, tmp_path):
    def collect_with_version(version, *flags):
        package_directory = tmp_path / version
        if not package_directory.exists():
            install_package(package_directory, version, "None")
            source = f"def describe(X, y):\n    return {{'major': {version[0]}}}\n"
            (package_directory / "boosting.py").write_text(source)
        arguments = "collect", "--campaign", campaign, "--workers", 1, "--max-labels", 1
        return run_metaloom(*arguments, *flags, PYTHONPATH=str(package_directory))

    flags = "--portfolio", "pruning", "--folds", 2, "--meta-feature", "boosting.describe"
    process = collect_with_version("3.0.2", directory / "plants.csv", *flags)
    assert process.returncode == 0, process.stderr
    assert "may change the meta-features" in collect_with_version("4.0.0").stderr
    assert collect_with_version("4.0.0", "--on-upgrade", "rerun").returncode == 0
    assert ml.table("meta_features", campaign).filter(like="major").squeeze(axis=1).min() == 4
