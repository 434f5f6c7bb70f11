"""Publish Celery tasks, and detect the jobs that are neither queued nor leased."""

import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Sequence, Set
from contextlib import suppress
from typing import Any

import msgspec
import redis
from kombu.exceptions import KombuError

from ...common.messaging.broker import Broker
from ...common.messaging.celery_app import TASK_NAME, create_celery_app
from ...common.messaging.jobs import Job
from ...common.messaging.redis_keys import get_shared_queue_name
from .worker_registry import LOST_JOB_TIMEOUT_SECONDS

BROKER_ERRORS = (redis.RedisError, KombuError)
# The number of messages that each check reads from the consumed end of a queue.
_PEEK_COUNT = 8
# If they all belong to other campaigns, the whole queue is read, but at most at this mean rate.
_MAX_MESSAGES_READ_PER_SECOND = 500
# Deletes the tasks whose IDs are in ARGV from a list in one atomic pass, and returns those IDs.
_REMOVE_TASKS_SCRIPT = """
local is_selected, removed_ids = {}, {}
for _, id in ipairs(ARGV) do is_selected[id] = true end
local messages = redis.call('LRANGE', KEYS[1], 0, -1)
redis.call('DEL', KEYS[1])
for _, message in ipairs(messages) do
    local _, id = pcall(function() return cjson.decode(message).headers.id end)
    if is_selected[id] then
        table.insert(removed_ids, id)
    else
        redis.call('RPUSH', KEYS[1], message)
    end
end
return removed_ids
"""


class _TaskHeaders(msgspec.Struct):
    id: str


class _TaskMessage(msgspec.Struct):
    headers: _TaskHeaders


def _decode_job_id(message: bytes) -> str:
    """Return the job ID in a raw Celery message, or "" if the message is not a task."""
    try:
        return msgspec.json.decode(message, type=_TaskMessage).headers.id
    except ValueError:
        return ""


