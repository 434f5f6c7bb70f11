"""Fixtures that start workers and send them single jobs, without a scheduler."""

import socket

import msgspec
import pytest
from metaloom.common.config.settings import EvaluationProtocol, ResourceLimits
from metaloom.common.messaging.broker import Broker
from metaloom.common.messaging.celery_app import TASK_NAME, create_celery_app
from metaloom.common.messaging.heartbeat import Heartbeat
from metaloom.common.messaging.jobs import EvaluateJob
from metaloom.common.messaging.redis_keys import CHUNK_COUNT_FIELD, RESULT_FIELD
from metaloom.common.messaging.results import JobFinished, ResultMessage

from processes import wait_until
from synthetic_data import load_dataset, make_faulty_algorithm, make_plants

CAMPAIGN_ID = "test"
CHUNK_BYTES = 2**16


class JobClient:
    """The scheduler's side of the wire protocol, on `server`."""

    def __init__(self, server):
        self._redis = server.client
        self._broker = Broker.from_url(server.url)
        self._keys = self._broker.keys.get_campaign_keys(CAMPAIGN_ID)
        self._redis.xadd(self._keys.results, {RESULT_FIELD: ""}, maxlen=0, approximate=False)

    def submit_job(self, frame=None, *, required_tags=(), **fault_parameters):
        """Send a job of two runs of a `FaultyClassifier`, and return its ID."""
        dataset = load_dataset({"plants": make_plants() if frame is None else frame}).dataset
        content = dataset.to_parquet()
        offsets = range(0, len(content), CHUNK_BYTES)
        fields = dict(enumerate(content[offset : offset + CHUNK_BYTES] for offset in offsets))
        fields[CHUNK_COUNT_FIELD] = len(offsets)
        self._redis.hset(self._keys.get_dataset_key(dataset.hash), mapping=fields)
        job = EvaluateJob(
            dataset_hash=dataset.hash,
            dataset_name="plants",
            protocol=EvaluationProtocol(folds=2),
            limits=ResourceLimits(),
            required_tags=required_tags,
            target_index=dataset.target_index,
            target_name="class",
            algorithms={"other": make_faulty_algorithm(**fault_parameters)},
            runs=[("other", 0), ("other", 1)],
        )
        self._redis.hset(self._keys.jobs, job.id, msgspec.json.encode(job))
        app = create_celery_app(self._broker)
        task = app.amqp.as_task_v2(job.id, TASK_NAME, [CAMPAIGN_ID, job.id], argsrepr=job.title)
        with app.connection_for_write() as connection:
            app.amqp.Producer(connection).publish(
                task.body,
                routing_key=app.conf.task_default_queue,
                headers=task.headers,
                **task.properties,
            )
        return job.id

    def cancel_job(self, job_id):
        self._redis.hdel(self._keys.jobs, job_id)

    def read_results(self, job_id):
        messages = [
            msgspec.json.decode(fields[RESULT_FIELD], type=ResultMessage)
            for _, fields in self._redis.xrange(self._keys.results)
        ]
        return [message.result for message in messages if message.job_id == job_id]

    def wait_for_outcome(self, job_id):
        wait_until(lambda: any(isinstance(item, JobFinished) for item in self.read_results(job_id)))
        return self.read_results(job_id)[-1].outcome

    def read_heartbeat(self, name="w1"):
        """Return the heartbeat of the worker `name` on this host, or None."""
        key = self._broker.keys.get_heartbeat_key(f"{name}@{socket.gethostname()}")
        payload = self._redis.get(key)
        return payload and msgspec.json.decode(payload, type=Heartbeat)

    def wait_for_lease(self, job_id):
        wait_until(lambda: job_id in self.read_heartbeat().job_ids)


@pytest.fixture
def create_job_client():
    return JobClient


@pytest.fixture
def job_client(server):
    return JobClient(server)


@pytest.fixture
def start_worker(start, server):
    """A function that starts the worker "w1", and waits until it is ready."""

    def start_ready_worker(*options, broker_url=server.url, slot_count=1, **environment):
        options = "--name", "w1", "--concurrency", slot_count, *options
        options += "--broker", broker_url, "--allow", "faulty_estimators"
        worker = start("worker", *options, **environment)
        worker.wait_for_output("is ready")
        return worker

    return start_ready_worker


@pytest.fixture
def pause_path(tmp_path):
    """A path for `FAULT_PAUSE_FILE`. Fits wait while the file exists, as it does at first."""
    path = tmp_path / "pause"
    path.touch()
    return path
