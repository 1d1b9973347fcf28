"""The models that all visitors share. Each loads when it is first needed."""

from dataclasses import asdict
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from phonebeam import ACOUSTIC_MODELS, DEFAULT_LLM, Decoder, Options, load_llm
from phonebeam_app.web.state.loading import Lazy

if TYPE_CHECKING:
    from phonebeam.audio import Transcriber

_KEPT_DECODERS = 8


def changed_options(options: Options, start: Options) -> dict[str, Any]:
    """The values of `options` that differ from those of `start`, and those that say how they meet the estimates."""
    changes = {name: value for name, value in asdict(options).items() if value != getattr(start, name)}
    changes.pop("keep_estimates", None)
    changes["adapt"] = options.adapt
    if options.replaces_an_estimate:
        changes["keep_estimates"] = False  # which giving `adapt` would switch on
    return changes


class Models:
    def __init__(self, decoder: Decoder) -> None:
        self.base, self.starts_with_llm = decoder.without_llm(), decoder.llm is not None
        self.llm: Lazy[Any] = Lazy(lambda: decoder.llm or load_llm(DEFAULT_LLM), "LLM", DEFAULT_LLM, 270)
        if decoder.llm:
            self.llm.get()
        self.transcribers = {
            name: Lazy(partial(self._load_transcriber, name), f"{name} speech model", model.encoder, model.megabytes)
            for name, model in ACOUSTIC_MODELS.items()
        }
        self.with_engine = lru_cache(self.base.with_engine)
        self.decoder = lru_cache(_KEPT_DECODERS)(self._decoder)

    def adjusted(self, decoder: Decoder, options: Options, uses_llm: bool) -> Decoder:
        """Options that the visitor has left alone are not passed on, so the beam can widen for the LLM."""
        changes = changed_options(options, decoder.options)
        if decoder.model is not self.base.model:  # it keeps the defaults that suit it
            changes = changed_options(options, Options()) | {"adapt": options.adapt and decoder.options.adapt}
        changes["keep_estimates"] = options.keep_estimates
        return decoder.with_options(**changes).with_llm(self.llm.get() if uses_llm else None)

    def _decoder(self, options: Options, uses_llm: bool, engine: str | None = None) -> Decoder:
        """Visitors with the same settings share one, and so its memo of n-gram scores."""
        return self.adjusted(self.with_engine(engine) if engine else self.base, options, uses_llm)

    def _load_transcriber(self, name: str) -> "Transcriber":
        from phonebeam.audio import Transcriber  # imports torch, which the first page must not wait for

        return Transcriber.load(self.base, name)
