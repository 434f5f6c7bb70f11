"""Defer SIGINT, SIGTERM and SIGHUP until finished results are committed."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def defer_interrupts(on_signal: Callable[[], None] = lambda: None) -> Iterator[threading.Event]:
    """Yield an event that the first signal sets, and raise KeyboardInterrupt after the block.

    That signal also calls `on_signal`. A second one gets its previous handler. Outside the main
    thread no handler is installed.
    """
    stop_requested = threading.Event()
    is_main_thread = threading.current_thread() is threading.main_thread()
    signal_numbers = [signal.SIGINT, signal.SIGTERM] if is_main_thread else []
    # Windows has no SIGHUP, and nohup ignores it so that the process outlives its terminal.
    hangup = getattr(signal, "SIGHUP", None)
    if is_main_thread and hangup and signal.getsignal(hangup) != signal.SIG_IGN:
        signal_numbers.append(hangup)
    previous_handlers = {number: signal.getsignal(number) for number in signal_numbers}

    def restore_handlers() -> None:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)

    def request_stop(*_: object) -> None:
        stop_requested.set()
        restore_handlers()
        on_signal()

    for number in signal_numbers:
        signal.signal(number, request_stop)
    try:
        yield stop_requested
    finally:
        restore_handlers()
    if stop_requested.is_set():
        raise KeyboardInterrupt
