"""One person's settings and transcript: all that decoding their speech needs."""

import threading
from collections.abc import Callable, Sequence

from phonebeam import Decoder, Hotword, Session, parse_hotwords
from phonebeam.io import hotwords_text
from phonebeam_app.web.state import limits
from phonebeam_app.web.state.disk_store import DiskStore
from phonebeam_app.web.state.entries import Entry, next_revision
from phonebeam_app.web.state.limits import Problem
from phonebeam_app.web.state.models import Choices, Models

_MAX_PICTURES = 100
_ROLLED_SENTENCES = 50


class Speaker:
    def __init__(self, models: Models, store: DiskStore | None) -> None:
        self.models = models
        self.store = store
        self.choices: Choices = {}
        self.uses_llm = models.starts_with_llm
        self.hotword_text = hotwords_text(models.base.hotwords)
        self._hotwords = models.base.hotwords
        self.learned: tuple[Hotword, ...] = ()
        self.learned_text = ""
        self.context = ""
        self.rolls_context = True
        self.transcript: list[Entry] = []  # replaced, never changed, so any thread can read it
        self.transcript_revision = next_revision()
        self.inspected: Entry | None = None
        self.follows_speech = True  # whether a new spoken sentence takes the inspector
        self._lock = threading.Lock()

    @property
    def decoder(self) -> Decoder:
        return self.models.decoder(self.choices, self.uses_llm)

    @property
    def hotwords(self) -> tuple[Hotword, ...]:
        """With the bonuses of the present settings."""
        return self.models.decoder(self.choices, False).resolve_hotwords(self._hotwords)

    def set_hotwords(self, text: str) -> None:
        """After an error, the hotwords in use remain."""
        entries = parse_hotwords(limits.check_length(text, limits.HOTWORD_CHARACTERS, "The list"))
        self.models.decoder(self.choices, False).resolve_hotwords(entries)
        self.hotword_text = text
        self._hotwords = entries

    def change_learned(self, change: Callable[[Session], object]) -> None:
        """The change is tried on a session of its own, so after an error the lessons in use remain."""
        with self.session(self.models.decoder(self.choices, False)) as session:
            change(session)
            self.learned = session.get_learned()
        self.learned_text = hotwords_text(lesson.entry for lesson in self.learned)

    def session(self, decoder: Decoder, without: Entry | None = None) -> Session:
        session = decoder.session(hotwords=self._hotwords, rolling_context=bool(decoder.llm), columns="model")
        session.set_learned(self.learned)
        self.update_context(session, bool(decoder.llm), without)
        return session

    def update_context(self, session: Session, has_llm: bool, without: Entry | None = None) -> None:
        earlier = []
        if self.rolls_context:
            earlier = self.transcript[-_ROLLED_SENTENCES:]
        session.set_context(self.context if has_llm else None)
        session.set_sentences(entry.result.display for entry in earlier if entry is not without)

    def check_room(self) -> None:
        if len(self.transcript) >= limits.SENTENCES:
            raise Problem(f"The transcript has reached {limits.SENTENCES:,} sentences. Download it, then clear it.")

    def inspect(self, entry: Entry | None) -> None:
        """Show an entry that the user has picked. The next spoken sentence does not replace it."""
        self.inspected = entry
        self.follows_speech = False

    def add_spoken(self, entry: Entry) -> None:
        if self.transcript:  # the clock may have been set back
            entry.created = max(entry.created, self.transcript[-1].created + 1e-3)
        self.change_lines(added=[entry])
        if self.follows_speech:
            self.inspected = entry

    def change_lines(self, added: Sequence[Entry] = (), removed: Sequence[Entry] = (), save: bool = True) -> None:
        """Lines are in the order in which they were made, so one that is restored returns to its position."""
        with self._lock:
            gone = {entry.id for entry in (*added, *removed)}
            staying = [entry for entry in self.transcript if entry.id not in gone]
            for entry in added:
                entry.revision = next_revision()
            self.transcript = sorted([*staying, *added], key=lambda entry: entry.created)
            self.transcript_revision = next_revision()
            for entry in self.transcript[-_MAX_PICTURES - len(added) : -_MAX_PICTURES]:
                entry.picture = None
            if self.inspected in removed:
                self.inspected = None
            if self.store and save:
                self.store.save_lines(added, removed)

    def lines_now(self) -> tuple[int, list[Entry]]:
        """A new revision number, and the transcript with every change that came before it."""
        with self._lock:
            return next_revision(), self.transcript

    def correct(self, entry: Entry, text: str | None) -> None:
        entry.correct(text)
        if entry in self.transcript:
            self.change_lines(added=[entry])
