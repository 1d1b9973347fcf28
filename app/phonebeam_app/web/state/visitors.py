"""What the server keeps for each open page, and for how long."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from phonebeam_app.web.state import limits
from phonebeam_app.web.state.disk_store import DiskStore
from phonebeam_app.web.state.entries import Entry, new_id
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.models import Models
from phonebeam_app.web.state.profile import Profile
from phonebeam_app.web.state.recording import Recording
from phonebeam_app.web.state.scores import Columns
from phonebeam_app.web.state.speaker import Speaker

_UNDO_STEPS = 100
_MAX_LOOSE_ENTRIES = 6
_PRESENT_SECONDS = 5
_FORGOTTEN = "What was kept on this computer has been deleted, so this page has been emptied."


class Results:
    """A tab's table. `draw` is called again only after one of its entries has changed.

    `columns` gives what a download adds to each entry.
    """

    def __init__(self, entries: Sequence[Entry], draw: Callable[[], str], columns: Callable[[], Columns]) -> None:
        self.entries = entries
        self.columns = columns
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

    def __init__(self, models: Models, profile: Profile | None, page: str = "") -> None:
        super().__init__(models, profile)
        self.page = page  # its own name for itself, which outlives a reload
        self.needs_copy = False  # until the page has given back what it stored
        self.applied_revision = 0  # of the settings that `choices` came from
        self.recording: Recording | None = None
        self.recording_lock = threading.Lock()
        self.sync_lock = threading.Lock()
        self.turns: defaultdict[str, Turns] = defaultdict(Turns)  # by tab
        self.problems: dict[str, str] = {}  # by the panel that shows each
        self.notes: dict[str, str] = {}  # the page stores these, so they outlive the server
        self.tables: dict[str, Results] = {}  # by tab
        self.loose: deque[Entry] = deque(maxlen=_MAX_LOOSE_ENTRIES)  # shown, but in no table and not in the transcript
        self.uploads: dict[str, Any] = {}  # whatever else the tabs keep; dropped when the visitor is idle
        self.undo_steps: deque[UndoStep] = deque(maxlen=_UNDO_STEPS)
        self.seen = time.monotonic()  # the last sign of the page
        self.active = self.seen  # the last thing that the user did
        self.is_closing = False
        self._followed: Entry | None = None

    @property
    def is_recording(self) -> bool:
        return bool(self.recording and self.recording.is_open and not self.recording.file)

    def newest_sentence(self) -> Entry | None:
        return next((entry for entry in reversed(self.transcript) if not entry.is_other), None)

    def follow_speech(self, reading: str) -> None:
        """Give the inspector to a new sentence, unless the user is reading the one that it has."""
        newest = self.newest_sentence()
        if self.inspected and self.inspected.id in self.profile.deleted:
            self.inspected = None
        if self.follows_speech and newest is not self._followed:
            if self.inspected and self.inspected.id == reading:
                self.follows_speech = False
            else:
                self.inspected = newest
        self._followed = newest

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
        self._kept: Profile | None = None
        self._lock = threading.RLock()
        self._by_key: dict[str, Visitor] = {}
        self.streams = threading.BoundedSemaphore(limits.STREAMS)

    def __iter__(self) -> Iterator[Visitor]:
        return iter(list(self._by_key.values()))

    def arrive(self, key: str, page: str, was_kept: bool | None, notes: dict[str, str]) -> Visitor:
        """The page's visitor: the one that it has, the one that it had before a reload, or a new one."""
        if visitor := self.touch(key):
            return visitor
        with self._lock:
            visitor = self._of_page(page)
            if visitor is None:
                visitor = self._new_visitor(page, was_kept)
                visitor.notes = notes
            visitor.turns = defaultdict(Turns)
            self._by_key = {name: other for name, other in self._by_key.items() if other is not visitor}
            self._by_key[key] = visitor
            self.touch(key)
            visitor.active = visitor.seen
            return visitor

    def stand_in(self, page: str) -> Visitor:
        """The visitor of a kept page that has been closed, whose steps to undo must stay its own."""
        visitor = self._of_page(page) or self.arrive(new_id(), page, True, {})
        visitor.is_closing = True
        return visitor

    def keep(self, visitor: Visitor) -> None:
        """Keep the page on this computer. If others are kept already, it joins them with all that it has."""
        if self._store is None:
            return
        with self._lock:
            own = visitor.profile
            kept = self._kept_profile() or own
            if not kept.store or kept.store.trouble:
                kept.keep_in(self._store)
            self._kept = kept
            if own is not kept:
                own.stop_watching()
                with own.changing():
                    kept.absorb(own)
                    visitor.profile = kept

    def forget(self, visitor: Visitor) -> None:
        """Delete the file. This page goes on with what it has, and the other pages that were kept are emptied."""
        if self._store is None:
            return
        with self._lock:
            kept = self._kept or visitor.profile
            with kept.changing():
                self._store.delete()
                kept.store = None
            self._kept = None
            for other in self:
                if other is not visitor and other.profile is kept:
                    other.profile = Profile(self._models)
                    other.profile.done = dict(kept.done)
                    other.inspected = None
                    other.undo_steps.clear()
                    other.problems["restored"] = _FORGOTTEN
            if kept is not visitor.profile:
                kept.stop_watching()

    def beside(self, visitor: Visitor) -> list[Visitor]:
        """The other pages that share its profile, and are still there."""
        others = (other for other in self if other is not visitor and other.profile is visitor.profile)
        return [other for other in others if not other.is_closing and visitor.seen - other.seen < _PRESENT_SECONDS]

    def is_in_front(self, visitor: Visitor) -> bool:
        """Whether it speaks for the pages beside it: it records, or else it was used last."""
        rank = (visitor.is_recording, visitor.active)
        return all((other.is_recording, other.active) <= rank for other in self.beside(visitor))

    def touch(self, key: object) -> Visitor | None:
        """Note that the page is still there, and return its visitor if it has one."""
        if visitor := self._by_key.get(str(key)):
            visitor.seen = time.monotonic()
            visitor.is_closing = False
        return visitor

    def get(self, key: object) -> Visitor:
        """The page's visitor. It is never a new one, which would decode without the hotwords that the page shows."""
        visitor = self.touch(key)
        if visitor and not visitor.needs_copy:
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
                if all(other.profile is not visitor.profile for other in self):
                    visitor.profile.stop_watching()

    def _of_page(self, page: str) -> Visitor | None:
        return next((visitor for visitor in self if visitor.page == page), None)

    def _new_visitor(self, page: str, was_kept: bool | None) -> Visitor:
        """A page that was kept gives its copy back only if the file cannot be read, since that copy may be old."""
        if len(self._by_key) >= limits.VISITORS:
            raise Problem(f"This server has its limit of {limits.VISITORS} visitors. Try again in a while.")
        kept = None if was_kept is False else self._kept_profile()
        visitor = Visitor(self._models, kept, page)
        if was_kept and not kept and self._store and not self._store.path.exists():
            visitor.problems["restored"] = _FORGOTTEN
        else:
            visitor.needs_copy = was_kept is not None and not kept
        return visitor

    def _kept_profile(self) -> Profile | None:
        if self._kept is None and self._store and self._store.path.exists():
            with suppress(Problem):  # the store has the message
                profile = Profile(self._models, self._store)
                profile.take_rows(self._store.read())
                self._kept = profile
        return self._kept
