"""The builtin meta-data that recommendations load by default."""

import metaloom.api as ml
import pytest
from metaloom.common.config.portfolio import load_portfolio
from metaloom.scheduler.storage.connection import open_reader
from metaloom.scheduler.storage.paths import BUILTIN_DIRECTORY

from synthetic_data import make_harvests, make_plants


def test_builtin_campaigns_as_shipped_are_parquet_under_10_mb():
    paths = list(BUILTIN_DIRECTORY.glob("*/*"))
    assert sum(path.stat().st_size for path in paths) < 10e6
    assert {path.read_bytes()[:4] for path in paths if path.name != "schema.sql"} == {b"PAR1"}


@pytest.mark.parametrize(
    ("name", "portfolio"), [("builtin", "wide"), ("builtin-regression", "wide-regression")]
)
def test_builtin_campaign_has_shipped_portfolio_and_versions_of_its_workers(name, portfolio):
    with open_reader(name) as reader:
        assert reader.settings.portfolio.algorithms == load_portfolio(portfolio).algorithms
        assert reader.get_library_versions() == sorted(reader.settings.versions.items())
        assert not reader.get_problems_with_predictions()


def test_builtin_scores_with_installed_libraries_are_reproduced(shared, campaign):
    path = shared / "data/uci/hepatitis.arff"
    ml.collect(path, campaign=campaign, datasetoids=False, folds=3)
    key = ["dataset", "target", "algorithm", "fold"]
    runs = ml.table("runs", campaign).merge(ml.table("runs", "builtin"), on=key)
    assert len(runs) == 30
    assert runs["confusion_x"].tolist() == runs["confusion_y"].tolist()


def test_recommend_with_both_tasks_uses_the_builtin_campaign_of_each():
    advice = ml.recommend({"plants": make_plants(), "harvests": make_harvests()})
    assert [item.metric for item in advice] == ["balanced_accuracy", "r2"]
