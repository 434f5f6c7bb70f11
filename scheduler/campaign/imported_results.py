"""Store another tool's results as a campaign, which can be replayed but has no data to run on."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import pandas as pd
from msgspec import Struct

from ...common.config.campaign_settings import CampaignSettings
from ...common.errors import InputError
from ...common.messaging.results import DescribeResult
from ...common.messaging.status import RunStatus
from ...common.metrics import CLASS_SCORE_METRICS, METRICS_BY_TASK, TUNED_SCORES
from ..metadata.aggregation import PooledScore
from ..storage.connection import open_writer
from ..storage.paths import has_campaign
from ..storage.records import NewProblem
from ..storage.schema import Attribute
from ..storage.writer import CampaignWriter

SCORE_NAMES = (*METRICS_BY_TASK["classification"], *CLASS_SCORE_METRICS, *TUNED_SCORES)


class ImportedInstance(Struct):
    """What is known of an imported problem. Metaloom's ASlib exports store these fields."""

    instance_id: str
    dataset: str
    target: str = "class"
    is_datasetoid: bool = False
    hash: str = ""
    family: str = ""
    rows: int = 0
    classes: str = "{}"


class ImportedResults(NamedTuple):
    """The scores of algorithms on instances, and the instances' meta-features."""

    name: str
    settings: CampaignSettings
    scores: pd.DataFrame  # a row per instance and algorithm
    features: pd.DataFrame  # indexed by instance id, as is `feature_costs`
    feature_costs: pd.Series
    instances: dict[str, ImportedInstance]


def store_imported_results(results: ImportedResults, directory: Path) -> None:
    """Create a campaign in `directory`. Raises InputError if it holds one already."""
    if has_campaign(directory):
        raise InputError(f"{directory} holds a campaign already; choose another --campaign")
    with open_writer(directory, results.settings) as writer:
        writer.set_attribute(Attribute.IMPORTED, True)
        for index, (instance_id, scores) in enumerate(results.scores.groupby("instance_id")):
            problem = _add_instance(writer, results, str(instance_id), index)
            writer.add_imported_label(problem, _to_pooled_scores(scores, results.settings))
        writer.commit()


def _to_pooled_scores(scores: pd.DataFrame, settings: CampaignSettings) -> dict[int, PooledScore]:
    indices, pooled = {name: i for i, name in enumerate(settings.portfolio.algorithms)}, {}
    for row in scores.to_dict("records"):
        if pd.isna(row["failure"]):
            values = {name: row[name] for name in SCORE_NAMES if pd.notna(row.get(name))}
            score = PooledScore(RunStatus.OK, 1, row["cpu_seconds"], scores=values)
        else:
            score = PooledScore(RunStatus(row["failure"]), 0, row["cpu_seconds"])
        pooled[indices[row["algorithm"]]] = score
    return pooled


def _add_instance(
    writer: CampaignWriter, results: ImportedResults, instance_id: str, index: int
) -> int:
    """Add an instance as a described problem, and return the problem's id."""
    instance = results.instances.get(instance_id) or ImportedInstance(instance_id, instance_id)
    fallback_hash = hashlib.sha256(f"{results.name}/{instance.dataset}".encode()).hexdigest()
    content_hash = instance.hash or fallback_hash
    dataset = writer.find_dataset_by_hash(content_hash) or writer.find_dataset_by_name(
        instance.dataset
    )
    if dataset:
        dataset_id = dataset.id
    else:
        family_keys = [f"group:{instance.family or content_hash}"]
        dataset_id = writer.add_dataset(content_hash, instance.dataset, family_keys, None)
    new_problem = NewProblem(
        target_index=index,  # the column is unknown, and this keeps the key unique
        target_name=instance.target,
        is_datasetoid=instance.is_datasetoid,
        row_count=instance.rows,
        attribute_count=0,
        fold_count=1,
        class_counts=msgspec.json.decode(instance.classes),
    )
    problem = writer.add_problem(dataset_id, new_problem)
    features: Any = {}
    if instance_id in results.features.index:
        features = results.features.loc[instance_id].dropna().to_dict()
    cpu_seconds = float(results.feature_costs.get(instance_id, 0))
    writer.add_description(problem, DescribeResult(content_hash, index, features, {}, cpu_seconds))
    return problem
