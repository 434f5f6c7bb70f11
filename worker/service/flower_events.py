"""Record Celery's events for Flower in bounded memory."""

import logging
import threading
import time
from collections import defaultdict
from typing import Any

from celery.events import EventReceiver
from flower.events import Events

logger = logging.getLogger(__name__)

MAX_TASK_COUNT = 20_000
MAX_WORKER_COUNT = 5_000
MAX_OFFLINE_WORKER_COUNT = 100
MAX_PENDING_EVENT_COUNT = 1_000
EVICTION_INTERVAL_EVENTS = 1_000
RECONNECT_INTERVAL_SECONDS = 2


class BoundedEvents(Events):
    """Flower's event receiver, with a limit on everything that it stores.

    Flower limits only its tasks and worker records. Its counters, Prometheus series and inspection
    results would grow with every worker name, and each start of a worker generates a new name.
    """

    def __init__(self, app: Any, io_loop: Any, max_task_count: int = MAX_TASK_COUNT) -> None:
        super().__init__(
            app,
            io_loop,
            enable_events=False,  # a periodic broadcast; workers always send events
            max_tasks_in_memory=max_task_count,
            max_workers_in_memory=MAX_WORKER_COUNT,
        )
        # The cache of Flower's inspector, by worker name.
        self.inspected_workers: dict[str, dict[str, Any]] = defaultdict(dict)
        self._pending_events = threading.Semaphore(MAX_PENDING_EVENT_COUNT)

    def run(self) -> None:
        """Receive events, and reconnect at a fixed interval after any error.

        Flower doubles the interval without limit, and would miss events long after an outage.
        """
        while True:
            try:
                # Kombu retries in two places, with a backoff that reaches 30 s. Both are disabled.
                with self.capp.connection(transport_options={"max_retries": 0}) as connection:
                    receiver = EventReceiver(connection, {"*": self.on_event}, app=self.capp)
                    receiver.connect_max_retries = 0
                    # The wake-up broadcast would retry in the same way. Heartbeats replace it.
                    receiver.capture(limit=None, timeout=None, wakeup=False)
            except Exception as error:
                logger.warning("cannot receive events; reconnecting: %s", error)
                time.sleep(RECONNECT_INTERVAL_SECONDS)

    def on_event(self, event: dict[str, Any]) -> None:
        """Pass `event` from the receiver's thread to the I/O loop. Block while that loop lags."""
        self._pending_events.acquire()
        self.io_loop.add_callback(self._record_event, event)

    def _record_event(self, event: dict[str, Any]) -> None:
        self._pending_events.release()
        self.state.event(event)
        if self.state.event_count % EVICTION_INTERVAL_EVENTS == 0:
            self._evict_offline_workers()

    def _evict_offline_workers(self) -> None:
        """Delete all data of the offline workers, except for the most recently seen ones."""
        state = self.state
        workers = state.workers.data  # reading it does not reorder the LRU cache
        tables = (workers, state.counter, state.tasks_by_worker, self.inspected_workers)
        online_names = {name for name, worker in workers.items() if worker.alive}
        offline_names = sorted(
            set().union(*tables) - online_names,
            key=lambda name: getattr(workers.get(name), "timestamp", 0),
            reverse=True,
        )
        if evicted_names := set(offline_names[MAX_OFFLINE_WORKER_COUNT:]):
            state.metrics.remove_workers(evicted_names)
            for table in tables:
                for name in evicted_names:
                    table.pop(name, None)
