"""What decoding one page's speech needs: a profile, and the options that its settings amount to."""

from typing import Any, NamedTuple

from phonebeam import Decoder, Hotword, Session, Turn
from phonebeam.training import make_label
from phonebeam_app.web.state.entries import Entry
from phonebeam_app.web.state.models import Choices, Models
from phonebeam_app.web.state.profile import LEARNED, Profile

_ROLLED_SENTENCES = 50


class _Resolved(NamedTuple):
    entries: object
    choices: Choices
    hotwords: tuple[Hotword, ...]


class Speaker:
    def __init__(self, models: Models, profile: Profile | None) -> None:
        self.models = models
        self.profile = profile or Profile(models)
        self.choices: Choices = {}
        self.uses_llm = models.starts_with_llm
        self.context = ""
        self.rolls_context = True
        self.inspected: Entry | None = None
        self.follows_speech = True  # whether a new sentence takes the inspector
        self._resolved = _Resolved(None, {}, ())

    @property
    def transcript(self) -> list[Entry]:
        return self.profile.transcript

    @property
    def controls(self) -> dict[str, Any]:
        """The settings that have been changed, mistakes included."""
        return self.profile.settings

    @property
    def hotword_text(self) -> str:
        return self.profile.hotword_text

    @property
    def hotwords(self) -> tuple[Hotword, ...]:
        """With the bonuses of the present settings."""
        choices = {name: self.choices[name] for name in self.choices.keys() & {"preset", "hotword_bonus"}}
        entries = self.profile.hotwords
        resolved = self._resolved
        if resolved.entries is not entries or resolved.choices != choices:  # each answer to the page asks
            resolved = _Resolved(entries, choices, self.models.decoder(choices, False).resolve_hotwords(entries))
            self._resolved = resolved
        return resolved.hotwords

    @property
    def learned(self) -> tuple[Hotword, ...]:
        return self.profile.learned

    @property
    def learned_text(self) -> str:
        return str(self.profile.settings.get(LEARNED, ""))

    @property
    def decoder(self) -> Decoder:
        return self.models.decoder(self.choices, self.uses_llm)

    def session(self, decoder: Decoder, without: Entry | None = None) -> Session:
        session = decoder.session(hotwords=(), rolling_context=bool(decoder.llm), columns="model")
        session.set_learned(self.learned)
        session.set_hotwords(self.profile.hotwords)  # last, so that a long list is prepared only once
        self.update_context(session, bool(decoder.llm), without)
        return session

    def update_context(self, session: Session, has_llm: bool, without: Entry | None = None) -> None:
        earlier: list[Any] = []
        for entry in self.transcript[-_ROLLED_SENTENCES:]:
            if entry.is_other and has_llm:
                earlier.append(Turn(entry.result.display))
            elif not entry.is_other and entry is not without:
                earlier.append(entry.result.display)
        session.set_context(self.context if has_llm else None)
        session.set_sentences(earlier if self.rolls_context else [])

    def training_label(self, entry: Entry) -> dict[str, Any]:
        if entry.training_label and entry.training_label.get("display") == entry.result.display:
            return entry.training_label
        decoder = entry.decoder or self.models.base
        hotwords = self.profile.hotwords
        if entry.requests and (watching := self.profile.watching):
            hotwords = watching.hotwords
        return make_label(decoder, entry.decoded, entry.result.display, entry.frames, hotwords)

    def inspect(self, entry: Entry | None) -> None:
        """Show an entry that the user has picked. The next spoken sentence does not replace it."""
        self.inspected = entry
        self.follows_speech = False
