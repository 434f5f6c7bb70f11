"""The files in a campaign directory."""

import os
from pathlib import Path

from ...common.errors import InputError

DATABASE_NAME = "campaign.db"
LOCK_NAME = "scheduler.lock"
CONTROL_NAME = "control.json"
DATASET_DIRECTORY_NAME = "datasets"
PREDICTION_DIRECTORY_NAME = "predictions"
BUILTIN_CAMPAIGN = "builtin"
BUILTIN_DIRECTORY = Path(__file__).parents[1] / "builtin"
BUILTIN_CAMPAIGNS_BY_TASK = {"classification": BUILTIN_CAMPAIGN, "regression": "builtin-regression"}

# A campaign directory, or the name of a builtin campaign.
CampaignPath = str | os.PathLike[str]


def find_builtin_directory(campaign: CampaignPath) -> Path | None:
    """Return the directory of the archive that `campaign` names, or None if it is not builtin."""
    tasks = (task for task, name in BUILTIN_CAMPAIGNS_BY_TASK.items() if name == campaign)
    return next((BUILTIN_DIRECTORY / task for task in tasks), None)


def get_writable_directory(campaign: CampaignPath) -> Path:
    """Return the campaign's directory. Raises InputError for a builtin campaign."""
    if find_builtin_directory(campaign):
        raise InputError("the builtin campaign is read-only; pass a directory to --campaign")
    return Path(campaign)


def has_campaign(directory: Path) -> bool:
    return (directory / DATABASE_NAME).is_file()


def get_dataset_path(directory: Path, content_hash: str) -> Path:
    return directory / DATASET_DIRECTORY_NAME / f"{content_hash}.parquet"


def get_prediction_path(directory: Path, content_hash: str, target_index: int) -> Path:
    return directory / PREDICTION_DIRECTORY_NAME / f"{content_hash}-{target_index}.parquet"


def list_dataset_hashes(directory: Path) -> set[str]:
    """Return the content hashes of the datasets whose rows are stored in `directory`."""
    return {path.stem for path in (directory / DATASET_DIRECTORY_NAME).glob("*.parquet")}
