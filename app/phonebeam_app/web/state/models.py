"""The models that all visitors share. Each loads when it is first needed."""

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from phonebeam import ACOUSTIC_MODELS, DEFAULT_LLM, Decoder, frame_probabilities, load_llm
from phonebeam_app.web.state.loading import Lazy

if TYPE_CHECKING:
    from phonebeam.audio import Transcriber

Choices = Mapping[str, Any]  # the options that someone has chosen, and any "preset", which replaces the server's

_CACHED_DECODERS = 8


class Models:
    def __init__(self, decoder: Decoder) -> None:
        self.base = decoder.without_llm()
        self.server_choices: Choices = {
            option.name: option.value
            for option in self.base.option_values
            if option.source == "given" or option.source.startswith("preset")
        }
        self.default_choices: Choices = {"preset": "default"}
        self.starts_with_llm = decoder.llm is not None
        self.llm: Lazy[Any] = Lazy(lambda: decoder.llm or load_llm(DEFAULT_LLM), "LLM", DEFAULT_LLM, 270)
        if decoder.llm:
            self.llm.get()
        self.transcribers = {
            name: Lazy(partial(self._load_transcriber, name), f"{name} speech model", model.encoder, model.megabytes)
            for name, model in ACOUSTIC_MODELS.items()
        }
        self._with_engine = lru_cache(self.base.with_engine)
        self._cached_decoder = lru_cache(_CACHED_DECODERS)(self._new_decoder)
        frame_probabilities(np.eye(2))  # compiled now, so that live audio never waits for it

    def decoder(self, choices: Choices, uses_llm: bool, engine: str | None = None) -> Decoder:
        """The server's decoder with a visitor's choices. Equal choices share one, and so its cache of n-gram scores."""
        return self._cached_decoder(frozenset(choices.items()), uses_llm, engine)

    def uploaded_decoder(self, uploaded: Decoder, choices: Choices, uses_llm: bool) -> Decoder:
        """The decoder of a visitor's model, with the server's choices and then theirs."""
        if "preset" not in choices:
            choices = {**self.server_choices, **choices}
        return self._with_choices(uploaded, choices, uses_llm)

    def needs_download(self, speech_model: str) -> bool:
        return not self.transcribers[speech_model].has_started and not ACOUSTIC_MODELS[speech_model].is_downloaded

    def transcriber(self, speech_model: str, phonemes_only: bool) -> "Transcriber":
        loaded = self.transcribers[speech_model].get()
        if phonemes_only:
            return type(loaded)(loaded.decoder, loaded.acoustic, phonemes_only=True)
        return loaded

    def _new_decoder(self, choices: frozenset[tuple[str, Any]], uses_llm: bool, engine: str | None) -> Decoder:
        decoder = self._with_engine(engine) if engine else self.base
        return self._with_choices(decoder, dict(sorted(choices)), uses_llm)

    def _with_choices(self, decoder: Decoder, choices: Choices, uses_llm: bool) -> Decoder:
        options = dict(choices)
        if preset := options.pop("preset", None):
            decoder = decoder.with_preset(preset)
        if options:
            decoder = decoder.with_options(**options)
        if uses_llm:
            return decoder.with_llm(self.llm.get())
        return decoder

    def _load_transcriber(self, name: str) -> "Transcriber":
        from phonebeam.audio import Transcriber  # imports torch, which the first page must not wait for

        return Transcriber.load(self.base, name)
