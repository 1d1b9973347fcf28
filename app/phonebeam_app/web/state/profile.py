"""The one owner of what a person has said, taught and chosen."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from phonebeam import Hotword, PhonebeamError, parse_hotwords
from phonebeam.io import hotwords_text
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.disk_store import LINES, PAGES, PANELS, DiskStore, Rows
from phonebeam_app.web.state.entries import Entry, new_id, next_revision
from phonebeam_app.web.state.hotword_text import merged_hotwords
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.models import Models
from phonebeam_app.web.state.records import entries_of, record_of

# Names of settings.
HOTWORD_EDITOR = "hotwords"
APPLIED_HOTWORDS = "applied_hotwords"
LEARNED = "learned"

_MAX_PICTURES = 100
_MAX_WITH_FRAMES = 10
_MAX_RIG_SENTENCES_WITH_FRAMES = 500  # a lab goes through a whole block afterwards


class Profile:
    """A transcript with its lessons, hotwords and settings. The pages that are kept share the one that has a `store`.

    `transcript` and `settings` are replaced and never changed, so any thread can read them.
    """

    def __init__(self, models: Models, store: DiskStore | None = None) -> None:
        self.models = models
        self.store = store
        self.id = new_id()
        self.transcript: list[Entry] = []
        self.transcript_revision = next_revision()
        self.deleted: set[str] = set()  # ids of lines
        self.begun: set[str] = set()  # ids that a recording has given to its sentences
        self.settings: dict[str, Any] = {}
        self.settings_revision = next_revision()
        self.hotwords: Sequence[Any] = models.base.hotwords
        self.learned: tuple[Hotword, ...] = ()
        self.done: dict[str, int] = {}  # by page: the number of its last change that has been made
        self.unreadable: dict[str, str] = {}  # messages about what was stored and cannot be used
        self.watching: Any = None  # a rig
        self._lock = threading.RLock()
        self._depth = 0
        self._unsaved: Rows = {}

    @property
    def hotword_text(self) -> str:
        if APPLIED_HOTWORDS in self.settings and APPLIED_HOTWORDS not in self.unreadable:
            return str(self.settings[APPLIED_HOTWORDS])
        return hotwords_text(self.models.base.hotwords)

    @property
    def is_kept(self) -> bool:
        """Whether the file has everything."""
        with self._lock:
            return bool(self.store and not self.store.trouble)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """The block's changes are saved together. If that fails, the next block tries again."""
        with self._lock:
            self._depth += 1
            try:
                if self._depth == 1 and self.store and (self.store.has_changed or self.store.trouble):
                    with suppress(Problem):
                        self.take_rows(self.store.read() | self._unsaved)
                yield
            finally:
                self._depth -= 1
                if self._depth == 0 and self.store and self._unsaved and not self.store.trouble:
                    with suppress(Problem):
                        self.store.write(self._unsaved)
                        self._unsaved = {}

    def snapshot(self) -> tuple[int, list[Entry], dict[str, Any]]:
        """A new revision number, and the transcript and the settings with every change that came before it."""
        with self.changing():
            return next_revision(), self.transcript, self.settings

    def set(self, name: str, value: Any) -> None:
        """None takes a setting back. After an error, the hotwords and lessons in use remain."""
        with self.changing():
            self._interpret(name, value)
            self._record(name, value)

    def set_learned(self, lessons: Iterable[Hotword]) -> None:
        if LEARNED not in self.unreadable:  # those may be for another model, and must not be written over
            entries = {lesson.text: lesson.entry for lesson in lessons}.values()
            text = limits.check_length(hotwords_text(entries), limits.LEARNED_CHARACTERS, "The list")
            with self.changing():
                self._use_lessons(entries)
                self._record(LEARNED, text)

    def set_done(self, page: str, number: int) -> None:
        with self.changing():
            self.done[page] = number
            self._save(PAGES, page, number)

    def check_room(self) -> None:
        if len(self.transcript) >= limits.SENTENCES:
            raise Problem(f"The transcript has reached {limits.SENTENCES:,} sentences. Download it, then clear it.")

    def add_spoken(self, entry: Entry) -> None:
        with self.changing():
            if self.transcript:  # the clock may have been set back
                entry.created = max(entry.created, self.transcript[-1].created + 1e-3)
            self.change_lines([entry])

    def change_lines(self, changed: Sequence[Entry] = (), removed: Sequence[Entry] = ()) -> None:
        """Lines are in the order in which they were made, so one that is restored returns to its position."""
        with self.changing():
            for entry in removed:
                self.deleted.add(entry.id)
                self._save(LINES, entry.id, None)
            for entry in changed:
                entry.revision = next_revision()
                self.deleted.discard(entry.id)
                self._save(LINES, entry.id, record_of(entry))
            ids = {entry.id for entry in (*changed, *removed)}
            self._set_transcript([*(entry for entry in self.transcript if entry.id not in ids), *changed])

    def take_rows(self, rows: Rows) -> None:
        """Replace everything with what a file has. A line that is unchanged keeps its frames."""
        tables: dict[str, dict[str, Any]] = {LINES: {}, PANELS: {}, PAGES: {}}
        for (table, key), value in rows.items():
            tables[table][key] = value
        self.deleted = {key for key, record in tables[LINES].items() if record is None}
        self.done = {page: number for page, number in tables[PAGES].items() if isinstance(number, int)}
        held = {(entry.id, entry.edited): entry for entry in self.transcript}
        entries = self._readable([record for record in tables[LINES].values() if record is not None])
        self._set_transcript(held.get((entry.id, entry.edited), entry) for entry in entries)
        self.take_settings(tables[PANELS])

    def take_records(self, records: Sequence[Any]) -> None:
        self._set_transcript({entry.id: entry for entry in (*self.transcript, *self._readable(records))}.values())

    def take_settings(self, settings: dict[str, Any]) -> None:
        self.settings = {name: value for name, value in settings.items() if value is not None}
        for name, what in ((APPLIED_HOTWORDS, "The hotwords"), (LEARNED, "The lessons")):
            try:
                self._interpret(name, settings.get(name))
            except PhonebeamError as error:
                self.unreadable[name] = f"{what} that were stored cannot be used: {error}"
        self.settings_revision = next_revision()

    def keep_in(self, store: DiskStore) -> None:
        with self.changing():
            store.create()
            self.store = store
            self._unsaved = {(LINES, key): None for key in self.deleted}
            self._unsaved |= {(LINES, entry.id): record_of(entry) for entry in self.transcript}
            self._unsaved |= {(PANELS, name): value for name, value in self.settings.items()}
            self._unsaved |= {(PAGES, page): number for page, number in self.done.items()}

    def absorb(self, other: "Profile") -> None:
        """Add what another profile has. What either has deleted stays deleted, and the later correction counts."""
        with self.changing():
            edited = {entry.id: entry.edited for entry in self.transcript}
            newer = [entry for entry in other.transcript if entry.edited > edited.get(entry.id, -1)]
            removed = [entry for entry in self.transcript if entry.id in other.deleted]
            self.change_lines([entry for entry in newer if entry.id not in self.deleted], removed)
            self.deleted |= other.deleted
            self.begun |= other.begun
            for page, number in other.done.items():
                self.set_done(page, max(number, self.done.get(page, 0)))
            for name, value in other.settings.items():
                if name in (HOTWORD_EDITOR, APPLIED_HOTWORDS, LEARNED):
                    self.set(name, merged_hotwords("", str(value), str(self.settings.get(name, ""))))
                elif name not in self.settings:
                    self.set(name, value)

    def stop_watching(self) -> None:
        if self.watching:
            self.watching.stop()
        self.watching = None

    def _readable(self, records: Sequence[Any]) -> list[Entry]:
        entries = entries_of(records)
        if len(entries) < len(records):
            self.unreadable[LINES] = f"{len(records) - len(entries):,} stored sentences could not be read."
        return entries

    def _interpret(self, name: str, value: Any) -> None:
        base = self.models.base
        if name == APPLIED_HOTWORDS and value is None:
            self.hotwords = base.hotwords
        elif name == APPLIED_HOTWORDS:
            entries = parse_hotwords(limits.check_length(str(value), limits.HOTWORD_CHARACTERS, "The list"))
            base.resolve_hotwords(entries)
            self.hotwords = entries
        elif name == LEARNED:
            text = limits.check_length(str(value or ""), limits.LEARNED_CHARACTERS, "The list")
            self._use_lessons(parse_hotwords(text))
        self.unreadable.pop(name, None)

    def _use_lessons(self, entries: Iterable[Any]) -> None:
        with self.models.base.session() as session:
            session.set_learned(entries)
            self.learned = session.get_learned()

    def _record(self, name: str, value: Any) -> None:
        settings = self.settings | {name: value}
        if value is None:
            del settings[name]
        self.settings = settings
        self.settings_revision = next_revision()
        self._save(PANELS, name, value)

    def _set_transcript(self, entries: Iterable[Entry]) -> None:
        self.transcript = sorted(entries, key=lambda entry: entry.created)
        self.transcript_revision = next_revision()
        for age, entry in enumerate(reversed(self.transcript)):
            if age >= (_MAX_RIG_SENTENCES_WITH_FRAMES if entry.requests else _MAX_WITH_FRAMES):
                entry.frames = None
        for entry in self.transcript[:-_MAX_PICTURES]:
            entry.picture = None

    def _save(self, table: str, key: str, value: Any) -> None:
        if self.store:
            self._unsaved[table, key] = value
