"""A cluster's live state, read from the heartbeats in Redis: campaigns, workers and queues."""

import logging
from collections.abc import Callable
from contextlib import closing
from typing import Any

import msgspec
import redis
from msgspec import Struct
from msgspec.structs import asdict

from ..common.errors import MetaloomError
from ..common.messaging.broker import Broker
from ..common.messaging.campaign_heartbeat import CampaignHeartbeat
from ..common.messaging.heartbeat import Heartbeat, RunningJob
from ..common.messaging.redis_keys import RedisKeys, get_shared_queue_name, get_worker_queue_name

logger = logging.getLogger(__name__)


class LiveCampaign(CampaignHeartbeat, kw_only=True):
    """A running campaign's last heartbeat, and its ID."""

    id: str


class LiveWorker(Struct, kw_only=True):
    """An online worker. A memory size is None if the worker's version does not report it."""

    name: str
    tags: tuple[str, ...]
    versions: dict[str, str]
    queue_name: str  # the shared queue, which identifies the versions
    slot_count: int
    busy_slot_count: int
    queued_job_count: int  # in its dedicated queue
    memory_bytes: int | None
    memory_used_bytes: int | None
    run_count: int  # since the worker started
    failed_run_count: int
    failure_rate: float | None  # None before its first run
    is_draining: bool
    exclusions: dict[str, str]  # the reason, by campaign name
    running_jobs: list[RunningJob]


class ClusterStatus(Struct, kw_only=True):
    """A cluster's live state, as `metaloom status --broker URL --json` prints it.

    Attributes
    ----------
    broker : str
        The URL of the Redis server, without credentials.
    slot_count, busy_slot_count : int
        The numbers of slots of all online workers, and of those that are running a job.
    queued_job_count : int
        The number of jobs in the shared queues and in the online workers' dedicated queues.
    queue_lengths : dict of str to int
        The number of jobs in each shared queue. Each combination of versions has its own.
    campaigns : list of LiveCampaign
        The running campaigns, by name: progress, throughput, budget and time left.
    workers : list of LiveWorker
        The online workers, by name: slots, memory, running jobs, failure rate and exclusions.
    unreadable_heartbeats : dict of str to str
        The decoding error of each heartbeat that is left out, by Redis key.
    """

    broker: str
    slot_count: int
    busy_slot_count: int
    queued_job_count: int
    queue_lengths: dict[str, int]
    campaigns: list[LiveCampaign]
    workers: list[LiveWorker]
    unreadable_heartbeats: dict[str, str]


def read_cluster_status(broker: Broker) -> ClusterStatus:
    """Read the state of `broker`'s namespace, in a fixed number of round trips and with no write.

    Raises `MetaloomError` if Redis is unavailable.
    """
    keys = broker.keys
    errors: dict[str, str] = {}
    try:
        with closing(broker.connect()) as client:
            campaign_heartbeats = _read_heartbeats(
                client, keys.campaigns, keys.get_campaign_heartbeat_key, CampaignHeartbeat, errors
            )
            heartbeats = _read_heartbeats(
                client, keys.workers, keys.get_heartbeat_key, Heartbeat, errors
            ).values()
            shared_queues = {get_shared_queue_name(), *(item.queue_name for item in heartbeats)}
            worker_queues = {get_worker_queue_name(item.worker.name) for item in heartbeats}
            queue_lengths = _read_queue_lengths(client, keys, [*shared_queues, *worker_queues])
    except redis.RedisError as error:
        raise MetaloomError(broker.format_error(error)) from None
    campaigns = [
        LiveCampaign(id=campaign_id, **asdict(heartbeat))
        for campaign_id, heartbeat in campaign_heartbeats.items()
    ]
    campaigns.sort(key=lambda campaign: (campaign.name, campaign.timestamp))
    workers = [_build_worker(heartbeat, campaigns, queue_lengths) for heartbeat in heartbeats]
    return ClusterStatus(
        broker=str(broker),
        slot_count=sum(worker.slot_count for worker in workers),
        busy_slot_count=sum(worker.busy_slot_count for worker in workers),
        queued_job_count=sum(queue_lengths.values()),
        queue_lengths={name: queue_lengths[name] for name in sorted(shared_queues)},
        campaigns=campaigns,
        workers=workers,
        unreadable_heartbeats=errors,
    )


def _read_heartbeats[Message](
    client: Any,
    set_key: str,
    get_key: Callable[[str], str],
    message_type: type[Message],
    errors: dict[str, str],
) -> dict[str, Message]:
    """Return the unexpired heartbeat of each member of `set_key`, sorted by member.

    Decoding errors are added to `errors`, by Redis key.
    """
    members = sorted(member.decode(errors="replace") for member in client.smembers(set_key))
    payloads = client.mget([get_key(member) for member in members]) if members else []
    heartbeats = {}
    for member, payload in zip(members, payloads, strict=True):
        if payload is None:
            logger.debug("the heartbeat of %s has expired", member)
            continue
        try:
            heartbeats[member] = msgspec.json.decode(payload, type=message_type)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            errors[get_key(member)] = str(error)
    return heartbeats


def _read_queue_lengths(client: Any, keys: RedisKeys, queue_names: list[str]) -> dict[str, int]:
    pipeline = client.pipeline(transaction=False)
    for queue_name in queue_names:
        pipeline.llen(keys.get_queue_key(queue_name))
    return dict(zip(queue_names, pipeline.execute(), strict=True))


def _build_worker(
    heartbeat: Heartbeat, campaigns: list[LiveCampaign], queue_lengths: dict[str, int]
) -> LiveWorker:
    worker, run_count = heartbeat.worker, heartbeat.run_count
    return LiveWorker(
        name=worker.name,
        tags=worker.tags,
        versions=worker.versions,
        queue_name=heartbeat.queue_name,
        slot_count=worker.slot_count,
        busy_slot_count=len(heartbeat.job_ids),
        queued_job_count=queue_lengths[get_worker_queue_name(worker.name)],
        memory_bytes=worker.memory_bytes or None,
        memory_used_bytes=heartbeat.memory_used_bytes or None,
        run_count=run_count,
        failed_run_count=heartbeat.failed_run_count,
        failure_rate=heartbeat.failed_run_count / run_count if run_count else None,
        is_draining=heartbeat.is_draining,
        exclusions={
            campaign.name: campaign.worker_errors[worker.name]
            for campaign in campaigns
            if worker.name in campaign.worker_errors
        },
        running_jobs=heartbeat.running_jobs,
    )
