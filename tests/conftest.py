"""Fixtures for all tests: data, external programs, background processes and executors."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from processes import METALOOM, BackgroundProcess, RedisServer, build_unshare_prefix
from synthetic_data import make_plants

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")
os.environ.pop("METALOOM_BROKER", None)
# A background shell job ignores SIGINT, and nohup ignores SIGHUP. Subprocesses would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def report_missing_dependency(description):
    """Skip the test, or fail it in CI, where every dependency must be available."""
    if os.environ.get("CI"):
        pytest.fail(f"requires {description}")
    pytest.skip(f"requires {description}")


@pytest.fixture(scope="session")
def shared():
    """The directory of public datasets beside the repository."""
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not directory.is_dir():
        report_missing_dependency("the directory ../shared")
    return directory


@pytest.fixture(scope="session")
def find_program():
    """A function that returns the path of the first installed program among its arguments."""

    def find_first_installed(*names):
        for name in names:
            if path := shutil.which(name):
                return path
        return report_missing_dependency(names[0])

    return find_first_installed


@pytest.fixture
def page(find_program):
    """A page in a headless browser."""
    with sync_playwright() as playwright:
        browser_path = find_program("chromium", "google-chrome")
        yield playwright.chromium.launch(executable_path=browser_path).new_page()


@pytest.fixture
def data(tmp_path):
    """A directory with two datasets, which give six problems."""
    directory = tmp_path / "data"
    directory.mkdir()
    for seed, name in enumerate(["north", "south"]):
        make_plants(seed=seed).to_csv(directory / f"{name}.csv", index=False)
    return directory


@pytest.fixture
def campaign(tmp_path):
    """The path for a new campaign."""
    return tmp_path / "campaign"


@pytest.fixture
def start(tmp_path):
    """A function that starts `metaloom ...` in the background, until the test ends."""
    processes = []

    def start_process(*arguments, command_prefix=(), **environment):
        directory = tmp_path / f"process-{len(processes)}"
        directory.mkdir()
        process = BackgroundProcess(
            [*command_prefix, METALOOM, *arguments],
            directory / "log",
            XDG_CACHE_HOME=str(directory),
            **environment,
        )
        processes.append(process)
        return process

    yield start_process
    for process in processes:
        process.kill()


@pytest.fixture
def server(tmp_path):
    """A Redis server for one test."""
    server = RedisServer(tmp_path)
    yield server
    server.kill()


@pytest.fixture(scope="session")
def linux_namespaces():
    """Skip the test unless this user can create Linux namespaces."""
    if (
        not shutil.which("unshare")
        or subprocess.run(build_unshare_prefix("--net", "true")).returncode
    ):
        pytest.skip("requires Linux namespaces")


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A Redis server with one worker, shared by the tests that inject faults into neither."""
    directory = tmp_path_factory.mktemp("cluster")
    server = RedisServer(directory)
    options = ["--broker", server.url, "--concurrency", 2, "--allow", "faulty_estimators"]
    options += ["--allow", "custom_plugins", "--allow", "lightgbm"]
    worker = BackgroundProcess(
        [METALOOM, "worker", *options, "--cache", directory / "cache"], directory / "log"
    )
    yield server
    worker.kill()
    server.kill()


@pytest.fixture(params=["local", "celery"])
def executor(request):
    """Keyword arguments for `collect`. A test that uses this fixture runs on both executors."""
    if request.param == "local":
        return {"workers": 2}
    return {"broker": request.getfixturevalue("cluster").url}
