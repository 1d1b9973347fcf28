"""What the server keeps for each open page, and for how long."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from phonebeam_app.web.state import limits
from phonebeam_app.web.state.disk_store import DiskStore
from phonebeam_app.web.state.entries import Entry, new_id
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.models import Models
from phonebeam_app.web.state.recording import Recording
from phonebeam_app.web.state.speaker import Speaker

_UNDO_STEPS = 100
_MAX_LOOSE_ENTRIES = 6


class Results:
    """A tab's table. `draw` is called again only after one of its entries has changed."""

    def __init__(self, entries: Sequence[Entry], draw: Callable[[], str]) -> None:
        self.entries = entries
        self._draw = draw
        self.id = new_id()
        self._drawn_revision = -1
        self._html = ""

    def html(self) -> str:
        revision = max(entry.revision for entry in self.entries)
        if revision != self._drawn_revision:
            self._html = f'<div data-of="{self.id}">{self._draw()}</div>'
            self._drawn_revision = revision
        return self._html


class UndoStep(NamedTuple):
    name: str
    undo: Callable[[], None]


class Turns:
    """Lets actions run one at a time, in the order in which they came."""

    def __init__(self) -> None:
        self._waiting: deque[object] = deque()
        self._changed = threading.Condition()

    @contextmanager
    def next(self) -> Iterator[None]:
        ticket = object()
        with self._changed:
            self._waiting.append(ticket)
            self._changed.wait_for(lambda: self._waiting[0] is ticket)
        try:
            yield
        finally:
            with self._changed:
                self._waiting.remove(ticket)
                self._changed.notify_all()


class Visitor(Speaker):
    """A speaker, with everything else that the server keeps for their page."""

    def __init__(self, models: Models, store: DiskStore | None) -> None:
        super().__init__(models, store)
        self.recording: Recording | None = None
        self.watching: Any = None  # a rig
        self.recording_lock = threading.Lock()
        self.sync_lock = threading.Lock()
        self.turns: defaultdict[str, Turns] = defaultdict(Turns)  # by tab
        self.controls: dict[str, Any] = {}  # as the page shows them, mistakes included
        self.problems: dict[str, str] = {}  # by the panel that shows each
        self.tables: dict[str, Results] = {}  # by tab
        self.loose: deque[Entry] = deque(maxlen=_MAX_LOOSE_ENTRIES)  # shown, but in no table and not in the transcript
        self.uploads: dict[str, Any] = {}  # whatever else the tabs keep; dropped when the visitor is idle
        self.undo_steps: deque[UndoStep] = deque(maxlen=_UNDO_STEPS)
        self.last_action = 0  # the page numbers them, so that one which is sent twice is done once
        self.has_its_lines = False  # until the page has given back what it stored
        self.seen = time.monotonic()  # the last sign of the page
        self.active = self.seen  # the last thing that the user did
        self.is_closing = False

    def stop_watching(self) -> None:
        if self.watching:
            self.watching.stop()
        self.watching = None

    def entries(self) -> Iterator[Entry]:
        yield from self.transcript
        yield from list(self.loose)
        for table in list(self.tables.values()):
            yield from table.entries

    def find(self, entry_id: object) -> Entry:
        for entry in self.entries():
            if entry.id == entry_id:
                return entry
        raise Problem("That result is no longer kept.")


class Visitors:
    def __init__(self, models: Models, store: DiskStore | None) -> None:
        self._models = models
        self._store = store
        self._lock = threading.Lock()
        self._by_key: dict[str, Visitor] = {}
        self.streams = threading.BoundedSemaphore(limits.STREAMS)

    def __iter__(self) -> Iterator[Visitor]:
        return iter(list(self._by_key.values()))

    def join(self, key: str, prepare: Callable[[Visitor], None]) -> Visitor:
        """A new visitor is prepared before anything can use it."""
        if key not in self._by_key:
            if len(self._by_key) >= limits.VISITORS:
                raise Problem(f"This server has its limit of {limits.VISITORS} visitors. Try again in a while.")
            visitor = Visitor(self._models, self._store)
            prepare(visitor)
            with self._lock:
                self._by_key.setdefault(key, visitor)
        return self.get(key)

    def take_over(self, key: str, earlier_key: str) -> None:
        """A page that was reloaded gets its visitor back, with any words that it had not seen yet."""
        with self._lock:
            visitor = self._by_key.pop(earlier_key, None)
            if visitor:
                visitor.seen = time.monotonic()
                visitor.turns = defaultdict(Turns)
                self._by_key[key] = visitor
        if visitor and visitor.recording:
            visitor.recording.close(is_cut=True)

    def touch(self, key: object) -> Visitor | None:
        """Note that the page is still there, and return its visitor if it has one."""
        if visitor := self._by_key.get(str(key)):
            visitor.seen = time.monotonic()
            visitor.is_closing = False
        return visitor

    def get(self, key: object) -> Visitor:
        """The page's visitor. It is never a new one, which would decode without the hotwords that the page shows."""
        if visitor := self.touch(key):
            visitor.active = visitor.seen
            return visitor
        raise Problem("The page is connecting to the server. Try again in a few seconds.")

    def leave(self, key: str) -> None:
        if visitor := self.touch(key):
            visitor.is_closing = True

    def tidy(self, now: float) -> None:
        for key, visitor in list(self._by_key.items()):
            timeout = limits.CLOSED_SECONDS if visitor.is_closing else limits.SILENT_SECONDS
            is_gone = now - visitor.seen > timeout
            if is_gone:
                self._by_key.pop(key, None)
            recording = visitor.recording
            if recording and (is_gone or now - recording.last_chunk_time > limits.STREAM_IDLE_SECONDS):
                recording.close(is_cut=True)
            if is_gone or now - visitor.active > limits.IDLE_SECONDS:
                visitor.uploads = {}
            if is_gone:
                visitor.recording = None
                visitor.stop_watching()
