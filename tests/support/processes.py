"""Real processes for tests: the metaloom command, Redis and workers."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import redis

METALOOM = str(Path(sys.executable).with_name("metaloom"))
PASSWORD = "s3cret-pw"


def build_environment(**overrides):
    """Return the environment with `overrides`, and with this directory on the import path."""
    return os.environ | {"PYTHONPATH": str(Path(__file__).parent)} | overrides


def run_metaloom(*arguments, **environment):
    """Run the metaloom command to completion, and capture its output."""
    return subprocess.run(
        [METALOOM, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=build_environment(**environment),
    )


def find_free_port():
    """Return a loopback port that is currently unused."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout_seconds=90):
    """Poll `condition` until it returns a true value, and return that value."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was false for {timeout_seconds} s"
        time.sleep(0.05)
    return result


def have_all_exited(processes):
    """Return whether all of the `psutil` processes have exited. A zombie has."""
    try:
        return not any(
            process.is_running() and process.status() != psutil.STATUS_ZOMBIE
            for process in processes
        )
    except psutil.NoSuchProcess:  # one exited during the check, so the others are unchecked
        return False


def build_unshare_prefix(namespace_flag, script):
    """Return a command prefix that runs the shell `script` as root in new namespaces.

    The script receives the prefixed command as "$@".
    """
    return ["unshare", "--map-root-user", namespace_flag, "sh", "-c", script, "sh"]


class BackgroundProcess:
    """A process in its own process group, with its stdout and stderr in `log_path`."""

    def __init__(self, command, log_path, **environment):
        self._log_path = log_path
        with log_path.open("w") as log_file:
            self.process = subprocess.Popen(
                [str(argument) for argument in command],
                stdout=log_file,
                stderr=log_file,
                cwd=log_path.parent,
                env=build_environment(**environment),
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log_path.read_text()

    def wait_for_output(self, text):
        """Wait until the output contains `text`. Fail if the process exits first."""
        wait_until(lambda: text in self.output or self.process.poll() is not None)
        assert text in self.output

    def wait(self):
        """Wait for the process to exit, and return its exit code."""
        return self.process.wait(240)

    def get_descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def signal_group(self, signal_number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal_number)

    def kill(self):
        """Kill the process group, and wait for the process to exit."""
        if self.process.poll() is None:
            self.signal_group(signal.SIGKILL)
        self.process.wait()


class RedisServer:
    """A password-protected Redis on loopback. `options` are further redis-server arguments."""

    def __init__(self, directory, *options):
        self._directory = directory
        self._options = options
        self.port = find_free_port()
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self):
        """Start the server, always on the same port, and wait until it accepts connections."""
        options = ["--port", self.port, "--bind", "127.0.0.1", "--requirepass", PASSWORD]
        self._process = BackgroundProcess(
            ["redis-server", *options, *self._options, "--save", ""], self._directory / "redis.log"
        )
        self._process.wait_for_output("Ready to accept connections")

    def kill(self):
        self._process.kill()
