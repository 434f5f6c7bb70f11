"""Remove algorithms or datasets, with all of their results, from a campaign."""

import uuid
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ...common.errors import InputError
from ...common.validation import validate_choice
from ...worker.plugins.validation import get_required_packages
from ..metadata.aggregation import pool_problem_results
from ..storage.connection import open_reader, open_writer
from ..storage.deletion import delete_algorithms, delete_datasets, measure_runs
from ..storage.paths import get_dataset_path
from ..storage.predictions import delete_unused_predictions
from ..storage.reader import CampaignReader
from ..storage.schema import Attribute
from ..storage.writer import CampaignWriter


class Removal(Struct):
    """What `remove` deleted, or would delete.

    Attributes
    ----------
    algorithms, datasets : list of str
        Their names.
    problems : int
        The number of problems that the datasets pose, datasetoids included.
    runs : int
        The number of stored runs.
    cpu_seconds : float
        The CPU time of those runs.
    deleted : bool
        False after a dry run.
    """

    algorithms: list[str]
    datasets: list[str]
    problems: int
    runs: int
    cpu_seconds: float
    deleted: bool = False


def remove_from_campaign(
    directory: Path, algorithms: Sequence[str], datasets: Sequence[str], *, dry_run: bool
) -> Removal:
    """Delete the named algorithms and datasets in one transaction, or only report what would go.

    Raises InputError for an unknown name, or if no algorithm would remain.
    """
    with open_reader(directory, snapshot=False) as reader:
        settings, removal = reader.settings, _plan_removal(reader, algorithms, datasets)
    if dry_run:
        return removal
    with open_writer(directory, settings) as writer:
        removal = _plan_removal(writer, algorithms, datasets)  # it may have changed meanwhile
        content_hashes = _remove_datasets(writer, removal.datasets)
        _remove_algorithms(writer, removal.algorithms)
        # A new id, so that the results of jobs that are still on a cluster are never recovered.
        writer.save_settings(replace(writer.settings, id=uuid.uuid4().hex))
        for name in (Attribute.CONVERGENCE, Attribute.HOLDOUT_SCORE):
            writer.set_attribute(name, None)
        writer.commit()
        for content_hash in content_hashes:
            get_dataset_path(directory, content_hash).unlink(missing_ok=True)
        delete_unused_predictions(writer, rewrite_files=bool(removal.algorithms))
    return replace(removal, deleted=True)


def _plan_removal(
    reader: CampaignReader, algorithms: Sequence[str], datasets: Sequence[str]
) -> Removal:
    known_algorithms = list(reader.settings.portfolio.algorithms)
    algorithm_names = _expand_grid_names(algorithms, known_algorithms)
    if len(algorithm_names) == len(known_algorithms):
        raise InputError(f"removing {', '.join(algorithm_names)} would leave no algorithm")
    for name in datasets:
        if reader.find_dataset_by_name(name) is None:
            known_names = [dataset.name for dataset in reader.get_datasets()]
            closest = ", ".join(map(repr, get_close_matches(name, known_names, n=5, cutoff=0)))
            raise InputError(f"the campaign has no dataset {name!r}; the closest are {closest}")
    problems = [problem.id for problem in reader.get_problems() if problem.dataset_name in datasets]
    totals = measure_runs(reader, list(map(known_algorithms.index, algorithm_names)), problems)
    return Removal(algorithm_names, list(dict.fromkeys(datasets)), len(problems), *totals)


def _expand_grid_names(names: Sequence[str], known_names: list[str]) -> list[str]:
    """Return the algorithms that `names` denote. A grid's name, `svm`, denotes each `svm[...]`."""
    selected = set()
    for name in names:
        grid_members = [known for known in known_names if known.startswith(f"{name}[")]
        if name in known_names or not grid_members:
            validate_choice("algorithm", name, known_names)
            selected.add(name)
        else:
            selected.update(grid_members)
    return [name for name in known_names if name in selected]


def _remove_datasets(writer: CampaignWriter, names: Collection[str]) -> list[str]:
    """Delete the datasets' rows from the database, and return their content hashes."""
    datasets = [dataset for dataset in writer.get_datasets() if dataset.name in names]
    new_ids = delete_datasets(writer, {dataset.id for dataset in datasets})
    holdout = writer.get_attribute(Attribute.HOLDOUT, list[int]) or []
    writer.set_attribute(Attribute.HOLDOUT, [new_ids[old] for old in holdout if old in new_ids])
    return [dataset.content_hash for dataset in datasets]


def _remove_algorithms(writer: CampaignWriter, names: Collection[str]) -> None:
    if not names:
        return
    settings, algorithms = writer.settings, writer.settings.portfolio.algorithms
    delete_algorithms(writer, {index for index, name in enumerate(algorithms) if name in names})
    remaining = {name: algorithm for name, algorithm in algorithms.items() if name not in names}
    portfolio = replace(settings.portfolio, algorithms=remaining)
    unused_packages = get_required_packages(settings.portfolio) - get_required_packages(
        portfolio, settings.protocol
    )
    versions = {
        name: text for name, text in settings.versions.items() if name not in unused_packages
    }
    writer.save_settings(replace(settings, portfolio=portfolio, versions=versions))
    suspended = writer.get_suspended_algorithms()
    writer.set_attribute(
        Attribute.SUSPENDED_ALGORITHMS, {n: text for n, text in suspended.items() if n in remaining}
    )
    # A removed algorithm may be the leader that others were dropped for, and estimated from.
    pending_problems = {choice.problem for choice in writer.get_choices() if not choice.is_done}
    for problem in set(writer.get_raced_problems()) - pending_problems:
        results = writer.get_fold_results(problem)
        writer.save_label(problem, pool_problem_results(results, settings.task))
    writer.reopen_dropped_labels()
