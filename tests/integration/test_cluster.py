"""Setting up a cluster: an unreachable broker, and the compose file. See also `faults/`."""

import subprocess
from pathlib import Path

import pytest

from processes import PASSWORD, find_free_port, run_metaloom


@pytest.mark.parametrize("command", ["collect", "worker", "monitor", "status"])
def test_command_unreachable_redis_prints_remedy_without_password(command, data, campaign):
    arguments = [data, "--campaign", campaign] if command == "collect" else []
    url = f"redis://:{PASSWORD}@127.0.0.1:{find_free_port()}"
    process = run_metaloom(command, *arguments, "--broker", url)
    assert process.returncode == 1
    assert "check the address, and that the server is running" in process.stderr
    assert PASSWORD not in process.stderr
    assert "Traceback" not in process.stderr


def test_compose_file_by_default_is_valid_and_binds_loopback(find_program):
    program = find_program("docker-compose", "docker")
    arguments = ["config"] if program.endswith("compose") else ["compose", "config"]
    process = subprocess.run(
        [program, *arguments], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.count("127.0.0.1") == process.stdout.count("ports:") == 2
