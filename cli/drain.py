"""The `drain` command."""

from .. import api
from ..common.text import escape_control_characters
from .arguments import Options


def run_drain(options: Options) -> None:
    """Drain the worker that `options` names, and print its state."""
    worker_name = escape_control_characters(api.drain(**options))
    if options.get("wait"):
        print(f"Worker {worker_name} has finished its jobs and left the cluster.")
    else:
        print(f"Worker {worker_name} is draining: it finishes its running jobs, and then exits.")
