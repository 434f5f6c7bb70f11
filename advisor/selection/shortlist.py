"""The default algorithms of `select`: those that the builtin meta-data recommends for a table."""

import numpy as np
from msgspec.structs import replace

from ...common.config.portfolio import Portfolio, load_portfolio
from ...common.data.dataset import Dataset
from ...scheduler.metadata.catalogue import Catalogue
from ...scheduler.storage.paths import BUILTIN_CAMPAIGN
from ..recommendation.loading import load_recommender_data
from .labeling_table import LabelingTable
from .metrics import METRIC_TITLES

SHORTLIST_NAME = "shortlist"
SHORTLIST_SIZE = 5
# With fewer labels in the data, the table is described by its shape alone.
MIN_LABELS_FOR_META_FEATURES = 50
# The algorithms should suit the labels that a session collects, not the size of the pool.
TYPICAL_LABEL_COUNT = 200
# The meta-data has no free text. With a column per word and few rows, a linear model is the norm.
TEXT_ALGORITHM = "logistic_regression"


def create_shortlist(
    table: LabelingTable, metric_name: str | None, *, use_labels: bool
) -> Portfolio:
    """Return the default algorithms whose best has the least expected regret on `table`.

    No answer affects the result, so all sessions on one table compare the same algorithms.
    """
    if metric_name and metric_name not in METRIC_TITLES:
        metric_name = "macro_f1"
    recommender = load_recommender_data(BUILTIN_CAMPAIGN, metric_name)
    rows, class_counts = np.flatnonzero(table.target.is_present), table.target.level_counts
    if use_labels and len(rows) >= MIN_LABELS_FOR_META_FEATURES and (class_counts > 1).sum() > 1:
        columns = [column.take(rows) for column in (*table.input_columns, table.target)]
        query = recommender.create_query(Dataset(columns))
    else:
        shape = {"nr_inst": TYPICAL_LABEL_COUNT, "nr_attr": len(table.input_columns)}
        query = Catalogue.from_features(shape)
    prediction = recommender.meta_model.predict_regrets(query).select_query(0)
    # The other configurations are tuned for more rows than a session labels, or need LightGBM.
    is_default = np.isin(recommender.algorithm_names, [*load_portfolio("default").algorithms])
    prediction = prediction._replace(mean=np.where(is_default, prediction.mean, np.inf))
    indices = recommender.meta_model.select_shortlist(prediction, SHORTLIST_SIZE)
    names, portfolio = (
        [recommender.algorithm_names[i] for i in indices],
        recommender.settings.portfolio,
    )
    if any(column.is_text for column in table.input_columns):
        names += {TEXT_ALGORITHM} & portfolio.algorithms.keys()
    algorithms = {name: portfolio.algorithms[name] for name in names}
    return replace(portfolio, algorithms=algorithms, name=SHORTLIST_NAME)
