"""Write an ASlib scenario's readme.txt, which must explain its origin, failures and gaps."""

import textwrap

import pandas as pd

from ...scheduler.storage.reader import CampaignReader

_TEMPLATE = """\
An ASlib scenario exported by Metaloom

Instances: {instance_count:,} {task} problems from {dataset_count:,} datasets. An instance named
dataset:column is a datasetoid: the same table with that column as its target.
metaloom_problems.json has each instance's data hash, family, row count and classes.

Origin: {origin}

Algorithms: description.txt lists each estimator with its parameters. Versions: {versions}.

Measures: the first is {measure}, and the campaign ranks by {score_name}. A name that starts with
one_minus_ is 1 minus that score. One that has tuned in it scores classes that were chosen for the
metric, not those of the estimator's predict. runtime is the CPU seconds of all folds.

Runs: {statuses}. One failed fold fails the run. timeout and memout exceeded the campaign's limits,
crash ended its process, other raised an exception or was never started, and not_applicable cannot
give the first measure. ASlib permits no missing value among the runs, so these have the worst
score: 0, or the instance's lowest if that is negative; for log_loss, its largest possible value.

Features: Metaloom's meta-features, named as in pymfe where it has the same measure. A ? is
undefined for that problem, such as a correlation without two numeric attributes; the table
undefined_meta_features of a CSV export gives each reason. The feature step has the status other if
no feature could be computed. Its cost is in CPU seconds.

Folds: cv.arff keeps the instances of one family in one fold, since they share their data.
"""


def format_readme(
    reader: CampaignReader, problems: pd.DataFrame, scores: pd.DataFrame, first_measure: str
) -> str:
    """Return the text for a scenario of `problems`, whose runs are `scores`."""
    settings, protocol = reader.settings, reader.settings.protocol
    origin = (
        f"cross-validation with up to {protocol.folds} folds (repeats: {protocol.repeats}, seed: "
        f"{protocol.seed}). Each score pools all folds, so there is one repetition."
    )
    status_counts = scores["status"].value_counts().items()
    text = _TEMPLATE.format(
        instance_count=len(problems),
        task=settings.task,
        dataset_count=problems["dataset"].nunique(),
        origin="results that were imported from another tool." if reader.is_imported() else origin,
        versions=", ".join(map(" ".join, reader.get_library_versions())) or "unknown",
        measure=first_measure,
        score_name=settings.score_name,
        statuses=", ".join(f"{count:,} {status}" for status, count in status_counts),
    )
    return "\n\n".join(textwrap.fill(paragraph, 100) for paragraph in text.split("\n\n")) + "\n"
