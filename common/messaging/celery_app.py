"""The Celery configuration that the scheduler, the workers and Flower share."""

import os

from celery import Celery

from .broker import CONNECT_TIMEOUT_SECONDS, SOCKET_TIMEOUT_SECONDS, Broker
from .redis_keys import get_shared_queue_name

TASK_NAME = "metaloom.job"


def clear_celery_environment() -> None:
    """Unset the environment variables that Celery would prefer to the configured broker.

    They may be left over from another project. Call this only in a process dedicated to Metaloom.
    """
    for setting in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        os.environ.pop(f"CELERY_{setting}", None)


def create_celery_app(broker: Broker) -> Celery:
    """Create a Celery application that delivers JSON tasks through `broker`."""
    app = Celery("metaloom", broker=broker.url, set_as_current=False)
    app.conf.update(
        accept_content=["json"],
        broker_use_ssl=broker.tls_options,
        # A failover shows as an error reply (UNBLOCKED, READONLY), which is fatal by default.
        broker_channel_error_retry=True,
        broker_connection_max_retries=None,
        broker_transport_options={
            # A job is acknowledged when it starts, so Celery need not keep a copy to restore.
            "ack_emulation": False,
            "global_keyprefix": broker.keys.prefix,
            "socket_connect_timeout": CONNECT_TIMEOUT_SECONDS,
            "socket_timeout": SOCKET_TIMEOUT_SECONDS,
        },
        task_default_queue=get_shared_queue_name(),
        # Results go through a Redis stream, and the scheduler resubmits lost jobs.
        task_ignore_result=True,
        task_publish_retry=False,
        worker_disable_prefetch=True,
        worker_send_task_events=True,
    )
    return app
