"""Control a running campaign, and remove what was added to a campaign by mistake."""

from collections.abc import Sequence

from ..common.config.settings import Budget
from ..common.errors import InputError
from ..common.units import parse_duration
from ..common.validation import parse_settings
from ..reports.status import Status, read_status
from ..scheduler.campaign.control import change_control_state
from ..scheduler.campaign.removal import Removal, remove_from_campaign
from ..scheduler.storage.connection import open_reader
from ..scheduler.storage.paths import CampaignPath, get_writable_directory


def pause(campaign: CampaignPath = "campaign") -> Status:
    """Make a running campaign send no more jobs. Those that it has sent finish and are stored.

    Parameters
    ----------
    campaign : path, default "campaign"
        The directory of a campaign whose scheduler is running.

    Returns
    -------
    Status
        The campaign's summary, once the scheduler has paused.

    Raises
    ------
    InputError
        If `campaign` is not a campaign, or no scheduler is running on it.
    MetaloomError
        If the scheduler does not respond within two minutes.
    """
    return _change_campaign(campaign, is_paused=True)


def resume(campaign: CampaignPath = "campaign") -> Status:
    """Continue a paused campaign. To continue one whose scheduler has exited, use `collect`.

    Parameters
    ----------
    campaign : path, default "campaign"
        The directory of a campaign whose scheduler is running.

    Returns
    -------
    Status
        The campaign's summary, once the scheduler has resumed.

    Raises
    ------
    InputError
        If `campaign` is not a campaign, or no scheduler is running on it.
    MetaloomError
        If the scheduler does not respond within two minutes.
    """
    return _change_campaign(campaign, is_paused=False)


def set_budget(
    *,
    cpu_budget: str | float | None = None,
    max_labels: int | None = None,
    unlimited: bool = False,
    campaign: CampaignPath = "campaign",
) -> Status:
    """Change the budget of a running campaign, until its scheduler exits.

    Parameters
    ----------
    cpu_budget : str or float, optional
        The campaign's total CPU time, as seconds or a duration such as "2h". If that much is spent
        already, the scheduler stops. By default it is unchanged.
    max_labels : int, optional
        The campaign's total number of labeled problems. By default it is unchanged.
    unlimited : bool, default False
        Remove the limits that are not given.
    campaign : path, default "campaign"
        The directory of a campaign whose scheduler is running.

    Returns
    -------
    Status
        The campaign's summary, once the scheduler has the new budget.

    Raises
    ------
    InputError
        If no change is requested, a limit is invalid, or no scheduler is running on `campaign`.
    MetaloomError
        If the scheduler does not respond within two minutes.
    """
    cpu_seconds = None if cpu_budget is None else parse_duration(cpu_budget)
    budget = parse_settings(Budget, max_labels=max_labels, cpu_seconds=cpu_seconds)
    limits = {"max_labels": budget.max_labels, "cpu_seconds": budget.cpu_seconds}
    changes = {name: limit for name, limit in limits.items() if unlimited or limit is not None}
    if not changes:
        raise InputError("no budget is given; pass --cpu-budget, --max-labels or --unlimited")
    return _change_campaign(campaign, **changes)


def remove(
    *,
    algorithms: str | Sequence[str] = (),
    datasets: str | Sequence[str] = (),
    dry_run: bool = False,
    campaign: CampaignPath = "campaign",
) -> Removal:
    """Delete algorithms or datasets, with all of their results, from a campaign.

    Parameters
    ----------
    algorithms : str or list of str, default ()
        The algorithms' names. The name of a grid, "svm", denotes all of "svm[...]".
    datasets : str or list of str, default ()
        The datasets' names. Their datasetoids and the campaign's copy of their rows go too.
    dry_run : bool, default False
        Only return what would be deleted.
    campaign : path, default "campaign"
        The campaign directory.

    Returns
    -------
    Removal
        What was deleted, or would be.

    Raises
    ------
    InputError
        If nothing is named, a name is unknown, or no algorithm would remain.
    MetaloomError
        If a scheduler is running on the campaign.
    """
    if not algorithms and not datasets:
        raise InputError("nothing to remove; pass --algorithm or --dataset")
    return remove_from_campaign(
        get_writable_directory(campaign),
        [algorithms] if isinstance(algorithms, str) else algorithms,
        [datasets] if isinstance(datasets, str) else datasets,
        dry_run=dry_run,
    )


def _change_campaign(campaign: CampaignPath, **changes: object) -> Status:
    directory = get_writable_directory(campaign)
    change_control_state(directory, **changes)
    with open_reader(directory, snapshot=False) as reader:
        return read_status(reader)
