"""What the server keeps for each open page, and for how long."""

import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from phonebeam import Decoder, Hotword, Session
from phonebeam_app.web import limits
from phonebeam_app.web.entries import Entry
from phonebeam_app.web.limits import Problem
from phonebeam_app.web.models import Models

if TYPE_CHECKING:
    from phonebeam_app.web.recording import Recording

_KEPT_PICTURES = 100
_ROLLED_SENTENCES = 50
_PAUSE_SECONDS = 0.5


class Visitor:
    def __init__(self, models: Models) -> None:
        self.models = models
        self.options, self.uses_llm = models.base.options, models.starts_with_llm
        self.hotwords: tuple[Hotword, ...] = ()
        self.context, self.rolls_context = "", True
        self.transcript: list[Entry] = []
        self.cleared: list[Entry] = []
        self.inspected: Entry | None = None
        self.recording: Recording | None = None
        self.loading_failure = ""
        self.recording_lock = threading.Lock()
        self.tables: dict[str, list[Entry]] = {}  # by tab
        self.uploads: dict[str, Any] = {}  # whatever else the tabs keep; dropped when the visitor is idle
        self.seen = self.active = time.monotonic()
        self.is_closing = False

    @property
    def decoder(self) -> Decoder:
        return self.models.decoder(self.options, self.uses_llm)

    @property
    def clock(self) -> float:
        """The second of the transcript at which the next thing said begins."""
        return self.transcript[-1].end + _PAUSE_SECONDS if self.transcript else 0.0

    def session(self, decoder: Decoder) -> Session:
        session = decoder.session(hotwords=self.hotwords, rolling_context=bool(decoder.llm), columns="model")
        self.update_context(session, bool(decoder.llm))
        return session

    def update_context(self, session: Session, has_llm: bool) -> None:
        earlier = self.transcript[-_ROLLED_SENTENCES:] if self.rolls_context else []
        session.set_context(self.context if has_llm else None)
        session.set_sentences(entry.result.display for entry in earlier)

    def check_room(self) -> None:
        if len(self.transcript) >= limits.SENTENCES:
            raise Problem(f"The transcript has reached {limits.SENTENCES:,} sentences. Download it, then clear it.")

    def add(self, entry: Entry) -> None:
        self.inspected = entry
        if entry.result.text:
            self.transcript.append(entry)
        if len(self.transcript) > _KEPT_PICTURES:
            self.transcript[-_KEPT_PICTURES - 1].heat = None

    def undo_clear(self) -> None:
        later, self.transcript, self.cleared = self.transcript, self.cleared, []
        delay = self.clock
        for entry in later:
            entry.start += delay
        self.transcript += later

    def find(self, number: object) -> Entry:
        lists = (self.transcript, *self.tables.values(), filter(None, [self.inspected]))
        if found := next((entry for entries in lists for entry in entries if entry.number == number), None):
            return found
        raise Problem("That result is no longer kept. Decode it again.")


class Visitors:
    def __init__(self, models: Models) -> None:
        self._models, self._lock = models, threading.Lock()
        self._by_key: dict[str, Visitor] = {}
        self.streams = threading.BoundedSemaphore(limits.STREAMS)

    def __iter__(self) -> Iterator[Visitor]:
        return iter(list(self._by_key.values()))

    def join(self, key: str) -> Visitor:
        with self._lock:
            if key not in self._by_key:
                if len(self._by_key) >= limits.VISITORS:
                    raise Problem(f"This server has its limit of {limits.VISITORS} visitors. Try again in a while.")
                self._by_key[key] = Visitor(self._models)
        return self.get(key)

    def touch(self, key: object) -> Visitor | None:
        """The page is still there."""
        if visitor := self._by_key.get(str(key)):
            visitor.seen, visitor.is_closing = time.monotonic(), False
        return visitor

    def get(self, key: object) -> Visitor:
        """Never a fresh one, which would decode without the hotwords that the page shows."""
        if visitor := self.touch(key):
            visitor.active = visitor.seen
            return visitor
        raise Problem("The page is connecting to the server. Try again in a few seconds.")

    def leave(self, key: str) -> None:
        if visitor := self.touch(key):
            visitor.is_closing = True

    def tidy(self, now: float) -> None:
        for key, visitor in list(self._by_key.items()):
            is_gone = now - visitor.seen > (limits.CLOSED_SECONDS if visitor.is_closing else limits.SILENT_SECONDS)
            recording = visitor.recording
            if recording and (is_gone or now - recording.heard > limits.STREAM_IDLE_SECONDS):
                recording.close()
            if is_gone or now - visitor.active > limits.IDLE_SECONDS:
                visitor.uploads, visitor.tables = {}, {}
            if is_gone:
                visitor.recording = None
                del self._by_key[key]
