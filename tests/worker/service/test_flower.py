"""The Flower dashboard that `metaloom monitor` starts."""

import re
import urllib.error
import urllib.request

import metaloom.api as ml
import pytest

from processes import PASSWORD, find_free_port, run_metaloom
from synthetic_data import make_plants


def test_flower_after_campaign_shows_job_titles_and_no_password(start, cluster, campaign, page):
    port = find_free_port()
    start("monitor", "--broker", cluster.url, "--port", port).wait_for_output("Flower is at")
    page.goto(f"http://127.0.0.1:{port}/tasks")
    ml.collect(
        {"<i>plants</i>": make_plants()}, campaign=campaign, portfolio="pruning", broker=cluster.url
    )
    page.reload()
    row = page.locator("tr", has_text="pruned · fold").first
    row.wait_for()
    assert re.search("<i>plants</i> · (class|soil|colour) · .*2 ok", row.inner_text(), re.S)
    worker_name = ml.status(campaign).workers[0].name
    for path in ("", "broker", f"worker/{worker_name}"):
        assert page.goto(f"http://127.0.0.1:{port}/{path}").ok
        assert PASSWORD not in page.content()


def test_flower_public_address_without_login_is_rejected(cluster):
    process = run_metaloom("monitor", "--broker", cluster.url, "--address", "0.0.0.0")
    assert process.returncode == 2
    assert "needs a login" in process.stderr


def test_flower_with_login_requires_authentication(start, cluster):
    port = find_free_port()
    flower = start("monitor", "--broker", cluster.url, "--port", port, METALOOM_MONITOR_LOGIN="a:b")
    flower.wait_for_output("Flower is at")
    request = urllib.request.Request(f"http://127.0.0.1:{port}/tasks")
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(request)
    request.add_header("Authorization", "Basic YTpi")
    assert urllib.request.urlopen(request).status == 200
