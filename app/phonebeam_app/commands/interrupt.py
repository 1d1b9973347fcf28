"""Ctrl-C as a request to finish, so that nothing already said is lost."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def on_interrupt(stop: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C, or request to terminate, calls `stop`. The next raises KeyboardInterrupt."""

    def handle(number: int, frame: object) -> None:
        for name in previous:
            signal.signal(name, signal.default_int_handler)
        stop()

    previous = {name: signal.getsignal(name) for name in (signal.SIGINT, signal.SIGTERM)}
    for name in previous:
        signal.signal(name, handle)
    try:
        yield
    finally:
        for name, handler in previous.items():
            signal.signal(name, handler)


@contextmanager
def tidy_termination() -> Iterator[None]:
    """A request to terminate unwinds the program, so that unfinished files are deleted."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
