"""Find a campaign's problems and algorithms by the names that a user gives."""

from collections.abc import Collection
from difflib import get_close_matches

from ...common.validation import validate_choice
from .reader import CampaignReader
from .records import ProblemRecord

_MAX_LISTED_NAMES = 30


def find_problem(reader: CampaignReader, dataset: str, target: str | None) -> ProblemRecord:
    """Return a dataset's problem, by default with its own target. Raises InputError if unknown."""
    problems = reader.get_problems()
    _validate_name("dataset", dataset, dict.fromkeys(record.dataset_name for record in problems))
    candidates = [record for record in problems if record.dataset_name == dataset]
    if target is None:
        return min(candidates, key=lambda record: record.is_datasetoid)
    target_names = [record.target_name for record in candidates]
    _validate_name("target", target, target_names)
    return candidates[target_names.index(target)]


def find_algorithm(reader: CampaignReader, name: str) -> int:
    """Return an algorithm's index in the portfolio. Raises InputError if it is unknown."""
    names = list(reader.settings.portfolio.algorithms)
    _validate_name("algorithm", name, names)
    return names.index(name)


def _validate_name(parameter: str, name: str, known_names: Collection[str]) -> None:
    """Raise `InputError` if `name` is unknown. Of many known names, list the most similar ones."""
    if name in known_names:
        return
    listed_names = list(known_names)
    if (omitted_count := len(listed_names) - _MAX_LISTED_NAMES) > 0:
        listed_names = get_close_matches(str(name), listed_names, _MAX_LISTED_NAMES, cutoff=0)
        listed_names.append(f"and {omitted_count:,} more")
    validate_choice(parameter, name, listed_names)
