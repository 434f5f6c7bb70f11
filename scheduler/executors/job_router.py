"""Choose the queue for each job, and hold the jobs that no worker can take yet."""

import heapq
import itertools
from collections import Counter, deque
from dataclasses import dataclass

from ...common.messaging.jobs import Job
from ...common.messaging.redis_keys import get_shared_queue_name, get_worker_queue_name
from ...common.messaging.results import WorkerInfo
from .worker_health import Requirements, WorkerHealthTracker

# A worker is assigned no more than this, so that the remaining jobs can go to one that joins later.
_MAX_DEDICATED_JOBS_PER_SLOT = 2


@dataclass
class _Route:
    """The workers for one set of requirements."""

    candidates: dict[str, WorkerInfo]  # by name
    # The excluded workers that could otherwise run the jobs. Each is checked once for a due probe.
    probe_names: list[str]
    # A heap of (load, name). A load that has since grown is corrected when it reaches the top.
    loads: list[tuple[float, str]]


class JobRouter:
    """Routes jobs in groups with equal requirements, so a waiting job costs no time.

    A job goes to the shared queue if every worker may run it, and otherwise to the dedicated queue
    of the least loaded worker that may.
    """

    def __init__(self, health: WorkerHealthTracker) -> None:
        self._health = health
        self._health_revision = health.revision
        self._shared_queue_name = get_shared_queue_name()
        self._workers: list[WorkerInfo] = []
        self._sequence_numbers = itertools.count()
        self._waiting_jobs: dict[Requirements, deque[tuple[int, Job]]] = {}
        self._routes: dict[Requirements, _Route] = {}  # a cache
        self._assigned_names: dict[str, str] = {}  # the worker's name, by job ID
        self._assigned_counts: Counter[str] = Counter()  # by worker name

    def set_workers(self, workers: list[WorkerInfo]) -> None:
        """Replace the workers that accept jobs. Call it regularly, because it triggers probes."""
        self._workers = workers
        self._routes.clear()

    def add_job(self, job: Job) -> None:
        """Hold `job` until `route_jobs` finds a queue for it."""
        group = self._waiting_jobs.setdefault(self._health.get_requirements(job), deque())
        group.append((next(self._sequence_numbers), job))

    def release_job(self, job_id: str) -> None:
        """Free the capacity that a routed job uses."""
        if worker_name := self._assigned_names.pop(job_id, None):
            self._assigned_counts[worker_name] -= 1
            for route in self._routes.values():
                if worker := route.candidates.get(worker_name):
                    heapq.heappush(route.loads, (self._get_load(worker), worker_name))

    def route_jobs(self) -> list[tuple[Job, str]]:
        """Remove the jobs that can be sent now, and return each with the name of its queue.

        They keep their order across groups, so that the jobs of one label finish together.
        """
        routed_jobs = []
        group_heads = sorted((group[0][0], key) for key, group in self._waiting_jobs.items())
        while group_heads:
            _, requirements = heapq.heappop(group_heads)
            group = self._waiting_jobs[requirements]
            if queue_name := self._select_queue(group[0][1].id, requirements):
                routed_jobs.append((group.popleft()[1], queue_name))
                if group:
                    heapq.heappush(group_heads, (group[0][0], requirements))
                else:
                    del self._waiting_jobs[requirements]
        return routed_jobs

    def find_unmet_requirements(self) -> Requirements | None:
        """Return the requirements of a waiting job that no worker may run, if there is one."""
        unmet = [item for item in self._waiting_jobs if not self._get_route(item).candidates]
        return min(unmet, key=lambda requirements: requirements.capability, default=None)

    def _get_route(self, requirements: Requirements) -> _Route:
        if self._health_revision != self._health.revision:
            self._health_revision = self._health.revision
            self._routes.clear()
        if requirements not in self._routes:
            candidates = self._health.select_workers(requirements, self._workers)
            # A retry needs a reliable worker, so it is a probe only if there is none.
            can_probe = not (requirements.failed_worker_names and candidates)
            probe_names = [
                worker.name
                for worker in (self._workers if can_probe else ())
                if self._health.get_exclusion(worker.name, requirements.capability)
                and requirements.tags.issubset(worker.tags)
            ]
            self._routes[requirements] = _Route(
                {worker.name: worker for worker in candidates},
                probe_names,
                sorted((self._get_load(worker), worker.name) for worker in candidates),
            )
        return self._routes[requirements]

    def _select_queue(self, job_id: str, requirements: Requirements) -> str | None:
        """Return the name of the queue for a job, or None if it must wait."""
        route = self._get_route(requirements)
        while route.probe_names:
            worker_name = route.probe_names.pop()
            if self._health.start_probe(worker_name, requirements.capability):
                return self._assign_job(job_id, worker_name)
        # A worker without the tags may join at any time, and would consume the shared queue.
        if 0 < len(route.candidates) == len(self._workers) and not requirements.tags:
            return self._shared_queue_name
        candidate_name = self._find_least_loaded(route)
        return self._assign_job(job_id, candidate_name) if candidate_name else None

    def _find_least_loaded(self, route: _Route) -> str | None:
        """Return the name of the least loaded candidate, or None if all are at capacity."""
        while route.loads:
            recorded_load, worker_name = route.loads[0]
            load = self._get_load(route.candidates[worker_name])
            if load == recorded_load:
                return worker_name if load <= _MAX_DEDICATED_JOBS_PER_SLOT else None
            heapq.heapreplace(route.loads, (load, worker_name))
        return None

    def _get_load(self, worker: WorkerInfo) -> float:
        """Return the worker's dedicated jobs per slot, if it were assigned one more."""
        return (self._assigned_counts[worker.name] + 1) / max(worker.slot_count, 1)

    def _assign_job(self, job_id: str, worker_name: str) -> str:
        self._assigned_names[job_id] = worker_name
        self._assigned_counts[worker_name] += 1
        return get_worker_queue_name(worker_name)
