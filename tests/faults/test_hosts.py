"""A network partition, with a scheduler, Redis and three workers in separate network namespaces."""

import subprocess

import metaloom.api as ml
import pytest

from processes import PASSWORD, BackgroundProcess, build_unshare_prefix, wait_until

WORKER_HOSTS = ("worker1", "worker2", "worker3")
HOSTS = ("redis", "scheduler", *WORKER_HOSTS)


@pytest.fixture
def host_prefixes(tmp_path, linux_namespaces, find_program):
    """The command prefix that enters each host's namespace, and that of the switch between them."""
    find_program("ip")
    namespace_processes = []

    def create_host(name, command):
        process = BackgroundProcess(command, tmp_path / f"{name}.host")
        namespace_processes.append(process)
        process.wait_for_output("up")
        pid = process.process.pid
        return pid, ["nsenter", f"--target={pid}", "--user", "--net", "--preserve-credentials"]

    idle_script = "echo up; exec sleep 600"
    _, switch_prefix = create_host("switch", build_unshare_prefix("--net", idle_script))
    prefixes = {"switch": switch_prefix}
    run_ip_command(switch_prefix, "link add name hub up type bridge")
    for host_number, name in enumerate(HOSTS, start=1):
        command = [*switch_prefix, "unshare", "--net", "sh", "-c", idle_script]
        pid, prefixes[name] = create_host(name, command)
        run_ip_command(switch_prefix, f"link add name {name} type veth peer name eth0 netns {pid}")
        run_ip_command(switch_prefix, f"link set dev {name} master hub up")
        run_ip_command(prefixes[name], f"address add 192.0.2.{host_number}/24 dev eth0")
        run_ip_command(prefixes[name], "link set dev eth0 up")
    yield prefixes
    for process in namespace_processes:
        process.kill()


def run_ip_command(command_prefix, arguments):
    subprocess.run([*command_prefix, "ip", *arguments.split()], check=True)


def test_worker_after_network_partition_rejoins(
    campaign, start_worker, host_prefixes, tmp_path, request
):
    command = [*host_prefixes["redis"], "redis-server", "--requirepass", PASSWORD, "--save", ""]
    server = BackgroundProcess(command, tmp_path / "remote-redis.log")
    request.addfinalizer(server.kill)
    server.wait_for_output("Ready to accept connections")
    url = f"redis://:{PASSWORD}@192.0.2.1"
    workers = [
        start_worker(broker_url=url, command_prefix=host_prefixes[name]) for name in WORKER_HOSTS
    ]
    for worker in workers:
        worker.wait_for_output("is ready")
    campaign.start_scheduler(
        url, fold_count=20, sleep_seconds=1.2, command_prefix=host_prefixes["scheduler"]
    )
    campaign.wait_for_fits(6)

    def count_online_slots():
        return sum(worker.slots for worker in ml.status(campaign.directory).workers)

    def count_first_worker_fits():
        child_pids = {child.pid for child in workers[0].get_descendants()}
        return sum(fit.pid in child_pids for fit in campaign.read_fits())

    run_ip_command(host_prefixes["switch"], "link set dev worker1 down")
    wait_until(lambda: count_online_slots() == 2)
    # Enough for the first worker's job to be declared lost, and to run on another worker.
    campaign.wait_for_fits(len(campaign.read_fits()) + 16)
    previous_fit_count = count_first_worker_fits()
    run_ip_command(host_prefixes["switch"], "link set dev worker1 up")
    wait_until(lambda: count_online_slots() == 3 and count_first_worker_fits() > previous_fit_count)
    campaign.assert_matches_reference()
