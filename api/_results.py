"""Read, export and import the results of a campaign. Reading works while the campaign runs."""

import os
from pathlib import Path

import pandas as pd

from ..common.config.settings import DecisionRule
from ..common.files import write_atomically
from ..common.validation import validate_choice
from ..reports.export.tables import TABLES
from ..reports.export.writers import EXPORT_FORMATS, export_campaign
from ..reports.status import Status, read_status
from ..scheduler.campaign.aslib_import import read_scenario
from ..scheduler.campaign.csv_import import read_results_table
from ..scheduler.campaign.imported_results import store_imported_results
from ..scheduler.storage.connection import open_reader
from ..scheduler.storage.output_guard import validate_output_directory, validate_output_files
from ..scheduler.storage.paths import (
    CampaignPath,
    find_builtin_directory,
    get_writable_directory,
)
from ..scheduler.storage.ranking import open_ranked_reader
lazy from ..advisor.ensembles.portfolio import select_portfolio
lazy from ..advisor.ensembles.scoring import score_problem_ensemble
lazy from ..reports.html.render import REPORT_OUTPUT, render_report


def status(
    campaign: CampaignPath = "campaign",
    *,
    metric: str | None = None,
    decision_rule: DecisionRule | None = None,
) -> Status:
    """Summarize the state of a campaign, which may be running.

    Parameters
    ----------
    campaign : path-like, default "campaign"
        The campaign directory, or "builtin" for the meta-data that ships with Metaloom.
    metric : str, optional
        The metric to rank by; by default the campaign's. An import path that the campaign has not
        measured is computed from its stored predictions.
    decision_rule : {"tuned", "predict"}, optional
        Whether to score classes that are chosen for the metric, or those of the estimator's
        `predict`; by default as the campaign does.

    Returns
    -------
    Status
        Progress, CPU time, workers, failures with their causes, and each algorithm's wins and
        mean regret.

    Raises
    ------
    InputError
        If `campaign` is not a campaign that this version can read.
    MetaloomError
        If its database cannot be read.
    """
    with open_ranked_reader(campaign, metric, decision_rule, snapshot=False) as reader:
        return read_status(reader)


def table(name: str, campaign: CampaignPath = "campaign") -> pd.DataFrame:
    """Return one of the tables that `export` writes.

    Parameters
    ----------
    name : str
        One of "runs", "scores", "meta_features", "undefined_meta_features", "problems",
        "datasets", "failure_causes", "choices" and "folds".
    campaign : path-like, default "campaign"
        The campaign directory, or "builtin" for the meta-data that ships with Metaloom.

    Returns
    -------
    DataFrame
        The table. docs/campaigns.md describes each.

    Raises
    ------
    InputError
        If `name` is unknown, or `campaign` is not a campaign that this version can read.
    MetaloomError
        If its database cannot be read.
    """
    validate_choice("table name", name, TABLES)
    with open_reader(campaign) as reader:
        return TABLES[name](reader)


def export(
    out: str | os.PathLike[str],
    *,
    format: str = "csv",
    predictions: bool = True,
    campaign: CampaignPath = "campaign",
) -> list[Path]:
    """Write a campaign's meta-data to files.

    Parameters
    ----------
    out : path-like
        The output directory. It is created if necessary. The files of an earlier export in the
        same format are replaced, and no others.
    format : {"csv", "parquet", "aslib", "packed"}, default "csv"
        "csv" and "parquet" write one file per table, and `campaign.json`. "aslib" writes an ASlib
        scenario. "packed" writes the database as Parquet, the format of the builtin campaign.
    predictions : bool, default True
        Whether "csv" and "parquet" include the stored predictions, as a Parquet file per problem
        in `predictions/`. They reveal the target value of every row.
    campaign : path-like, default "campaign"
        The campaign directory, or "builtin" for the meta-data that ships with Metaloom.

    Returns
    -------
    list of Path
        The files written.

    Raises
    ------
    InputError
        If `format` is unknown, `campaign` is not a campaign that this version can read, or the
        export would overwrite another file or write among a campaign's datasets. With "aslib",
        also if no problem is labelled on every fold, or some scores are estimates.
    MetaloomError
        If the campaign's database cannot be read.
    OSError
        If a file cannot be written.
    """
    validate_choice("format", format, EXPORT_FORMATS)
    # "packed" may replace the builtin files, unless it reads them.
    if find_builtin_directory(campaign):
        validate_output_directory(Path(out))
    with open_reader(campaign) as reader:
        return export_campaign(reader, Path(out), format, include_predictions=predictions)


