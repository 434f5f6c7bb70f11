"""Ask a worker to finish its jobs and exit.

The request is an expiring key. The worker renews it with each heartbeat and deletes it on exit, so
a request that no worker receives disappears.
"""

import time
from typing import Any

import msgspec
import redis

from ..errors import InputError, MetaloomError
from .broker import Broker
from .heartbeat import HEARTBEAT_INTERVAL_SECONDS, HEARTBEAT_TTL_SECONDS, Heartbeat
from .redis_keys import RedisKeys

_POLL_INTERVAL_SECONDS = 0.25
# Shorter than the TTL of both keys, so that their expiry is not mistaken for the worker's exit.
_RESPONSE_TIMEOUT_SECONDS = HEARTBEAT_TTL_SECONDS - HEARTBEAT_INTERVAL_SECONDS
_MAX_LISTED_WORKERS = 20


def drain_worker(broker: Broker, name: str, *, wait: bool) -> str:
    """Drain the online worker `name`, which is NAME or NAME@HOST, and return its full name.

    Returns when the worker has acknowledged the request or, with `wait`, has unregistered. Raises
    `InputError` unless one worker matches, and `MetaloomError` if it or Redis does not respond.
    """
    with broker.connect() as client:
        try:
            worker_name = _resolve_worker_name(name, _read_online_names(client, broker.keys))
            client.set(broker.keys.get_drain_key(worker_name), "", ex=HEARTBEAT_TTL_SECONDS)
            _wait_for_worker(client, broker.keys, worker_name, until_exit=wait)
        except redis.RedisError as error:
            raise MetaloomError(broker.format_error(error)) from None
    return worker_name


def _read_online_names(client: Any, keys: RedisKeys) -> list[str]:
    names = sorted(name.decode() for name in client.smembers(keys.workers))
    pipeline = client.pipeline(transaction=False)
    for name in names:
        pipeline.exists(keys.get_heartbeat_key(name))
    return [name for name, is_online in zip(names, pipeline.execute(), strict=True) if is_online]


def _resolve_worker_name(name: str, online_names: list[str]) -> str:
    matches = [
        full_name for full_name in online_names if name in (full_name, full_name.partition("@")[0])
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"worker {name!r} is ambiguous; use one of {_format_names(matches)}")
    if online_names:
        raise InputError(f"worker {name!r} is not online; use one of {_format_names(online_names)}")
    raise InputError(f"worker {name!r} is not online, nor is any other; check the broker URL")


def _format_names(names: list[str]) -> str:
    omitted_count = len(names) - _MAX_LISTED_WORKERS
    suffix = f" and {omitted_count} more in `metaloom status --broker`" if omitted_count > 0 else ""
    return ", ".join(names[:_MAX_LISTED_WORKERS]) + suffix


def _wait_for_worker(client: Any, keys: RedisKeys, worker_name: str, *, until_exit: bool) -> None:
    """Wait until the worker has exited or, unless `until_exit`, until it reports that it drains."""
    heartbeat_key, request_time = keys.get_heartbeat_key(worker_name), time.monotonic()
    while True:
        pipeline = client.pipeline().get(heartbeat_key).pttl(heartbeat_key)
        payload, ttl_ms, is_requested = pipeline.exists(keys.get_drain_key(worker_name)).execute()
        if not (payload and is_requested):  # a heartbeat without the request is a successor's
            return
        is_draining = msgspec.json.decode(payload, type=Heartbeat).is_draining
        if is_draining and not until_exit:
            return
        heartbeat_age = HEARTBEAT_TTL_SECONDS - ttl_ms / 1000
        unacknowledged_seconds = 0 if is_draining else time.monotonic() - request_time
        if max(heartbeat_age, unacknowledged_seconds) > _RESPONSE_TIMEOUT_SECONDS:
            raise MetaloomError(
                f"worker {worker_name} has not responded for {_RESPONSE_TIMEOUT_SECONDS:g} s; it "
                "has crashed, is disconnected or runs an older Metaloom, so check its machine"
            )
        time.sleep(_POLL_INTERVAL_SECONDS)
