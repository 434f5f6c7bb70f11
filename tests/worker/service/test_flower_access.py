"""Flower's login and read-only mode, on every route."""

import re

import metaloom.api as ml
import pytest
from flower.urls import handlers

from monitor_client import MonitorClient
from processes import run_metaloom, wait_until

LOGIN = "admin:pw"
ROUTE_PATTERNS = [
    route[0] if isinstance(route, tuple) else route.regex.pattern for route in handlers
]
PATHS = [re.sub(r"\(?\.[*+]\)?", "x", pattern).rstrip("?$") for pattern in ROUTE_PATTERNS]
PATHS = [f"/{path.lstrip('/')}" for path in (*PATHS, "/static/js/flower.js", "/favicon.ico")]


def test_flower_with_login_serves_no_route_without_it(start, server):
    monitor = MonitorClient(start, server.url, "--allow-control", login=LOGIN)
    for path in PATHS:
        for method in ("GET", "HEAD", "OPTIONS", "POST", "DELETE"):
            for login in (None, "admin:wrong", "ädmin:pw"):
                assert monitor.send_request(path, method, login)[0] == 401, (method, path)
    for path in ("/", "/metrics", "/healthcheck", "/static/js/flower.js", "/api/tasks"):
        assert monitor.send_request(path, login=LOGIN)[0] == 200, path


@pytest.mark.parametrize("login", ["", LOGIN])
def test_flower_by_default_rejects_every_mutating_route(start, server, login):
    monitor = MonitorClient(start, server.url, login=login)
    assert "/api/worker/shutdown/x" in PATHS
    for path in set(PATHS) - {"/tasks/datatable"}:
        for method in ("POST", "PUT", "PATCH", "DELETE"):
            status_code, text = monitor.send_request(path, method, login)
            assert (status_code, "--allow-control" in text) == (403, True), (method, path)


@pytest.mark.parametrize("login", ["", LOGIN])
def test_flower_with_allow_control_shuts_down_worker(start, server, login):
    worker = start("worker", "--broker", server.url, "--concurrency", 1)
    monitor = MonitorClient(start, server.url, "--allow-control", login=login)
    name = wait_until(lambda: ml.cluster_status(server.url).workers)[0].name
    wait_until(lambda: monitor.send_request(f"/worker/{name}", login=login)[0] == 200)
    path = f"/api/worker/shutdown/{name}"
    assert monitor.send_request(path, "POST", login, Origin="http://other.example")[0] == 403
    if not login:
        assert monitor.send_request(path, "POST", Host="other.example")[0] == 403
    assert monitor.send_request(path, "POST", login)[0] == 200
    worker.wait()


def test_flower_with_non_ascii_login_is_rejected(server):
    process = run_metaloom("monitor", "--broker", server.url, METALOOM_MONITOR_LOGIN="a:pässword")
    assert process.returncode == 2
    assert "in ASCII" in process.stderr
