"""Estimators that do their work in descendant processes, and that fail in debuggable ways."""

import ctypes
import multiprocessing
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_info

BURN_SECONDS = 0.2


def build_burn_code(seconds):
    return (
        "import time\n"
        f"end_time = time.process_time() + {seconds}\n"
        "while time.process_time() < end_time: pass\n"
    )


def burn_cpu_and_warn():
    warnings.warn("from a pool", stacklevel=1)
    exec(build_burn_code(BURN_SECONDS))


def start_python(code, **options):
    return subprocess.Popen([sys.executable, "-S", "-c", code], **options)


def start_orphan(code):
    """Run `code` in a new session, in a process whose parent has exited. Wait until it prints."""
    code = f"import os\nif os.fork(): os._exit(0)\nos.setsid()\n{code}"
    start_python(code, stdout=subprocess.PIPE).stdout.readline()


class ParallelClassifier(DummyClassifier):
    """Calls each of the methods named in `steps` from `fit`."""

    def __init__(self, steps=(), marker_path=None):
        super().__init__()
        self.steps = steps
        self.marker_path = marker_path

    def fit(self, X, y):
        for step in self.steps:
            getattr(self, step)()
        return super().fit(X, y)

    # Each of these uses 2 * BURN_SECONDS of CPU time.

    def burn_in_joblib(self):
        Parallel(n_jobs=2)(delayed(burn_cpu_and_warn)() for _ in range(2))

    def burn_in_pool(self):
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.starmap(burn_cpu_and_warn, [(), ()])

    def burn_in_subprocess(self):
        start_python(build_burn_code(2 * BURN_SECONDS)).wait()

    def burn_in_orphan(self):
        start_orphan(build_burn_code(2 * BURN_SECONDS) + "print(flush=True); time.sleep(600)")

    def burn_forever(self):
        start_orphan("print(flush=True)\n" + build_burn_code(600))

    # Memory

    def allocate_in_subprocesses(self):
        """Hold 150 MiB in each of two processes."""
        for _ in range(2):
            start_python("import time; data = b'x' * (150 << 20); time.sleep(600)")

    def share_with_forks(self):
        """Hold the same 150 MiB in four processes, for long enough that it is measured."""
        array = np.ones(150 << 17)
        with multiprocessing.get_context("fork").Pool(3) as pool:
            pool.map(time.sleep, [1] * 3)
        del array

    # Termination

    def terminate_subprocess(self):
        process = start_python("import time; time.sleep(600)")
        process.terminate()
        process.wait()

    def wait_for_subprocess(self):
        process = start_python("import time; time.sleep(600)")
        self.write_marker()
        raise RuntimeError(f"the subprocess exited with {process.wait()}")

    def start_sleepers(self):
        """Start a subprocess, a fork, and an orphan in another session."""
        start_python("import time; time.sleep(600)")
        multiprocessing.get_context("fork").Process(target=time.sleep, args=[600]).start()
        start_orphan("import time; print(flush=True); time.sleep(600)")

    def write_marker(self):
        Path(self.marker_path).write_text(str(os.getpid()))

    def wait_until_marker_deleted(self):
        while Path(self.marker_path).exists():
            time.sleep(0.05)

    # Failures

    def hang(self):
        ctypes.PyDLL(None).sleep(600)  # holds the GIL

    def segfault(self):
        ctypes.string_at(0)

    def exhaust_memory(self):
        raise MemoryError

    def warn(self):
        for _ in range(100):
            warnings.warn(f"gap is {np.random.random() + 1:.3e}", RuntimeWarning, stacklevel=1)

    def raise_error(self):
        local_value = 42
        raise ValueError(f"{object()} failed in pid {os.getpid()} with {local_value}")

    def flood(self):
        for index in range(100):
            warnings.warn(f"{index} " + "x" * 10**4, stacklevel=1)
        raise ValueError("\udcff" + "x" * 10**6)

    def call_breakpoint(self):
        breakpoint()

    def check_thread_count(self):
        assert {library["num_threads"] for library in threadpool_info()} == {1}


class OddRowCountClassifier(DummyClassifier):
    """Raises an exception if the number of training rows is even."""

    def fit(self, X, y):
        row_count = len(X)
        if row_count % 2 == 0:
            raise ValueError("the row count is even")
        return super().fit(X, y)
