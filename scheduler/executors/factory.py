"""Choose between the local executor and the cluster executor."""

import hashlib
import socket
from pathlib import Path

from ...worker.plugins.validation import get_required_packages
from ...worker.process.resources import resolve_slot_count
from ..storage.paths import DATABASE_NAME, has_campaign
from .base import ExecutorFactory
from .local import LocalExecutor
lazy from ...common.messaging.broker import Broker
lazy from .cluster import ClusterExecutor


def create_executor_factory(process_count: int | None, broker_url: str | None) -> ExecutorFactory:
    """Return a factory of cluster executors, or of local ones if `broker_url` is None.

    `process_count` is the number of local processes; None selects the default. Both arguments are
    checked immediately, so that an invalid value or an unreachable broker raises `MetaloomError`
    before a campaign is created.
    """
    slot_count = resolve_slot_count(process_count)
    if broker_url is None:
        return lambda directory, settings: LocalExecutor(
            directory,
            slot_count,
            get_required_packages(settings.portfolio, settings.protocol),
            [tag for item in settings.portfolio.algorithms.values() for tag in item.requires or ()],
        )
    broker = Broker.from_url(broker_url)
    broker.connect().close()
    return lambda directory, settings: ClusterExecutor(
        broker, directory, derive_campaign_id(directory, settings.id)
    )


def derive_campaign_id(directory: Path, settings_id: str) -> str:
    """Return the ID under which the campaign in `directory` keeps its keys in Redis.

    A copy of a campaign has the same `settings_id`, so the ID also identifies the copy. It is the
    same after a restart, so that a scheduler recovers its jobs.
    """
    inode = (directory / DATABASE_NAME).stat().st_ino if has_campaign(directory) else None
    identity = ascii((socket.gethostname(), str(directory.resolve()), inode))
    return f"{settings_id}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
