"""The Redis server: URL parsing, credentials and the client."""

import logging
import os
import re
import ssl
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from ..errors import InputError, MetaloomError
from .redis_keys import RedisKeys

logger = logging.getLogger(__name__)

DEFAULT_NAMESPACE = "metaloom"
CONNECT_TIMEOUT_SECONDS = 5
SOCKET_TIMEOUT_SECONDS = 10
_TLS_FILE_OPTIONS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


def read_secret(variable_name: str) -> str | None:
    """Read the file that `<variable_name>_FILE` names, or else the environment variable itself.

    Returns None if neither is set, and raises `InputError` if the file cannot be read.
    """
    path = os.environ.get(f"{variable_name}_FILE")
    if not path:
        return os.environ.get(variable_name) or None
    try:
        return Path(path).read_text().strip()
    except OSError as error:
        raise InputError(f"{variable_name}_FILE: cannot read {path}: {error.strerror}") from None


@dataclass(frozen=True)
class Broker:
    """The connection settings of a Redis server. `str` and `repr` omit the credentials."""

    address: str  # the URL without credentials
    url: str = field(repr=False)
    tls_options: dict[str, object] | None
    namespace: str

    def __str__(self) -> str:
        if self.namespace == DEFAULT_NAMESPACE:
            return self.address
        return f"{self.address}?namespace={self.namespace}"

    @property
    def keys(self) -> RedisKeys:
        """The key names in this broker's namespace."""
        return RedisKeys(self.namespace)

    @classmethod
    def from_url(cls, url: str) -> Broker:
        """Parse a redis:// or rediss:// URL. A missing password is read from the environment.

        Raises `InputError` if `url` is invalid. The message quotes no part of `url`, because a
        password with unescaped characters can end up in any of them.
        """
        try:
            parts = urlsplit(url)
            port, database = parts.port or 6379, int(parts.path.strip("/") or 0)
            options = dict(parse_qsl(parts.query))
            if parts.scheme not in ("redis", "rediss") or not parts.hostname or parts.fragment:
                raise ValueError
        except ValueError:
            raise InputError(
                "the broker URL must look like redis://[user:password@]host[:port][/database], or "
                "rediss:// for TLS; write any of @ : / ? # in a password as %40 %3A %2F %3F %23"
            ) from None
        uses_tls = parts.scheme == "rediss"
        namespace = options.pop("namespace", DEFAULT_NAMESPACE)
        if not re.fullmatch(r"[\w.-]+", namespace):
            raise InputError(
                "the namespace in the broker URL may contain only letters, digits and . _ -"
            )
        if not set(options) <= set(_TLS_FILE_OPTIONS if uses_tls else ()):
            raise InputError(
                "the broker URL has an unsupported query parameter; it accepts namespace, and "
                f"with rediss:// also {', '.join(_TLS_FILE_OPTIONS)}"
            )
        password = unquote(parts.password or "") or read_secret("METALOOM_BROKER_PASSWORD")
        credentials = f"{parts.username or ''}:{quote(password, safe='')}@" if password else ""
        host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
        endpoint = f"{host}:{port}/{database}"
        # By default, Celery verifies neither the certificate nor the host name.
        tls_options = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True, **options}
        return cls(
            address=f"{parts.scheme}://{endpoint}",
            url=f"{parts.scheme}://{credentials}{endpoint}",
            tls_options=tls_options if uses_tls else None,
            namespace=namespace,
        )

    def connect(self, *, retry_read_only: bool = True) -> redis.Redis:
        """Return a connected client.

        The client retries a failed command once, immediately, on a new connection. Further retries
        are the caller's. A caller that has other connections to renew after a failover passes
        `retry_read_only=False`. Raises `MetaloomError` if the server does not answer, or is a node
        of Redis Cluster or Sentinel.
        """
        client: redis.Redis = redis.Redis.from_url(
            self.url,
            socket_timeout=SOCKET_TIMEOUT_SECONDS,
            socket_connect_timeout=CONNECT_TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 1),
            # After a failover, an open connection still leads to the demoted server.
            retry_on_error=[redis.ReadOnlyError] if retry_read_only else [],
            **(self.tls_options or {}),
        )
        try:
            client.ping()
            server_mode = _read_server_mode(client)
        except redis.RedisError as error:
            raise MetaloomError(self.format_error(error)) from None
        if server_mode in ("cluster", "sentinel"):
            client.close()
            raise MetaloomError(self._format_unsupported_mode(server_mode))
        logger.debug("connected to Redis at %s", self)
        return client

    def format_error(self, error: Exception) -> str:
        """Describe a Redis `error` and its remedy, without the credentials."""
        if isinstance(error, redis.AuthenticationError):
            return (
                f"authentication failed for Redis at {self}; put the correct password in the URL, "
                "in METALOOM_BROKER_PASSWORD or in a file named by METALOOM_BROKER_PASSWORD_FILE"
            )
        if isinstance(error, redis.exceptions.NoPermissionError):
            return (
                f"permission denied by Redis at {self} ({error}); "
                f"the ACL user needs ~{self.keys.prefix}* &*"
            )
        if isinstance(error, redis.OutOfMemoryError):
            return f"Redis at {self} is out of memory; raise its maxmemory, or delete unused keys"
        if isinstance(error, redis.ReadOnlyError):
            return f"Redis at {self} is a read-only replica; the address must lead to the primary"
        if "not allowed in cluster mode" in str(error):  # the reply to SELECT
            return self._format_unsupported_mode("cluster")
        return (
            f"cannot use Redis at {self} ({str(error).rstrip('.')}); check the address, and that "
            "the server is running (`docker compose up -d redis` starts one)"
        )

    def _format_unsupported_mode(self, server_mode: str) -> str:
        return (
            f"the server at {self} is a Redis {server_mode.title()} node, which Metaloom does not "
            "support; use the address of a standalone primary (cluster-enabled no)"
        )


def _read_server_mode(client: Any) -> str:
    """Return "standalone", "cluster" or "sentinel". Unlike INFO, no ACL rule can deny HELLO."""
    reply = client.execute_command("HELLO")
    # The reply is a map in RESP3, and a flat list in RESP2.
    fields = reply if isinstance(reply, dict) else dict(batched(reply, 2, strict=True))
    return str(fields.get(b"mode", b"standalone").decode())
