"""Passwords, ACL users, namespaces and TLS, on a real Redis server."""

import subprocess

import metaloom.api as ml
import pytest
from metaloom.common.messaging.broker import Broker
from metaloom.common.messaging.celery_app import create_celery_app

from processes import PASSWORD, RedisServer, find_free_port
from synthetic_data import make_plants


def run_small_campaign(campaign, url):
    status = ml.collect(make_plants(), campaign=campaign, portfolio="pruning", folds=2, broker=url)
    assert (status.runs, status.failed_runs) == (12, 0)


def test_cluster_with_acl_user_stays_in_namespace_and_hides_password(
    start, server, campaign, tmp_path
):
    server.client.execute_command(
        *f"ACL SETUSER team on >{PASSWORD} ~allowed:* &* +@all -@admin -info -flushall".split()
    )
    url = f"redis://team:{PASSWORD}@127.0.0.1:{server.port}?namespace=allowed"
    worker = start("worker", "--broker", url, "--concurrency", 1)
    run_small_campaign(campaign, url)
    assert {key.split(b":")[0] for key in server.client.keys("*")} == {b"allowed"}
    assert not any(PASSWORD in " ".join(child.cmdline()) for child in worker.get_descendants())
    ml.report(campaign=campaign)
    ml.export(campaign / "out", campaign=campaign)
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        assert PASSWORD.encode() not in path.read_bytes(), path
    with pytest.raises(ml.MetaloomError, match=r"permission denied .* needs ~forbidden:\*"):
        run_small_campaign(tmp_path / "other", url.replace("allowed", "forbidden"))


def test_cluster_with_tls_verifies_certificate_and_host_name(
    start, campaign, tmp_path, find_program, request
):
    certificate_path, key_path, port = tmp_path / "cert.pem", tmp_path / "key.pem", find_free_port()
    command = [find_program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    command += ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    command += ["-keyout", key_path, "-out", certificate_path]
    subprocess.run(command, check=True, capture_output=True)
    tls_options = ["--tls-port", port, "--tls-auth-clients", "no"]
    tls_options += ["--tls-cert-file", certificate_path, "--tls-key-file", key_path]
    request.addfinalizer(RedisServer(tmp_path, *tls_options).kill)
    untrusted_url = f"rediss://:{PASSWORD}@127.0.0.1:{port}"
    trusted_url = f"{untrusted_url}?ssl_ca_certs={certificate_path}"
    wrong_host_url = trusted_url.replace("127.0.0.1", "localhost")
    for broker in map(Broker.from_url, (untrusted_url, wrong_host_url)):
        with pytest.raises(ml.MetaloomError, match="certificate verify failed"):
            broker.connect()
        with pytest.raises(Exception, match="certificate verify failed"):
            create_celery_app(broker).connection_for_write().ensure_connection(max_retries=0)
    start("worker", "--broker", trusted_url, "--concurrency", 1)
    run_small_campaign(campaign, trusted_url)
