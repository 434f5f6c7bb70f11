"""The compose file's services, run with their real commands, environment, volumes and users."""

import os
import re
import subprocess
import sys
import tomllib

import metaloom.api as ml
import pytest

from compose_project import ROOT, ComposeProject, load_services
from processes import wait_until

HTTP_CLIENT = """
import base64, http.client, pathlib
login = pathlib.Path("/secrets/flower").read_bytes().strip()
for headers in ({}, {"Authorization": b"Basic " + base64.b64encode(login)}):
    connection = http.client.HTTPConnection("192.0.2.1", 5555)
    connection.request("GET", "/metrics", headers=headers)
    response = connection.getresponse()
    print("status", response.status, response.read().decode())
"""


@pytest.fixture
def project(tmp_path, find_program):
    if sys.platform != "linux" or os.getuid():
        pytest.skip("requires root on Linux, to run processes as several users")
    for program in ("ip", "nsenter", "setpriv", "unshare"):
        find_program(program)
    if (
        subprocess.run(["unshare", "--mount", "--net", "true"]).returncode
        and "CI" not in os.environ
    ):
        pytest.skip("requires Linux namespaces")
    project = ComposeProject(tmp_path)
    yield project
    project.stop_all()


def start_redis(project, service):
    """Start Redis, and wait until its health check passes."""
    redis = project.start_service(service)
    redis.wait_for_output("Ready to accept connections")
    health_check = ["sh", "-c", service["healthcheck"]["test"][1]]
    wait_until(lambda: project.start_service(service, health_check).wait() == 0)
    return redis


def test_compose_services_as_separate_users_finish_campaign(project, data):
    data.chmod(0o755)
    for path in data.iterdir():
        path.chmod(0o644)
    variables = {"DATA": data, "COLLECT_OPTIONS": "--portfolio pruning --folds 2"}
    services = load_services(**variables)
    start_redis(project, services["redis"])
    workers = [project.start_service(services["worker"]) for _ in range(2)]
    flower = project.start_service(services["flower"])
    for worker in workers:
        worker.wait_for_output("is ready")
    scheduler = project.start_service(services["scheduler"])
    assert scheduler.wait() == 0, scheduler.output
    campaign = project.get_volume_path("work") / "campaign"
    status = ml.status(campaign)
    assert (status.labeled, status.runs, status.failed_runs) == (6, 24, 0)
    assert campaign.stat().st_uid == 1000

    flower.wait_for_output("Flower is at")
    client = project.start_service(services["flower"], ["python", "-c", HTTP_CLIENT])
    assert client.wait() == 0, client.output
    assert re.findall(r"(?m)^status (\d+)", client.output) == ["401", "200"]
    for name, expected in (("slots", 1), ("memory_bytes", 2 * 2**30)):
        values = re.findall(rf"(?m)^metaloom_worker_{name}{{.*}} (.*)", client.output)
        assert list(map(float, values)) == [expected, expected]

    # Datasets that only their owner can read.
    os.chown(data, 1234, 1234)
    data.chmod(0o700)
    variables["COLLECT_OPTIONS"] += " --campaign private --max-labels 1"
    scheduler = project.start_service(load_services(**variables, DATA_OWNER=1234)["scheduler"])
    assert scheduler.wait() == 0, scheduler.output


def test_compose_redis_with_unreadable_secrets_repairs_modes_and_keeps_password(project):
    secrets = project.get_volume_path("secrets")
    secrets.mkdir(parents=True)
    for name in ("redis", "flower", "redis.conf"):
        (secrets / name).touch(0o600)
        (secrets / name).write_text("old")
    services = load_services()
    start_redis(project, services["redis"])
    status = project.start_service(services["worker"], ["metaloom", "status", "--broker"])
    assert status.wait() == 0, status.output
    assert (secrets / "redis").read_text() == "old"


def test_compose_worker_after_drain_is_not_restarted():
    worker = load_services()["worker"]
    assert (worker["restart"], worker["init"]) == ("on-failure", True)


def test_dockerignore_includes_every_build_input():
    config = tomllib.loads((ROOT / "pyproject.toml").read_text())
    paths = [*config["tool"]["setuptools"]["package-dir"].values(), config["project"]["readme"]]
    patterns = (ROOT / ".dockerignore").read_text().split()
    assert [path for path in (*paths, "pyproject.toml") if f"!{path}" not in patterns] == []