def report(
    out: str | os.PathLike[str] | None = None,
    *,
    campaign: CampaignPath = "campaign",
    metric: str | None = None,
    decision_rule: DecisionRule | None = None,
) -> Path:
    """Write one self-contained HTML page about a campaign.

    Parameters
    ----------
    out : path-like, optional
        The file to write, or an existing directory for `report.html`. By default the campaign
        directory, or the working directory for "builtin". Only an earlier report is replaced.
    campaign : path-like, default "campaign"
        The campaign directory, or "builtin" for the meta-data that ships with Metaloom.
    metric : str, optional
        The metric to rank by; by default the campaign's. An import path that the campaign has not
        measured is computed from its stored predictions.
    decision_rule : {"tuned", "predict"}, optional
        Whether to score classes that are chosen for the metric, or those of the estimator's
        `predict`; by default as the campaign does.

    Returns
    -------
    Path
        The file written.

    Raises
    ------
    InputError
        If `campaign` is not a campaign that this version can read, or the report would overwrite
        a campaign's file or any other file that is not a report.
    MetaloomError
        If its database cannot be read.
    OSError
        If the file cannot be written.
    """
    path = resolve_report_path(out, campaign)
    campaign_name = Path(campaign).resolve().name
    with open_ranked_reader(campaign, metric, decision_rule) as reader:
        html = render_report(reader, campaign_name, score_problem_ensemble, select_portfolio)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(html, "utf-8")
    return path


def resolve_report_path(out: str | os.PathLike[str] | None, campaign: CampaignPath) -> Path:
    """Return the file that `report` writes. Raise `InputError` if it may not be written."""
    path = Path(out or Path("." if find_builtin_directory(campaign) else campaign, "report.html"))
    if path.is_dir():
        path /= "report.html"
    validate_output_files([path], REPORT_OUTPUT)
    return path


def import_aslib(
    scenario: str | os.PathLike[str], *, campaign: CampaignPath = "campaign"
) -> Status:
    """Create a campaign from an ASlib scenario whose measure is a score from 0 to 1.

    The campaign can be replayed and reported on, but has no data or algorithms to run.

    Parameters
    ----------
    scenario : path-like
        The directory with the scenario's `description.txt`.
    campaign : path-like, default "campaign"
        The directory of the new campaign.

    Returns
    -------
    Status
        The state of the new campaign.

    Raises
    ------
    InputError
        If a file of the scenario is missing or invalid, its measure is not such a score, or
        `campaign` is "builtin" or contains a campaign already.
    """
    directory = get_writable_directory(campaign)
    store_imported_results(read_scenario(Path(scenario)), directory)
    return status(campaign)


def import_csv(file: str | os.PathLike[str], *, campaign: CampaignPath = "campaign") -> Status:
    """Create a campaign from a long table of results, with a row per dataset and algorithm.

    The campaign can be replayed and reported on, but has no data or algorithms to run.

    Parameters
    ----------
    file : path-like
        A table with the columns `dataset`, `algorithm` and `score` (at most 1, higher is better,
        and empty for a failure). `cpu_seconds`, `model_family`, `row_count` and `column_count` are
        optional. Any other number that is constant within a dataset is a meta-feature. Repeated
        rows, such as folds, have their scores averaged and their seconds summed.
    campaign : path-like, default "campaign"
        The directory of the new campaign.

    Returns
    -------
    Status
        The state of the new campaign, whose metric is named "accuracy".

    Raises
    ------
    InputError
        If the table is invalid, or `campaign` is "builtin" or contains a campaign already.
    """
    directory = get_writable_directory(campaign)
    store_imported_results(read_results_table(Path(file)), directory)
    return status(campaign)
