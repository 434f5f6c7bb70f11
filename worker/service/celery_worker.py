"""Celery's worker, adapted: how it handles signals, drains, reconnects and stops."""

import logging
import signal
from typing import Any

import redis
from celery import Celery, signals
from celery.apps.worker import Worker
from celery.concurrency.thread import TaskPool
from celery.exceptions import WorkerShutdown
from celery.platforms import EX_FAILURE, EX_OK
from celery.worker import state
from celery.worker.consumer import Consumer

from ...common.errors import MetaloomError
from ...common.messaging.broker import Broker
from ...common.messaging.redis_keys import get_shared_queue_name, get_worker_queue_name
from ...common.messaging.results import WorkerInfo
from .job_consumer import JobConsumer

logger = logging.getLogger(__name__)

_POLL_INTERVAL_SECONDS = 0.1
_HANDLED_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)


class _NotifyingTaskPool(TaskPool):
    """A thread pool that wakes Celery's event loop when a task finishes.

    Otherwise the loop would sleep until its next timer before it used the idle thread.
    """

    event_loop: Any  # Kombu's global reference to it is cleared when the connection is lost

    def register_with_event_loop(self, event_loop: Any) -> None:
        """Store the event loop."""
        self.event_loop = event_loop

    def on_apply(self, *args: Any, **kwargs: Any) -> Any:
        """Start a task, and schedule an empty callback on the event loop for when it finishes."""
        result = super().on_apply(*args, **kwargs)
        result.f.add_done_callback(lambda _: self.event_loop.call_soon(lambda: None))
        return result


class _ReconnectingConsumer(Consumer):
    """Reconnects once Redis accepts writes again, unless the error is permanent."""

    def connect(self) -> Any:
        """Connect to Redis. After an error, first wait until Redis has accepted a heartbeat.

        A replica or a full server accepts connections, so Celery would retry without any delay.
        """
        if self.restart_count:
            published = self.controller.job_consumer.heartbeat.published
            published.clear()
            while not published.wait(_POLL_INTERVAL_SECONDS):
                state.maybe_shutdown()
        return super().connect()

    def on_connection_error_after_connected(self, error: Exception) -> None:
        """Prepare to reconnect, or stop the worker if its ACL user lacks a permission."""
        if isinstance(error, redis.exceptions.NoPermissionError):
            self.controller.fatal_error = error
            raise WorkerShutdown(EX_FAILURE)
        super().on_connection_error_after_connected(error)


class CeleryWorker(Worker):
    """Passes the tasks in the shared queue and in `worker`'s own queue to `job_consumer`."""

    def __init__(
        self, app: Celery, broker: Broker, worker: WorkerInfo, job_consumer: JobConsumer
    ) -> None:
        self.job_consumer = job_consumer
        self.fatal_error: Exception | None = None
        self._broker = broker
        self._queue_names = [get_shared_queue_name(), get_worker_queue_name(worker.name)]
        self._is_interrupted = False
        app.conf.update(
            # It affects only tasks that are acknowledged late; if unset, Celery warns about it.
            worker_cancel_long_running_tasks_on_connection_loss=True,
            # After a reconnection, Celery would use fewer slots until tasks had finished.
            worker_enable_prefetch_count_reduction=False,
            worker_hijack_root_logger=False,
            worker_redirect_stdouts=False,
        )
        super().__init__(
            app=app,
            hostname=worker.name,
            queues=self._queue_names,
            consumer_cls=_ReconnectingConsumer,
            pool_cls=_NotifyingTaskPool,
            concurrency=worker.slot_count,
            loglevel="WARNING",
            quiet=True,
            without_gossip=True,
            without_mingle=True,
        )

    def run_until_stopped(self) -> None:
        """Run until the worker has drained, or is stopped by SIGTERM, SIGHUP or remote control.

        Raises `KeyboardInterrupt` after SIGINT, and `MetaloomError` if anything else stopped it.
        """
        previous_handlers = {number: signal.getsignal(number) for number in _HANDLED_SIGNALS}
        signals.worker_shutting_down.connect(self._handle_signal)
        try:
            self.start()
        finally:
            signals.worker_shutting_down.disconnect(self._handle_signal)
            state.should_stop = state.should_terminate = None  # global, so they affect a later call
            for number, handler in previous_handlers.items():
                signal.signal(number, handler or signal.SIG_DFL)
        if self._is_interrupted:
            raise KeyboardInterrupt
        if self.fatal_error:
            raise MetaloomError(self._broker.format_error(self.fatal_error))
        # Celery does not raise a fatal error. After a cold shutdown, `exitcode` is None.
        if self.exitcode != EX_OK:
            raise MetaloomError(f"worker {self.hostname} stopped abnormally; see the log above")

    def install_platform_tweaks(self, worker: Worker) -> None:
        """Install the signal handlers. SIGHUP acts as SIGTERM unless it is ignored, as by nohup."""
        is_ignored = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        super().install_platform_tweaks(worker)
        handler = signal.SIG_IGN if is_ignored else signal.getsignal(signal.SIGTERM)
        signal.signal(signal.SIGHUP, handler)

    def on_consumer_ready(self, consumer: Consumer) -> None:
        """Log that the worker is ready, and start to poll for a drain request."""
        super().on_consumer_ready(consumer)
        self.timer.call_repeatedly(_POLL_INTERVAL_SECONDS, self._drain_if_requested)
        logger.info("%s is ready on %s; slots: %d", self.hostname, self._broker, self.concurrency)

    def on_close(self) -> None:
        """Hand the running jobs back, as Celery would wait for them even after a fatal error."""
        self.job_consumer.stop_jobs()
        super().on_close()

    def _handle_signal(self, sig: str, **_: Any) -> None:
        self._is_interrupted |= sig == "SIGINT"
        self.job_consumer.stop_jobs()

    def _drain_if_requested(self) -> None:
        """Stop consuming, and shut down after the last task. Flower gets events until then."""
        if not self.job_consumer.heartbeat.is_drain_requested:
            return
        while self._queue_names:
            self.consumer.cancel_task_queue(self._queue_names.pop())
        self.job_consumer.heartbeat.report_draining()
        if not state.reserved_requests and state.should_stop is None:
            state.should_stop = EX_OK
