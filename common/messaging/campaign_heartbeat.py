"""The expiring record through which a running campaign shows itself to `status --broker`."""

from msgspec import Struct

CAMPAIGN_HEARTBEAT_TTL_SECONDS = 30


class CampaignHeartbeat(Struct, kw_only=True):
    """A running campaign's progress. Later versions may only add fields that have defaults."""

    name: str  # HOST:DIRECTORY
    timestamp: float
    labeled_count: int
    pending_count: int
    label_goal: int
    run_count: int
    failed_run_count: int
    runs_per_second: float  # over the last minute
    cpu_seconds: float
    cpu_budget: float | None
    seconds_left: float | None
    is_paused: bool
    blocked_reason: str | None
    worker_errors: dict[str, str]  # the reason for each exclusion, by worker name
    suspended_algorithms: dict[str, str]  # the reason, by algorithm name
