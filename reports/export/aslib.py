"""Write a campaign's whole labels as an ASlib scenario."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import yaml

from ...common.config.campaign_settings import CampaignSettings
from ...common.errors import InputError
from ...common.export_signatures import is_exported_file
from ...common.files import write_atomically
from ...common.formats.arff_writer import format_arff
from ...common.messaging.status import RunStatus
from ...common.metrics import LOSS_METRICS
from ...common.types import IntArray
from ...scheduler.campaign.aslib_import import (
    DECISION_RULE_KEY,
    ERROR_PREFIX,
    PROBLEMS_FILE,
    RUNTIME_MEASURE,
)
from ...scheduler.storage.loading import load_whole_label_scores
from ...scheduler.storage.output_guard import OutputType, validate_output_files
from ...scheduler.storage.reader import CampaignReader
from . import tables
from .aslib_readme import format_readme

logger = logging.getLogger(__name__)

CV_FOLD_COUNT = 10
_MIN_CUTOFF_SECONDS = 600
_MAX_LOG_LOSS = float(-np.log(np.finfo(float).eps))  # probabilities are clipped at that epsilon
# The columns that identify a problem in ASlib, and in Metaloom's tables.
_INSTANCE_KEY = ["instance_id", "repetition"]
_PROBLEM_KEY = ["dataset", "target"]
# The columns of `PROBLEMS_FILE`, which preserves for an import what ASlib cannot represent.
_PROBLEM_COLUMNS = [
    *("instance_id", "dataset", "target", "is_datasetoid"),
    *("hash", "family", "rows", "classes"),
]
_RUN_STATUSES = ("ok", "timeout", "memout", "not_applicable", "crash", "other")
_FEATURE_STATUSES = ("ok", "timeout", "memout", "presolved", "crash", "other")
_FILE_NAMES = (
    *("description.txt", "algorithm_runs.arff", "feature_values.arff", "feature_runstatus.arff"),
    *("feature_costs.arff", "cv.arff", "readme.txt", PROBLEMS_FILE),
)
_SCENARIO_OUTPUT = OutputType(is_exported_file, "is not part of a scenario that Metaloom exported")


class _Measure(NamedTuple):
    name: str
    values: pd.Series
    is_maximized: bool


def write_scenario(reader: CampaignReader, output_directory: Path) -> list[Path]:
    """Write the scenario's files to `output_directory`, and return their paths.

    Raises `InputError` if a file may not be replaced, if no problem has a whole label, or if a
    score is an estimate for an algorithm that racing eliminated.
    """
    paths = [output_directory / name for name in _FILE_NAMES]
    validate_output_files(paths, _SCENARIO_OUTPUT)
    contents = _format_scenario_files(reader)
    for path in paths:
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(contents[path.name], "utf-8")
    return paths


def _format_scenario_files(reader: CampaignReader) -> dict[str, str]:
    """Return the content of each file of the scenario, by file name."""
    settings = reader.settings
    problems = _load_problems(reader)
    scores = _load_scores(reader, problems)
    features = _load_features(reader, problems)
    feature_names = list(features.columns[len(_INSTANCE_KEY) :])
    measures = _select_measures(scores, settings)
    logger.debug("ASlib scenario: %d instances, %d measures", len(problems), len(measures))
    description = _format_description(
        settings, measures, feature_names, max_cpu_seconds=scores["cpu_seconds"].max()
    )
    instances = problems[_INSTANCE_KEY]
    feature_statuses = np.where(features[feature_names].notna().any(axis=1), "ok", "other")
    cv_folds = _assign_cv_folds(problems["family"], settings.protocol.seed)
    return {
        "description.txt": description,
        "readme.txt": format_readme(reader, problems, scores, measures[0].name),
        "algorithm_runs.arff": format_arff(
            _build_runs_table(scores, measures), {"runstatus": _RUN_STATUSES}
        ),
        "feature_values.arff": format_arff(features),
        "feature_runstatus.arff": format_arff(
            instances.assign(all=feature_statuses), {"all": _FEATURE_STATUSES}
        ),
        "feature_costs.arff": format_arff(instances.assign(all=problems["describe_seconds"])),
        "cv.arff": format_arff(instances.assign(fold=cv_folds)),
        PROBLEMS_FILE: problems[_PROBLEM_COLUMNS].to_json(orient="records", indent=1),
    }


def _load_problems(reader: CampaignReader) -> pd.DataFrame:
    """Load the problems that have a whole label, with their family and ASlib instance key."""
    whole_problems, _ = load_whole_label_scores(reader, reader.settings.metric)
    problems = tables.build_problems_table(reader).iloc[whole_problems]
    if problems.empty:
        raise InputError(
            "an ASlib scenario needs problems that are labelled whole, and the campaign has none; "
            "run collect --whole-labels"
        )
    problems = problems.merge(tables.build_datasets_table(reader)[["dataset", "hash", "family"]])
    problems.insert(0, "instance_id", _create_instance_ids(problems))
    problems.insert(1, "repetition", 1)
    return problems


def _create_instance_ids(problems: pd.DataFrame) -> pd.Series:
    """Name a dataset "dataset" and a datasetoid "dataset:target". A duplicate gets "#index"."""
    names = problems["dataset"].where(
        ~problems["is_datasetoid"], problems["dataset"] + ":" + problems["target"]
    )
    return names.where(~names.duplicated(), names + "#" + problems.index.astype(str))


def _load_scores(reader: CampaignReader, problems: pd.DataFrame) -> pd.DataFrame:
    """Load a row per problem and algorithm, with ASlib's statuses.

    Raises `InputError` for estimated scores.
    """
    scores = problems[_INSTANCE_KEY + _PROBLEM_KEY].merge(tables.build_scores_table(reader))
    if estimated_count := (scores["status"] == RunStatus.DROPPED).sum():
        raise InputError(
            "an ASlib scenario cannot hold estimated scores, and the campaign has "
            f"{estimated_count:,} with status dropped; run collect --whole-labels"
        )
    settings = reader.settings
    algorithms = pd.Series(list(settings.portfolio.algorithms), name="algorithm")
    # An algorithm that was suspended or added later has no score, but ASlib needs every pair.
    scores = problems[_INSTANCE_KEY].merge(algorithms, how="cross").merge(scores, how="left")
    scores = scores.astype(dict.fromkeys(settings.score_names, float))
    statuses = scores["status"].where(scores["status"].isin(_RUN_STATUSES), "other")
    is_undefined = (statuses == RunStatus.OK) & ~np.isfinite(scores[settings.metric])
    return scores.assign(
        status=statuses.mask(is_undefined, "not_applicable"),
        cpu_seconds=scores["cpu_seconds"].fillna(0),
    )


def _load_features(reader: CampaignReader, problems: pd.DataFrame) -> pd.DataFrame:
    """Load the instance key and the meta-features of each of `problems`."""
    keys = problems[_INSTANCE_KEY + _PROBLEM_KEY]
    features = keys.merge(tables.build_meta_features_table(reader), how="left")
    return features.drop(columns=[*_PROBLEM_KEY, "is_datasetoid"])


def _select_measures(scores: pd.DataFrame, settings: CampaignSettings) -> list[_Measure]:
    """Return the campaign's metric, then the other scores that every successful run has."""
    is_ok = scores["status"] == RunStatus.OK
    other_names = [
        name
        for name in settings.score_names
        if name != settings.metric and is_ok.any() and np.isfinite(scores[name][is_ok]).all()
    ]
    measures = []
    for name in (settings.metric, *other_names):
        values = scores[name].where(is_ok)
        if name in LOSS_METRICS:
            measures.append(_Measure(name, values.fillna(_MAX_LOG_LOSS), is_maximized=False))
            continue
        # ASlib permits no missing value here. R² and custom metrics may be below 0.
        worst_values = values.groupby(scores["instance_id"]).transform("min").clip(upper=0)
        values = values.fillna(worst_values).fillna(0)
        # Some consumers replace a failed run's value with a very large one, which would be best if
        # the measure were maximized. A scenario with failures therefore holds 1 - score.
        if is_ok.all():
            measures.append(_Measure(name, values, is_maximized=True))
        else:
            measures.append(_Measure(ERROR_PREFIX + name, 1 - values, is_maximized=False))
    return measures


