"""The output of `metaloom collect`, which `import` and `merge` share."""

from msgspec.structs import replace

from .status import show_status
lazy from ...api import Status


def show_campaign_summary(status: Status) -> None:
    """Print the campaign's status, listing only the workers that reported an error."""
    show_status(replace(status, workers=[worker for worker in status.workers if worker.error]))
