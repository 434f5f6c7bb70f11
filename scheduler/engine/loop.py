"""The scheduler loop: plan, commit, submit and receive, until the work or the budget ends.

Data flows one way: planner, job builder, dispatcher, executor, result recorder, planner.
"""

import threading
from collections import defaultdict, deque
from collections.abc import Iterable

from threadpoolctl import threadpool_limits

from ...common.config.settings import ResourceLimits
from ...common.errors import MetaloomError
from ...common.messaging.jobs import DescribeJob, EvaluateJob
from ..executors.base import Executor
from ..storage.control_file import ControlState, read_control_state
from ..storage.writer import CampaignWriter
from .dispatcher import POLL_SECONDS, Dispatcher
from .job_builder import JobBuilder
from .pending_label import PendingLabel
from .planner import LabelRequest, Planner
from .progress import ProgressListener
from .progress_reporter import ProgressReporter
from .result_recorder import CampaignJob, ResultRecorder
from .signals import defer_interrupts
from .suspension import SuspensionPolicy


class SchedulerLoop:
    """Collects the labels that `planner` requests, with `limits` on each run.

    With `suspend_failing`, an algorithm that fails on its first problems gets no more jobs.
    """

    def __init__(
        self,
        writer: CampaignWriter,
        executor: Executor,
        planner: Planner,
        limits: ResourceLimits,
        listener: ProgressListener,
        *,
        suspend_failing: bool = True,
    ) -> None:
        problems = writer.get_problems()
        self._writer, self._executor, self._planner = writer, executor, planner
        self._listener = listener
        self._builder = JobBuilder(writer.settings, problems, limits)
        families = planner.pool.catalogue.family.tolist()
        self._suspension = SuspensionPolicy(writer, families, enabled=suspend_failing)
        self._recorder = ResultRecorder(writer, problems, self._suspension)
        self._control = ControlState()
        self._dispatcher = Dispatcher[CampaignJob](executor, self._recorder)
        self._reporter = ProgressReporter(writer, executor, planner, self._recorder, listener)
        # By problem: the jobs that an earlier scheduler left with the workers.
        self._recovered_jobs: dict[int, list[EvaluateJob]] = defaultdict(list)
        # Opened one at a time, because an open label holds its stored runs in memory.
        self._unfinished_requests: deque[LabelRequest] = deque()

    def run(self) -> None:
        """Run until there is no more work or the CPU budget is spent.

        On a signal it commits the finished runs, and then raises KeyboardInterrupt. It raises
        MetaloomError if every algorithm is suspended.
        """
        # The cores belong to the workers; native threads here would only compete with them.
        with defer_interrupts() as stop_requested, threadpool_limits(1):
            self._writer.stop_waiting_on(stop_requested)
            self._resume_work()
            self._process_jobs(stop_requested)
            self._receive_results(timeout=0)
            self._reporter.report_final_progress()
            self._commit_results()
            self._executor.cancel_jobs()
        if self._suspension.has_suspended_all:
            raise MetaloomError(
                "every algorithm is suspended; `metaloom status` shows why. Fix the cause, then "
                "run the same command with --retry-failed"
            )
        if not self._can_continue() and not self._planner.pool.completed_problems:
            self._listener.show_notice(
                "the CPU budget ended before the first label was complete; a higher --cpu-budget "
                "continues from the finished runs"
            )

    def _process_jobs(self, stop_requested: threading.Event) -> None:
        while not stop_requested.is_set() and self._can_continue():
            if not self._control.is_paused:
                self._dispatcher.stage_jobs(refill_queue=self._plan_jobs)
            self._commit_results()  # a choice is stored before its jobs are sent
            if self._dispatcher.is_idle and not self._control.is_paused:
                return
            self._dispatcher.submit_staged_jobs(self._get_remaining_seconds())
            self._receive_results(POLL_SECONDS)
            if self._reporter.is_report_due():
                self._apply_control_state()
                self._reporter.report_progress(is_paused=self._control.is_paused)

    def _can_continue(self) -> bool:
        remaining_seconds = self._get_remaining_seconds()
        has_budget = remaining_seconds is None or remaining_seconds > 0
        return has_budget and not self._suspension.has_suspended_all

    def _get_remaining_seconds(self) -> float | None:
        cpu_budget = self._planner.budget.cpu_seconds
        return cpu_budget - self._recorder.cpu_seconds if cpu_budget else None

    def _apply_control_state(self) -> None:
        """Follow `metaloom pause`, `resume` and `set-budget`."""
        control = read_control_state(self._writer.directory)
        if control != self._control:
            self._control = control
            self._planner.set_budget(control.apply_to_budget(self._planner.budget))

    def _resume_work(self) -> None:
        """Adopt the jobs that are still in flight, and queue all other unfinished work."""
        descriptions = self._planner.descriptions
        self._recorder.expect_descriptions(descriptions)
        recovered = self._recorder.filter_recovered_jobs(self._executor.recover_jobs())
        self._dispatcher.adopt_jobs(recovered)
        for job in recovered:
            problems = self._recorder.list_problems(job)
            if isinstance(job, DescribeJob):
                descriptions.take_problems(problems)
            else:
                self._recovered_jobs[problems[0]].append(job)
        chosen_problems = self._planner.pool.requested_fold_counts.nonzero()[0].tolist()
        self._enqueue_descriptions(
            self._planner.plan_descriptions() + descriptions.take_problems(chosen_problems)
        )
        for request in self._planner.list_unfinished_requests(self._dispatcher.get_capacity()):
            if request.problem in self._recovered_jobs:
                self._recorder.open_label(request)
            else:
                self._unfinished_requests.append(request)
        self._forward_events()
        self._receive_results(timeout=0)

    def _plan_jobs(self) -> bool:
        """Advance an idle label or start new work. Returns False if there is nothing to do."""
        if not self._recorder.idle_labels and not self._start_work():
            return False
        self._forward_events()
        return True

    def _start_work(self) -> bool:
        """Open a label or queue descriptions. Returns False if the planner has neither."""
        planner, spent_seconds = self._planner, self._recorder.cpu_seconds
        if self._unfinished_requests:
            self._recorder.open_label(planner.restrict_request(self._unfinished_requests.popleft()))
        elif problems := planner.plan_descriptions():
            self._enqueue_descriptions(problems)
        elif planner.is_describing:
            return False
        elif request := planner.plan_next_request(self._dispatcher.get_capacity(), spent_seconds):
            # Some strategies choose undescribed problems, whose labels no learner could use.
            self._enqueue_descriptions(planner.descriptions.take_problems([request.problem]))
            self._recorder.open_label(request)
        elif problems := planner.plan_extra_descriptions(spent_seconds):
            self._enqueue_descriptions(problems)
        else:
            return False
        return True

    def _enqueue_descriptions(self, problems: Iterable[int]) -> None:
        self._dispatcher.enqueue_jobs(self._builder.build_describe_jobs(problems))

    def _receive_results(self, timeout: float) -> None:
        self._dispatcher.receive_results(timeout)
        self._forward_events()

    def _forward_events(self) -> None:
        """Pass descriptions and complete labels to the planner, and queue labels' next stages."""
        while self._recorder.new_descriptions:
            self._planner.add_description(*self._recorder.new_descriptions.popleft())
        while self._recorder.idle_labels:
            label = self._recorder.idle_labels.popleft()
            if (scores := self._recorder.advance_label(label)) is None:
                self._enqueue_pending_runs(label)
            else:
                self._planner.add_label(label.request.problem, scores)

    def _enqueue_pending_runs(self, label: PendingLabel) -> None:
        request, runs = label.request, label.pending_runs.copy()
        for job in self._recovered_jobs.get(request.problem, ()):
            if self._dispatcher.is_in_flight(job):
                runs.difference_update(self._recorder.list_runs(job))
        self._dispatcher.enqueue_jobs(self._builder.build_evaluate_jobs(request, runs))

    def _commit_results(self) -> None:
        """Commit first: the executor may delete a result once it is acknowledged."""
        self._writer.commit()
        self._executor.acknowledge()
