"""Pool the meta-data of several campaigns."""

import os
from collections.abc import Sequence

from ..common.errors import InputError
from ..reports.status import Status, read_status
from ..scheduler.campaign.merge import merge_campaigns
from ..scheduler.storage.paths import CampaignPath, get_writable_directory


def merge(
    others: CampaignPath | Sequence[CampaignPath], *, campaign: CampaignPath = "campaign"
) -> Status:
    """Add other campaigns' datasets and results to a campaign: all of them, or none.

    Where two campaigns have the same run, the first is kept. A label that lacks another campaign's
    algorithms becomes pending, and the next `collect` completes it.

    Parameters
    ----------
    others : path or list of paths
        The campaign directories to read, or "builtin". They are not changed.
    campaign : path, default "campaign"
        The directory to merge into. It is created if it does not exist.

    Returns
    -------
    Status
        The summary of the merged campaign.

    Raises
    ------
    InputError
        If `others` is empty or names an imported campaign, or if the campaigns differ in task,
        protocol, the series of a package, or an algorithm's definition.
    MetaloomError
        If a scheduler is running on `campaign`, or a database cannot be used.
    """
    directory = get_writable_directory(campaign)
    sources = [others] if isinstance(others, str | os.PathLike) else others
    if not sources:
        raise InputError("others must name at least one campaign; got none")
    with merge_campaigns(directory, sources) as reader:
        return read_status(reader)
