"""The options for retraining a portfolio, shared by sessions and simulations."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from ...common.config.campaign_settings import CampaignSettings
from ...common.config.portfolio import PortfolioSource, load_portfolio
from ...common.config.settings import ResourceLimits
from ...common.data.dataset import Dataset
from ...scheduler.campaign.settings import create_settings
from ...scheduler.executors.factory import create_executor_factory
from ...worker.plugins.validation import validate_portfolio
from .labeling_table import LabelingTable
from .shortlist import SHORTLIST_NAME, create_shortlist
from .trainer import Trainer, open_trainer


@dataclass(frozen=True)
class TrainingOptions:
    """Which algorithms to train, where, and under which limits."""

    portfolio: PortfolioSource
    limits: ResourceLimits
    worker_count: int | None  # local processes; None for the machine's default
    broker_url: str | None  # None to train locally
    notify: Callable[[str], None]  # receives notices for the user

    def create_settings(
        self, table: LabelingTable, metric_name: str | None, seed: int, *, use_labels: bool
    ) -> CampaignSettings:
        """Load and validate the portfolio. A shortlist is added to the notes of `table`."""
        if self.portfolio == SHORTLIST_NAME:
            portfolio = create_shortlist(table, metric_name, use_labels=use_labels)
            table.notes.append(
                f"the builtin meta-data shortlists {', '.join(portfolio.algorithms)}; "
                "--portfolio default compares all"
            )
        else:
            portfolio = load_portfolio(self.portfolio)
        # Workers return probabilities, so the settings' metric is not used.
        portfolio = validate_portfolio(portfolio)
        return create_settings(portfolio, "accuracy", {"seed": seed}, "classification")

    def open_trainer(
        self, table: LabelingTable, dataset_name: str, settings: CampaignSettings
    ) -> AbstractContextManager[Trainer]:
        """Return a context manager that starts an executor and yields a trainer for `table`."""
        executor_factory = create_executor_factory(self.worker_count, self.broker_url)
        dataset = Dataset(table.input_columns)
        return open_trainer(
            executor_factory, dataset, dataset_name, settings, self.limits, self.notify
        )
