import pytest
from metaloom.common.config.portfolio import Algorithm, Portfolio
from metaloom.common.config.settings import Budget
from metaloom.scheduler.campaign.settings import create_settings
from metaloom.scheduler.engine.planner import Planner
from metaloom.scheduler.metadata.learning_config import create_learning_config
from metaloom.scheduler.storage.connection import open_writer
from metaloom.scheduler.storage.loading import load_pool

from synthetic_campaigns import add_family


@pytest.fixture
def writer(campaign):
    """An unlabeled campaign: algorithms a and b, five folds, and three families of two problems."""
    portfolio = Portfolio(dict.fromkeys("ab", Algorithm("sklearn.dummy.DummyClassifier")))
    with open_writer(campaign, create_settings(portfolio, None, {"folds": 5})) as writer:
        for name in ("north", "south", "west"):
            add_family(writer, name, datasetoid_count=1)
        writer.commit()
        yield writer


@pytest.fixture
def create_planner(writer):
    """Returns a function that builds a planner from what the campaign has stored."""

    def create_planner(strategy="random", holdout=(), whole_labels=True, **budget):
        config = create_learning_config(writer.settings, whole_labels=whole_labels)
        return Planner(writer, load_pool(writer, config), strategy, Budget(**budget), list(holdout))

    return create_planner
