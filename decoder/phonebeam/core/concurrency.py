"""Working on several cores, and staying usable in a forked process."""

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

_QUEUED_PER_THREAD = 16  # so that one long item does not leave the other threads idle

_locks: "weakref.WeakSet[threading.Lock]" = weakref.WeakSet()
_locks_guard = threading.Lock()
_held_for_fork: list[threading.Lock] = []


@cache
def usable_cores() -> int:
    """The count of cores that this process may use, within its affinity and its container's quota."""
    import joblib  # slow, and one utterance needs no count

    return int(joblib.cpu_count())


def map_in_order(work: Callable[[Item], Output], items: Iterable[Item], threads: int) -> Iterator[Output]:
    """Like `map`, on several threads. Only a few outputs wait at a time, and stopping early cancels the rest."""
    if threads == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads, "phonebeam")
    waiting: deque[Future[Output]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) >= _QUEUED_PER_THREAD * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def fork_safe_lock() -> threading.Lock:
    """A lock that a fork waits for, so that no child finds it held or its data half changed.

    Never take one of these while holding another.
    """
    lock = threading.Lock()
    with _locks_guard:
        _locks.add(lock)
    return lock


def on_fork(in_child: Callable[[], object]) -> None:
    """Run this in every child that is forked from now on."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=in_child)


def _hold_locks() -> None:
    _locks_guard.acquire()
    for lock in list(_locks):
        lock.acquire()
        _held_for_fork.append(lock)


def _release_locks() -> None:
    while _held_for_fork:
        _held_for_fork.pop().release()
    _locks_guard.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_hold_locks, after_in_parent=_release_locks, after_in_child=_release_locks)


class BackgroundThread:
    """A thread that runs one job at a time. A forked child starts idle, since it has no copy of the thread."""

    _job: Future[None] | None

    def __init__(self, name: str) -> None:
        self._name = name
        self._start()

    @property
    def is_idle(self) -> bool:
        self._recover_from_fork()
        return self._job is None or self._job.done()

    def submit(self, work: Callable[[], None]) -> None:
        self._recover_from_fork()
        self._job = self._pool.submit(work)

    def wait(self) -> None:
        if not self.is_idle and self._job:
            wait([self._job])

    def close(self) -> None:
        """Let the thread end, without waiting for a job under way."""
        self._recover_from_fork()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _start(self) -> None:
        self._process = os.getpid()
        self._pool = ThreadPoolExecutor(1, self._name)  # it starts with the first job
        self._job = None

    def _recover_from_fork(self) -> None:
        if self._process != os.getpid():
            self._start()
