"""The Celery entry point. Its threads only pass jobs to child processes, which run them."""

import os
import secrets
import socket
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from ...common.messaging.broker import Broker
from ...common.messaging.celery_app import clear_celery_environment, create_celery_app
from ..process.resources import create_worker_info
from .celery_worker import CeleryWorker
from .job_consumer import JobConsumer
from .task import register_job_task


def run_worker(
    broker: Broker,
    slot_count: int,
    allowed_packages: Collection[str],
    cache_directory: Path,
    *,
    name: str | None = None,
    tags: Collection[str] = (),
) -> None:
    """Run jobs from `broker` in `slot_count` child processes, until drained or stopped by a signal.

    Jobs may import from `allowed_packages`. Datasets are cached in `cache_directory`. The worker
    registers as `name`@HOST with `tags`. Raises `MetaloomError` if an error stops it.
    """
    name = name or f"worker-{os.getpid()}-{secrets.token_hex(2)}"
    clear_celery_environment()
    app = create_celery_app(broker)
    worker = create_worker_info(
        f"{name}@{socket.gethostname()}", slot_count, allowed_packages, tags
    )
    with closing(JobConsumer(broker, worker, allowed_packages, cache_directory)) as job_consumer:
        register_job_task(app, job_consumer.process_job)
        CeleryWorker(app, broker, worker, job_consumer).run_until_stopped()
