"""Watch a cluster: its live status, and the Flower dashboard."""

from ..common.errors import InputError
from ..common.messaging.broker import Broker
from ..reports.cluster_status import ClusterStatus, read_cluster_status
from ._cluster import require_broker_url
lazy from ..reports.prometheus import ClusterCollector
lazy from ..worker.service.flower import run_flower


def cluster_status(broker: str | None = None) -> ClusterStatus:
    """Read the live state of a cluster. It needs no campaign directory, and writes nothing.

    Parameters
    ----------
    broker : str, optional
        The URL of the Redis server. By default, the environment variable METALOOM_BROKER.

    Returns
    -------
    ClusterStatus
        Each running campaign's progress, throughput, budget and time left; each online worker's
        slots, memory, running jobs, failure rate and exclusions; and the queue lengths.

    Raises
    ------
    InputError
        If no broker is set, or its URL is invalid.
    MetaloomError
        If the Redis server cannot be reached, or refuses the credentials.
    """
    return read_cluster_status(Broker.from_url(require_broker_url(broker)))


def monitor(
    broker: str | None = None,
    *,
    port: int = 5555,
    address: str = "127.0.0.1",
    allow_control: bool = False,
) -> None:
    """Serve Flower, a web page that shows a cluster's workers and jobs, until interrupted.

    The path `/metrics` serves the figures of `cluster_status` to Prometheus.

    Parameters
    ----------
    broker : str, optional
        The URL of the Redis server. By default, the environment variable METALOOM_BROKER.
    port : int, default 5555
        The port to listen on; 0 selects a free one.
    address : str, default "127.0.0.1"
        The address to listen on. Any but a loopback address requires the environment variable
        METALOOM_MONITOR_LOGIN, as `user:password`. If it is set, every request needs that login.
    allow_control : bool, default False
        Whether the page and its API may change the cluster, for example shut down a worker.

    Raises
    ------
    InputError
        If no broker is set, its URL or `port` is invalid, or the login is missing or malformed.
    MetaloomError
        If the Redis server cannot be reached, or the port cannot be bound.
    """
    if not 0 <= port < 2**16:
        raise InputError(f"port must be from 0 to 65535; got {port}")
    parsed_broker = Broker.from_url(require_broker_url(broker))
    collector = ClusterCollector(parsed_broker)
    run_flower(parsed_broker, address, port, collector, allow_control=allow_control)
