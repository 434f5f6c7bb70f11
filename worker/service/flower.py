"""Start the Flower dashboard with safe defaults."""

import asyncio
import hmac
import ipaddress
import logging
import os
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http import HTTPStatus
from typing import Any, override
from urllib.parse import urlsplit

from flower.app import Flower
from flower.options import options
from flower.urls import settings
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, generate_latest
from prometheus_client.registry import Collector
from tornado.httputil import HTTPServerRequest
from tornado.ioloop import IOLoop
from tornado.web import RequestHandler

from ...common.errors import InputError, MetaloomError
from ...common.messaging.broker import Broker, read_secret
from ...common.messaging.celery_app import clear_celery_environment, create_celery_app
from .flower_events import BoundedEvents

logger = logging.getLogger(__name__)

_READ_METHODS = ("GET", "HEAD", "OPTIONS")
_TASK_TABLE_PATH = "/tasks/datatable"  # the page reads it with POST


def run_flower(
    broker: Broker, address: str, port: int, collector: Collector, *, allow_control: bool = False
) -> None:
    """Serve Flower on `address` and `port` until interrupted, with `collector` on /metrics.

    It is read-only unless `allow_control` is set. Without credentials in `METALOOM_MONITOR_LOGIN`,
    any `address` other than loopback raises `InputError`. Raises `MetaloomError` if Redis or the
    port is unavailable.
    """
    credentials = _read_credentials(address)
    broker.connect().close()
    options.address, options.port = address, port
    options.basic_auth = [credentials] if credentials else []
    options.read_only = not allow_control
    options.tasks_columns = "args,state,result,exception,received,runtime,worker,uuid"
    if allow_control:  # without a login, Flower otherwise disables the API that its buttons call
        os.environ["FLOWER_UNAUTHENTICATED_API"] = "true"
    logging.getLogger("tornado.access").setLevel(logging.ERROR)
    clear_celery_environment()
    flower = _GuardedFlower(create_celery_app(broker), credentials, collector)
    try:
        port = flower.start_http_server()
    except OSError as error:
        raise MetaloomError(f"cannot listen on {address}:{port}: {error.strerror}") from None
    logger.info("Flower is at http://%s:%d/tasks", address, port)
    try:
        flower.start()
    finally:
        flower.stop()


def _read_credentials(address: str) -> str | None:
    credentials = read_secret("METALOOM_MONITOR_LOGIN")
    if credentials is None:
        if not _is_loopback(address):
            raise InputError(
                f"to listen on {address!r}, Flower needs a login; set METALOOM_MONITOR_LOGIN to "
                "user:password, or METALOOM_MONITOR_LOGIN_FILE to a file that holds it"
            )
    # Flower's comparison raises TypeError for other characters.
    elif not all(credentials.partition(":")) or not credentials.isascii():
        raise InputError("METALOOM_MONITOR_LOGIN must have the form user:password, in ASCII")
    return credentials


def _is_loopback(address: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(address).is_loopback
    return address == "localhost"


class _GuardedFlower(Flower):
    """Checks each request before routing it, so that the checks cover every route.

    Flower's own checks are per handler, and /metrics, /healthcheck and static files have none.
    """

    def __init__(self, app: Any, credentials: str | None, collector: Collector) -> None:
        events = BoundedEvents(app, IOLoop.current())
        super().__init__(
            options, app, events, **settings | {"cookie_secret": options.cookie_secret}
        )
        self.inspector.workers = events.inspected_workers
        self._token = b64encode(credentials.encode()) if credentials else None
        # Not Flower's executor, whose threads can all be blocked during a Redis outage.
        metrics_arguments = {"collector": collector, "executor": ThreadPoolExecutor()}
        self.add_handlers(".*", [("/metrics", _MetricsHandler, metrics_arguments)])

    def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> Any:
        """Route `request`, or reject it."""
        if rejection := self._check_request(request):
            status, message = rejection
            arguments = {"status": status, "message": message}
            return self.get_handler_delegate(request, _RejectionHandler, arguments)
        return super().find_handler(request, **kwargs)

    def _check_request(self, request: HTTPServerRequest) -> tuple[HTTPStatus, str] | None:
        """Return the status and the message with which to reject `request`, if it is invalid."""
        if self._token:
            scheme, _, token = request.headers.get("Authorization", "").partition(" ")
            if scheme != "Basic" or not hmac.compare_digest(token.encode(), self._token):
                return HTTPStatus.UNAUTHORIZED, "the login in METALOOM_MONITOR_LOGIN is required"
        if self.options.read_only:
            if request.method not in _READ_METHODS and request.path != _TASK_TABLE_PATH:
                return HTTPStatus.FORBIDDEN, "Flower is read-only; start it with --allow-control"
        elif not self._token and not _is_local_origin(request):
            return HTTPStatus.FORBIDDEN, "--allow-control without a login serves only localhost"
        return None


def _is_local_origin(request: HTTPServerRequest) -> bool:
    """Return whether `request` names a loopback host, and comes from no other site's page."""
    origin = request.headers.get("Origin")
    is_same_origin = origin is None or urlsplit(origin).netloc == request.host
    return is_same_origin and _is_loopback(request.host_name.strip("[]"))


class _RejectionHandler(RequestHandler):
    """Answers any request with `status` and `message`."""

    def initialize(self, status: HTTPStatus, message: str) -> None:
        self._status, self._message = status, message

    @override
    def check_xsrf_cookie(self) -> None:
        """Skip the check, whose error would replace the rejection."""

    @override
    def prepare(self) -> None:
        self.set_status(self._status)
        self.set_header("Content-Type", "text/plain")
        if self._status == HTTPStatus.UNAUTHORIZED:
            self.set_header("WWW-Authenticate", 'Basic realm="flower"')
        self.finish(self._message)


class _MetricsHandler(RequestHandler):
    """Serves Flower's metrics and those of `collector`, which runs in `executor` as it blocks."""

    def initialize(self, collector: Collector, executor: ThreadPoolExecutor) -> None:
        self._collector, self._executor = collector, executor

    @override
    async def get(self) -> None:
        self.set_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
        loop = asyncio.get_running_loop()
        for collector in (REGISTRY, self._collector):
            self.write(await loop.run_in_executor(self._executor, generate_latest, collector))