class TaskQueues:
    """One campaign's tasks in the Celery queues, which other campaigns share.

    A queue is first in, first out. The campaign's oldest task in it therefore shows that all
    earlier ones have left, and the rest of the queue need not be read.
    """

    def __init__(self, broker: Broker, client: Any, campaign_id: str) -> None:
        self._broker = broker
        self._redis = client
        self._campaign_id = campaign_id
        self._celery_app = create_celery_app(broker)
        self._producer: Any = None
        # The jobs that may still be queued: by queue name, oldest first, and the inverse mapping.
        self._queued_ids: dict[str, OrderedDict[str, None]] = defaultdict(OrderedDict)
        self._queue_names: dict[str, str] = {}
        self._dequeued_ids: set[str] = set()  # each of these needs a lease
        self._missing_since: dict[str, float] = {}  # by job ID
        self._next_full_read_times: dict[str, float] = defaultdict(float)  # by queue name

    def get_queue_names(self) -> list[str]:
        """Return the names of the queues that may hold a task of this campaign."""
        return list(self._queued_ids)

    def publish_tasks(self, routes: Sequence[tuple[Job, str]]) -> None:
        """Publish a task for each job to its queue, in one round trip.

        After an error, delivery is uncertain. The jobs are tracked anyway, and `find_lost_jobs`
        returns those that did not arrive.
        """
        for job, queue_name in routes:
            self._track_job(job.id, queue_name)
        if self._producer is None:
            connection = self._celery_app.connection_for_write(self._broker.url)
            connection.ensure_connection(max_retries=0)  # by default, Kombu blocks and retries
            self._producer = self._celery_app.amqp.Producer(connection)
        with self._producer.batch(max_size=len(routes)):
            for job, queue_name in routes:
                # The task holds only IDs: the worker reads the job anyway, to detect cancellation.
                task = self._celery_app.amqp.as_task_v2(
                    job.id,
                    TASK_NAME,
                    [self._campaign_id, job.id],
                    argsrepr=job.title,
                    kwargsrepr="{}",
                    ignore_result=True,
                )
                self._producer.publish(
                    task.body, routing_key=queue_name, headers=task.headers, **task.properties
                )

    def adopt_jobs(self, job_ids: Set[str]) -> None:
        """Track jobs that an earlier scheduler published.

        Those that wait in a dedicated queue time out as lost, and are then routed again.
        """
        queue_name = get_shared_queue_name()
        for job_id in self._read_job_ids(queue_name):
            if job_id in job_ids:
                self._track_job(job_id, queue_name)
        self._dequeued_ids.update(job_ids - self._queue_names.keys())

    def forget_job(self, job_id: str) -> None:
        """Stop tracking a job."""
        self._dequeued_ids.discard(job_id)
        if queue_name := self._queue_names.pop(job_id, None):
            del self._queued_ids[queue_name][job_id]
            if not self._queued_ids[queue_name]:
                del self._queued_ids[queue_name]

    def remove_tasks(self, queue_name: str) -> list[str]:
        """Delete this campaign's tasks from a queue, and return their job IDs, oldest first."""
        queue_key = self._broker.keys.get_queue_key(queue_name)
        queued_ids = self._queued_ids.get(queue_name, ())
        response = self._redis.eval(_REMOVE_TASKS_SCRIPT, 1, queue_key, *queued_ids)
        job_ids = [job_id.decode() for job_id in reversed(response)]
        for job_id in job_ids:
            self.forget_job(job_id)
        return job_ids

    def find_lost_jobs(self, leased_ids: Set[str]) -> list[str]:
        """Return the jobs that have been neither queued nor in `leased_ids` for the timeout."""
        now = time.monotonic()
        for job_id in self._queue_names.keys() & leased_ids:
            self._mark_dequeued(job_id)
        queue_names = self.get_queue_names()
        pipeline = self._redis.pipeline(transaction=False)
        for queue_name in queue_names:
            pipeline.lrange(self._broker.keys.get_queue_key(queue_name), -_PEEK_COUNT, -1)
        for queue_name, messages in zip(queue_names, pipeline.execute(), strict=True):
            self._update_queue(queue_name, [_decode_job_id(item) for item in reversed(messages)])
        self._missing_since = {
            job_id: self._missing_since.get(job_id, now)
            for job_id in self._dequeued_ids - leased_ids
        }
        return [
            job_id
            for job_id, missing_since in self._missing_since.items()
            if now - missing_since > LOST_JOB_TIMEOUT_SECONDS
        ]

    def disconnect(self) -> None:
        """Close Kombu's connection, and restart the timers of missing jobs.

        After a Redis error the workers need time to reconnect too, and their jobs must not time
        out meanwhile.
        """
        self._missing_since = {}
        if self._producer is not None:
            with suppress(*BROKER_ERRORS, OSError):
                self._producer.connection.release()
            self._producer = None

    def _track_job(self, job_id: str, queue_name: str) -> None:
        self._queued_ids[queue_name][job_id] = None
        self._queue_names[job_id] = queue_name

    def _mark_dequeued(self, job_id: str) -> None:
        self.forget_job(job_id)
        self._dequeued_ids.add(job_id)

    def _update_queue(self, queue_name: str, peeked_ids: list[str]) -> None:
        """Mark the jobs that have left a queue, given the oldest `peeked_ids` in it."""
        queued_ids = self._queued_ids[queue_name]

        def find_own_id(job_ids: Iterable[str]) -> str | None:
            return next((job_id for job_id in job_ids if job_id in queued_ids), None)

        oldest_id = find_own_id(peeked_ids)
        if oldest_id is None and len(peeked_ids) == _PEEK_COUNT:
            if time.monotonic() < self._next_full_read_times[queue_name]:
                return
            job_ids = self._read_job_ids(queue_name)
            delay_seconds = len(job_ids) / _MAX_MESSAGES_READ_PER_SECOND
            self._next_full_read_times[queue_name] = time.monotonic() + delay_seconds
            oldest_id = find_own_id(job_ids)
        while queued_ids and (job_id := next(iter(queued_ids))) != oldest_id:
            self._mark_dequeued(job_id)

    def _read_job_ids(self, queue_name: str) -> list[str]:
        """Return the ID of every task in a queue, oldest first."""
        messages = self._redis.lrange(self._broker.keys.get_queue_key(queue_name), 0, -1)
        return [_decode_job_id(message) for message in reversed(messages)]
