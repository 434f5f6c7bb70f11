"""Connecting to the Redis server."""

import pytest
from metaloom.common.errors import MetaloomError
from metaloom.common.messaging.broker import Broker

from processes import PASSWORD, RedisServer, find_free_port, run_metaloom


def test_connect_with_password_file_authenticates(server, tmp_path, monkeypatch):
    url = f"redis://127.0.0.1:{server.port}"
    with pytest.raises(MetaloomError, match="authentication failed"):
        Broker.from_url(url).connect()
    (tmp_path / "password").write_text(f"{PASSWORD}\n")
    monkeypatch.setenv("METALOOM_BROKER_PASSWORD_FILE", str(tmp_path / "password"))
    assert Broker.from_url(url).connect().ping()


@pytest.fixture
def cluster_node(tmp_path):
    """A Redis Cluster node, with a user "limited" that may not run INFO or CLUSTER."""
    server = RedisServer(tmp_path, "--cluster-enabled", "yes", "--cluster-port", find_free_port())
    server.client.execute_command("ACL", "SETUSER", "limited", "on", f">{PASSWORD}", "+ping")
    yield server
    server.kill()


@pytest.mark.parametrize(("user", "database"), [("", 0), ("", 1), ("limited", 0)])
def test_connect_to_redis_cluster_is_refused(cluster_node, user, database):
    url = f"redis://{user}:{PASSWORD}@127.0.0.1:{cluster_node.port}/{database}"
    with pytest.raises(MetaloomError, match="is a Redis Cluster node"):
        Broker.from_url(url).connect()


def test_commands_on_redis_cluster_exit_with_refusal(cluster_node, data, campaign):
    for command in (["worker"], ["drain", "w1"], ["collect", data, "--campaign", campaign]):
        process = run_metaloom(*command, "--broker", cluster_node.url)
        assert process.returncode == 1
        assert "is a Redis Cluster node" in process.stderr
        assert "Traceback" not in process.stderr
