"""Start and drain a cluster's workers."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..common.errors import InputError
from ..scheduler.storage.output_guard import validate_output_directory
from ..worker.process.resources import resolve_slot_count
from ..worker.service.dataset_cache import get_default_cache_directory
lazy from ..common.messaging.broker import Broker
lazy from ..common.messaging.drain import drain_worker
lazy from ..worker.service.app import run_worker

_NAME_PATTERN = re.compile(r"\w[\w.-]{0,63}")
_TAG_PATTERN = re.compile(r"\w[\w.:=+/-]{0,63}")


def resolve_broker_url(broker: str | None) -> str | None:
    """Return `broker`, or METALOOM_BROKER if it is None. An empty string means no broker."""
    return (os.environ.get("METALOOM_BROKER") if broker is None else broker) or None


def require_broker_url(broker: str | None) -> str:
    if url := resolve_broker_url(broker):
        return url
    raise InputError("broker is not set; pass --broker redis://HOST, or set METALOOM_BROKER")


def worker(
    broker: str | None = None,
    *,
    concurrency: int | None = None,
    allow: str | Sequence[str] = (),
    cache: str | os.PathLike[str] | None = None,
    name: str | None = None,
    tags: str | Sequence[str] = (),
) -> None:
    """Run a cluster's jobs until the worker is drained, or receives SIGTERM or SIGHUP.

    Call it from the main thread. After Ctrl-C it raises `KeyboardInterrupt`.

    Parameters
    ----------
    broker : str, optional
        The URL of the Redis server. By default, the environment variable METALOOM_BROKER.
    concurrency : int, optional
        The number of concurrent jobs. By default one per core, or fewer if memory is short.
    allow : str or sequence of str, default ()
        The packages whose estimators and functions jobs may import, in addition to scikit-learn
        and Metaloom.
    cache : path-like, optional
        The directory in which datasets are cached. By default `metaloom/datasets` in
        XDG_CACHE_HOME, or in `~/.cache`.
    name : str, optional
        Up to 64 letters, digits and `_ . -`. The cluster knows the worker as `NAME@HOST`. By
        default a unique name is generated.
    tags : str or sequence of str, default ()
        The tags, such as "gpu", that a portfolio entry can list in `requires`. Each has up to 64
        letters, digits and `_ . - : = + /`.

    Raises
    ------
    InputError
        If no broker is set, its URL, `name` or a tag is invalid, `concurrency` is out of range, or
        a running worker on this host has `name`.
    MetaloomError
        If the Redis server cannot be reached at start-up, or refuses the credentials, or if an
        error stops the worker later.
    """
    tags = [tags] if isinstance(tags, str) else list(tags)
    if name is not None:
        _validate_identifier("name", name, _NAME_PATTERN, "_ . -")
    for tag in tags:
        _validate_identifier("each tag", tag, _TAG_PATTERN, "_ . - : = + /")
    allowed_packages = [allow] if isinstance(allow, str) else allow
    cache_directory = Path(cache or get_default_cache_directory())
    validate_output_directory(cache_directory)  # eviction would delete a campaign's datasets
    run_worker(
        Broker.from_url(require_broker_url(broker)),
        resolve_slot_count(concurrency),
        allowed_packages,
        cache_directory,
        name=name,
        tags=tags,
    )


def drain(worker: str, broker: str | None = None, *, wait: bool = False) -> str:
    """Make a worker take no new job, finish its running jobs, and exit with status 0.

    Parameters
    ----------
    worker : str
        The worker's name, as `NAME` or `NAME@HOST`.
    broker : str, optional
        The URL of the Redis server. By default, the environment variable METALOOM_BROKER.
    wait : bool, default False
        Whether to return only when the worker has left the cluster. Otherwise the function returns
        as soon as the worker has acknowledged the request.

    Returns
    -------
    str
        The worker's full name, `NAME@HOST`.

    Raises
    ------
    InputError
        If no broker is set, its URL is invalid, or `worker` matches no online worker or several.
    MetaloomError
        If the Redis server cannot be reached, or the worker does not respond.
    """
    return drain_worker(Broker.from_url(require_broker_url(broker)), worker, wait=wait)


def _validate_identifier(
    parameter: str, value: object, pattern: re.Pattern[str], punctuation: str
) -> None:
    if not (isinstance(value, str) and pattern.fullmatch(value)):
        raise InputError(
            f"{parameter} must start with a letter or digit, and have at most 64 letters, digits "
            f"and {punctuation}; got {value!r}"
        )
