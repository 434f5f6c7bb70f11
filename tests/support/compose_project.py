"""Run the services of docker-compose.yml in Linux namespaces, without a container engine.

Each process gets its own root file system, in memory. It holds the host's programs and this Python
environment, read-only; the images' users; and the service's volumes. It requires root.
"""

import json
import re
import shlex
import sys
from pathlib import Path

import yaml
from metaloom.common.units import parse_size

from processes import METALOOM, BackgroundProcess

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
REDIS_ADDRESS = "192.0.2.1"  # not loopback, which Redis's protected mode treats differently

# The behaviour of the entrypoint in redis/docker-library-redis. Only the server drops privileges.
# The entrypoint also changes the owner of a configuration file that is alone in its directory.
REDIS_ENTRYPOINT = """#!/bin/sh -e
if [ "$1" = redis-server ] && [ "$(id -u)" = 0 ]; then
    chown -R redis .
    if [ "$(ls -A "$(dirname "$2")")" = "$(basename "$2")" ]; then
        chown redis "$2" "$(dirname "$2")"
    fi
    exec setpriv --reuid redis --regid redis --clear-groups "$0" "$@"
fi
if [ "$(umask)" = 0022 ]; then umask 0077; fi
exec "$@"
"""
IMAGE_FILES = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nredis:x:999:999::/home/redis:/bin/sh\n"
    "metaloom:x:1000:1000::/home/metaloom:/bin/sh\n",
    "etc/group": "root:x:0:\nredis:x:999:\nmetaloom:x:1000:\n",
    "etc/hosts": f"127.0.0.1 localhost\n{REDIS_ADDRESS} redis\n",
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    "entrypoint/docker-entrypoint.sh": REDIS_ENTRYPOINT,
}


def load_services(**variables):
    """Return the compose file's services, with `variables` interpolated."""
    text = re.sub(
        r"\$\$|\$\{(\w+):-([^}]*)\}",
        lambda match: str(variables.get(match[1]) or match[2]) if match[1] else "$",
        (ROOT / "docker-compose.yml").read_text(),
    )
    return yaml.safe_load(text)["services"]


def get_dockerfile_argument(instruction):
    return re.search(rf"(?m)^{instruction} (.*)", DOCKERFILE)[1]


def list_host_directories():
    """Return the directories with the system's programs and with this Python environment."""
    names = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives"]
    paths = [Path(name) for name in (*names, sys.prefix, sys.base_prefix, *sys.path) if name]
    paths += [Path(sys._base_executable).parents[1], *ROOT.iterdir()]
    paths = {variant for path in paths if path.is_dir() for variant in (path, path.resolve())}
    paths.discard(ROOT)  # its subdirectories suffice, and its own mode may exclude other users
    return sorted(path for path in paths if paths.isdisjoint(path.parents))


def build_cgroup_files(service):
    """Return the cgroup files, of both versions, that show a service's CPU and memory limits."""
    files = {}
    if "cpus" in service:
        quota = round(float(service["cpus"]) * 100_000)
        files |= {"cpu.max": f"{quota} 100000", "cpu/cpu.cfs_quota_us": quota}
        files |= {"cpu/cpu.cfs_period_us": 100_000}
    if "mem_limit" in service:
        limit = parse_size(service["mem_limit"])
        files |= {"memory.max": limit, "memory/memory.limit_in_bytes": limit}
    return {f"sys/fs/cgroup/{name}": f"{value}\n" for name, value in files.items()}


class ComposeProject:
    """The services' shared network, and their named volumes under `directory`."""

    def __init__(self, directory):
        self._directory = directory
        self._processes = []
        script = f"ip link set lo up; ip address add {REDIS_ADDRESS}/32 dev lo; echo ready"
        command = ["unshare", "--net", "sh", "-ec", f"{script}; exec sleep 600"]
        self._network = self._start_process(command)
        self._network.wait_for_output("ready")

    def get_volume_path(self, name):
        return self._directory / "volumes" / name

    def start_service(self, service, command=None):
        """Start `service` with its image's entrypoint, or else `command` without the entrypoint."""
        if "build" in service:
            entrypoint = json.loads(get_dockerfile_argument("ENTRYPOINT"))
            user = service.get("user", get_dockerfile_argument("USER"))
            working_directory = get_dockerfile_argument("WORKDIR")
        else:
            entrypoint, user, working_directory = ["docker-entrypoint.sh"], "root", "/data"
        if command is None:
            arguments = service["command"]
            command = entrypoint + (shlex.split(arguments) if type(arguments) is str else arguments)
        environment = service.get("environment", {}) | {
            "PATH": f"/entrypoint:{Path(METALOOM).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": "/home/metaloom" if user == "metaloom" else "/",
        }
        group = "metaloom" if user == "metaloom" else "root"
        command = [
            *("chroot", ".", "setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups"),
            *("env", "-i", f"--chdir={working_directory}"),
            *(f"{name}={value}" for name, value in environment.items()),
            *command,
        ]
        # The shell stays as process 1, so it reaps orphans, and its exit ends all descendants.
        script = "\n".join([*self._build_root_script(service, working_directory), '"$@"', "exit"])
        prefix = ["nsenter", f"--target={self._network.process.pid}", "--net"]
        prefix += ["unshare", "--mount", "--propagation=private", "--pid", "--kill-child"]
        return self._start_process([*prefix, "sh", "-ec", script, "sh", *command])

    def stop_all(self):
        for process in self._processes:
            process.kill()

    def _build_root_script(self, service, working_directory):
        """Yield the shell commands that mount a service's root file system, and enter it."""
        yield "umask 022; mkdir root; mount -t tmpfs -o mode=755 root root; cd root"
        yield f"mkdir -p dev proc tmp home/metaloom .{working_directory}; chmod 1777 tmp"
        yield "chown 1000:1000 home/metaloom; mount -t proc proc proc"
        yield "mount --rbind /dev dev; mount -t tmpfs shm dev/shm"
        for path, text in (IMAGE_FILES | build_cgroup_files(service)).items():
            yield f"mkdir -p {Path(path).parent}; printf %s {shlex.quote(text)} > {path}"
        yield "chmod +x entrypoint/*; cp /etc/ld.so.cache etc"
        mounts = []
        for volume in service["volumes"]:
            source, target, mode, *_ = *volume.split(":"), "rw"
            if "/" not in source:
                source = self.get_volume_path(source)
                if not source.exists():
                    yield from self._build_volume_script(source, target)
            mounts.append((source, target, mode))
        # A Python environment may be inside a volume's target, so the volumes come first.
        mounts += [(path, path, "ro") for path in list_host_directories()]
        for source, target, mode in mounts:
            source, target = shlex.quote(str(source)), shlex.quote(f".{target}")
            yield f"mkdir -p {target}; mount --bind -o {mode} {source} {target}"

    def _build_volume_script(self, path, target):
        """Create a volume, and yield the Dockerfile's command that sets the mode it inherits."""
        path.mkdir(parents=True)
        path.chmod(0o755)
        if match := re.search(rf"(install -d .*) {target}\n", DOCKERFILE):
            yield f"{match[1]} {shlex.quote(str(path))}"

    def _start_process(self, command):
        directory = self._directory / f"process-{len(self._processes)}"
        directory.mkdir()
        self._processes.append(BackgroundProcess(command, directory / "log"))
        return self._processes[-1]
