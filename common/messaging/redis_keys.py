"""The names of Metaloom's keys and queues in Redis."""

from ..versions import WIRE_VERSION, get_library_versions, get_sklearn_series

# The field of a result stream's entry that holds the JSON of a ResultMessage.
RESULT_FIELD = b"message"
# The field of a dataset's hash that holds its number of chunks. It is written last.
CHUNK_COUNT_FIELD = "count"


def get_shared_queue_name() -> str:
    """Return the name of the queue that all compatible workers consume.

    It contains the wire version and the scikit-learn series, so a worker that would give different
    results never receives the job.
    """
    return f"metaloom-{WIRE_VERSION}-sklearn-{get_sklearn_series(get_library_versions())}"


def get_worker_queue_name(worker_name: str) -> str:
    """Return the name of a worker's dedicated queue, for jobs that another must not receive."""
    return f"only-{worker_name}"


class RedisKeys:
    """The keys of one namespace. Every key, including Celery's, starts with `prefix`.

    All versions of Metaloom share the worker set and the heartbeat keys, so these must not change.
    """

    def __init__(self, namespace: str) -> None:
        self.prefix = f"{namespace}:"
        self.workers = f"{self.prefix}workers"  # a set of worker names
        self.campaigns = f"{self.prefix}campaigns"  # a set of the IDs of running campaigns

    def get_campaign_heartbeat_key(self, campaign_id: str) -> str:
        """Return the key that holds the JSON of a running campaign's `CampaignHeartbeat`."""
        return f"{self.prefix}campaign-heartbeat:{campaign_id}"

    def get_heartbeat_key(self, worker_name: str) -> str:
        """Return the key that holds the JSON of a worker's `Heartbeat`."""
        return f"{self.prefix}worker:{worker_name}"

    def get_drain_key(self, worker_name: str) -> str:
        """Return the expiring key whose existence tells a worker to drain."""
        return f"{self.prefix}drain:{worker_name}"

    def get_presence_channel(self, worker_name: str) -> str:
        """Return the Pub/Sub channel to which a worker subscribes while its process exists."""
        return f"{self.prefix}presence:{worker_name}"

    def get_queue_key(self, queue_name: str) -> str:
        """Return the key of the list in which Celery stores a queue."""
        return self.prefix + queue_name

    def get_campaign_keys(self, campaign_id: str) -> CampaignKeys:
        """Return a campaign's keys.

        They contain the wire version, so a scheduler recovers only messages that it can decode.
        """
        return CampaignKeys(f"{self.prefix}campaign:{campaign_id}:{WIRE_VERSION}")


class CampaignKeys:
    """The keys of one campaign."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.write_probe = f"{prefix}:probe"  # written to detect that Redis rejects writes
        self.jobs = f"{prefix}:jobs"  # a hash of the unfinished, uncancelled jobs, by ID
        self.results = f"{prefix}:results"  # a stream
        # The bytes of chunks that workers have offered since the scheduler last acknowledged.
        self.chunk_backlog = f"{prefix}:backlog"

    def get_dataset_key(self, content_hash: str) -> str:
        """Return the key of the hash that holds a dataset's numbered chunks and their count."""
        return f"{self._prefix}:dataset:{content_hash}"