def _build_runs_table(scores: pd.DataFrame, measures: list[_Measure]) -> pd.DataFrame:
    return scores[[*_INSTANCE_KEY, "algorithm"]].assign(
        **{measure.name: measure.values for measure in measures},
        **{RUNTIME_MEASURE: scores["cpu_seconds"]},
        runstatus=scores["status"],
    )


def _assign_cv_folds(families: pd.Series, seed: int) -> IntArray:
    """Assign each problem a fold number, starting at 1. The problems of a family share a fold."""
    family_indices, _ = pd.factorize(families)
    permutation = np.random.default_rng(seed).permutation(family_indices.max() + 1)
    return np.asarray(permutation[family_indices] % CV_FOLD_COUNT + 1)


def _format_description(
    settings: CampaignSettings,
    measures: list[_Measure],
    feature_names: list[str],
    *,
    max_cpu_seconds: float,
) -> str:
    """Return the YAML of description.txt."""
    portfolio = settings.portfolio
    description = {
        "scenario_id": f"METALOOM-{portfolio.name}",
        "performance_measures": [*(measure.name for measure in measures), RUNTIME_MEASURE],
        "performance_type": ["solution_quality"] * len(measures) + ["runtime"],
        "maximize": [*(measure.is_maximized for measure in measures), False],
        "algorithm_cutoff_time": max(_MIN_CUTOFF_SECONDS, int(max_cpu_seconds) + 1),
        "algorithm_cutoff_memory": "?",
        "features_cutoff_time": "?",
        "features_cutoff_memory": "?",
        "features_deterministic": feature_names,
        "features_stochastic": "",
        "number_of_feature_steps": 1,
        "default_steps": ["all"],
        # A copy, because PyYAML would write a second reference to the list as an alias.
        "feature_steps": {"all": {"provides": feature_names.copy()}},
        "metainfo_algorithms": {
            name: {
                "configuration": f"{algorithm.estimator} {algorithm.parameters}",
                "deterministic": True,
            }
            for name, algorithm in portfolio.algorithms.items()
        },
        DECISION_RULE_KEY: settings.decision_rule,
    }
    return yaml.safe_dump(description, sort_keys=False, allow_unicode=True)
