"""Stopping calls into native code that take too long. One thread watches them all, so a call costs next to nothing."""

import threading
import time
from collections.abc import Callable
from functools import cache

from phonebeam.core.concurrency import on_fork

_POLL_SECONDS = 0.25

_calls: dict[int, tuple[float, Callable[[], None]]] = {}  # by thread


def watch(seconds: float, stop: Callable[[], None]) -> None:
    """Call `stop` unless this thread calls `release` in time."""
    _start_thread()
    _calls[threading.get_ident()] = time.monotonic() + seconds, stop


def release() -> None:
    del _calls[threading.get_ident()]


@cache
def _start_thread() -> None:
    threading.Thread(target=_watch_all, name="phonebeam-watchdog", daemon=True).start()


def _watch_all() -> None:
    while True:
        time.sleep(_POLL_SECONDS)
        for deadline, stop in _calls.copy().values():
            if time.monotonic() > deadline:
                stop()


on_fork(_start_thread.cache_clear)
on_fork(_calls.clear)
