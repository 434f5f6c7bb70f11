"""Keep idle local processes for the next executor, which saves their seconds of imports."""

import os
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.util import Finalize

from ...worker.process.supervisor import ProcessSupervisor

IDLE_TIMEOUT_SECONDS = 60
# A process that imported any other package is not kept: its code may be edited between two calls.
_REUSABLE_PACKAGES = frozenset({"lightgbm", "xgboost"})


class _IdlePool:
    """The idle supervisors, each with the settings that it started with and its expiry timer."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: dict[ProcessSupervisor, tuple[object, threading.Timer]] = {}
        self._finalizer: object = None

    def take_supervisor(self, key: object) -> ProcessSupervisor | None:
        """Return a supervisor that was added with `key`, and close those with another key."""
        with self._lock:
            stale = [item for item, (item_key, _) in self._entries.items() if item_key != key]
            supervisor = next((item for item in self._entries if item not in stale), None)
            if supervisor:
                self._entries.pop(supervisor)[1].cancel()
        for item in stale:
            self._close_supervisor(item)
        return supervisor

    def add_supervisor(self, supervisor: ProcessSupervisor, key: object) -> None:
        timer = threading.Timer(IDLE_TIMEOUT_SECONDS, self._close_supervisor, [supervisor])
        timer.daemon = True
        with self._lock:
            # Unlike `atexit`, this also runs before a pool's worker waits for its children.
            self._finalizer = self._finalizer or Finalize(None, self.close, exitpriority=0)
            self._entries[supervisor] = key, timer
        timer.start()

    def close(self) -> None:
        for supervisor in list(self._entries):
            self._close_supervisor(supervisor)

    def _close_supervisor(self, supervisor: ProcessSupervisor) -> None:
        with self._lock:
            entry = self._entries.pop(supervisor, None)
        if entry:
            entry[1].cancel()
            supervisor.close()


_pools: dict[int, _IdlePool] = {}  # by process ID, because a fork must not use its parent's


def _get_key(slot_count: int) -> object:
    """Return what a new process would inherit. Importing scikit-learn sets the KMP_ variables."""
    variables = {name: text for name, text in os.environ.items() if not name.startswith("KMP_")}
    return slot_count, variables, list(sys.path)


def start_idle_processes(slot_count: int) -> None:
    """Start the processes of a later executor now, so that their imports overlap other work."""
    with ExitStack() as stack:
        for _ in range(slot_count):
            stack.enter_context(open_supervisor((), slot_count))


@contextmanager
def open_supervisor(
    allowed_packages: Collection[str], slot_count: int
) -> Iterator[ProcessSupervisor]:
    """Yield an idle supervisor or a new one. Keep it afterwards, if its process can be reused."""
    pool = _pools.setdefault(os.getpid(), _IdlePool())
    is_reusable = _REUSABLE_PACKAGES.issuperset(allowed_packages)
    key = _get_key(slot_count)
    supervisor = pool.take_supervisor(key) if is_reusable else None
    supervisor = supervisor or ProcessSupervisor(
        _REUSABLE_PACKAGES if is_reusable else allowed_packages, slot_count
    )
    try:
        yield supervisor
    except BaseException:
        supervisor.close()
        raise
    if is_reusable and supervisor.is_running:
        pool.add_supervisor(supervisor, key)
    else:
        supervisor.close()


def close_idle_processes() -> None:
    """End the idle processes now, instead of after `IDLE_TIMEOUT_SECONDS`."""
    if pool := _pools.get(os.getpid()):
        pool.close()
