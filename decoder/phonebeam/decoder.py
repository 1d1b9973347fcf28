"""The entry point: a loaded model, ready to decode."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from phonebeam import g2p
from phonebeam.columns import (
    MODEL_ORDER,
    SAMPLED_UTTERANCES,
    ColumnFinder,
    Columns,
    ColumnSource,
    Trial,
    stated_columns,
)
from phonebeam.conversation import one_context_each
from phonebeam.errors import LogitsError, MissingExtraError, OptionError
from phonebeam.frames import checked_frames, checked_items, unpad
from phonebeam.hotwords.resolve import Hotword, HotwordSource, as_entries, resolve
from phonebeam.lm.loading import load_llm
from phonebeam.model import Model, StrPath
from phonebeam.options import Options
from phonebeam.phonemes.confusions import Confusions
from phonebeam.rescoring import Rescorer
from phonebeam.result import Result
from phonebeam.search.emissions import POOR_FIT
from phonebeam.search.engine import Engine, Vocabulary
from phonebeam.search.numba_engine import NumbaEngine
from phonebeam.session import Session
from phonebeam.utterance import Utterance

if TYPE_CHECKING:
    from phonebeam.lm.llm import LanguageModel

ENGINES = ("numba", "flashlight")

_KEPT_HOTWORD_SETS = 4
# An LLM can choose only what the search kept, and beside it the search costs little.
_LEAST_WITH_LLM = {"beam_size": 800, "beam_threshold": 34.0, "token_beam_size": 41}
# A phoneme string's frames are exact likelihoods, and any of their tokens may be the right one.
_FOR_PHONEMES = {
    "temperature": 1.0,
    "blank_penalty": 1.0,
    "sil_score": 0.0,
    "blank_skip_threshold": 1.0,
    "token_beam_size": 1000,
}


class _Shared(NamedTuple):
    column_finder: ColumnFinder
    confusions: Confusions | None


class Decoder:
    """Holds what is large and read-only. Any number of threads and sessions can share one."""

    def __init__(self, engine: Engine, llm: "LanguageModel | None" = None, shared: "_Shared | None" = None) -> None:
        self._engine, self._llm = engine, llm
        self._shared = shared or _Shared(ColumnFinder(engine.model), None)
        self._plain = engine.prepare(resolve((), engine.model, 0))
        # The same hotwords often come with every call.
        self._prepared = lru_cache(_KEPT_HOTWORD_SETS)(
            lambda entries: engine.prepare(resolve(entries, engine.model, engine.options.hotword_bonus))
        )

    @classmethod
    def load(
        cls,
        model: StrPath | None = None,
        *,
        lm: StrPath | None = None,
        engine: str = "numba",
        preset: str = "default",
        confusions: StrPath | Confusions | None = None,
        llm: "StrPath | LanguageModel | None" = None,
        llm_adapter: StrPath | None = None,
        llm_device: str | None = None,
        llm_dtype: str | None = None,
        **options: Any,
    ) -> Self:
        """Load a folder with tokens.txt, lexicon.txt and a KenLM file; by default the bundled English model.

        `lm` names the KenLM file if the folder has several or none. `llm` is a causal model on the Hugging Face
        Hub or in a folder, or "default"; `llm_adapter` is a LoRA adapter for it. `options` are fields of `Options`,
        and override those of `preset`. `confusions` is a fitted model of the mistakes in phoneme strings.
        """
        chosen = Options.from_preset(preset)
        if llm is not None:
            chosen = chosen.with_changes(
                {name: max(getattr(chosen, name), least) for name, least in _LEAST_WITH_LLM.items()}
            )
        chosen = chosen.with_changes(options)
        search = _engine_class(engine)(Model.from_folder(model, lm), chosen)
        if confusions is not None and not isinstance(confusions, Confusions):
            confusions = Confusions.load(confusions, search.model.tokens)
        shared = _Shared(ColumnFinder(search.model), confusions)
        decoder = cls(search, load_llm(llm, llm_adapter, llm_device, llm_dtype), shared)
        decoder.without_llm()._warm_up()
        unused = [name for name in options if name.startswith("llm_") and llm is None]
        for notice in (*decoder.notices, *(f"{name} has no effect: no LLM is loaded." for name in unused)):
            logging.getLogger("phonebeam").warning(notice)
        return decoder

    @property
    def model(self) -> Model:
        return self._engine.model

    @property
    def options(self) -> Options:
        return self._engine.options

    @property
    def llm(self) -> "LanguageModel | None":
        return self._llm

    @property
    def tokens(self) -> tuple[str, ...]:
        """The names of the logits' columns, in order."""
        return self.model.tokens.names

    @property
    def notices(self) -> tuple[str, ...]:
        """Limits of this model and engine that the user should know."""
        return self.model.notices + self._engine.notices

    def with_options(self, **changes: Any) -> Self:
        """A decoder with other options that shares this one's models, and so loads nothing."""
        return type(self)(self._engine.with_options(self.options.with_changes(changes)), self._llm, self._shared)

    def with_engine(self, engine: str) -> Self:
        return type(self)(_engine_class(engine)(self.model, self.options), self._llm, self._shared)

    def with_llm(self, llm: "LanguageModel | None") -> Self:
        """With an LLM from `load_llm`, and the same options."""
        return type(self)(self._engine, llm, self._shared)

    def without_llm(self) -> Self:
        return self.with_llm(None)

    def resolve_hotwords(self, hotwords: HotwordSource) -> tuple[Hotword, ...]:
        """Check hotwords, and show the bonus and pronunciations that each would get."""
        return tuple(self._prepare_hotwords(hotwords).hotwords.hotwords)

    def session(
        self,
        *,
        hotwords: HotwordSource = None,
        context: str | None = None,
        rolling_context: bool = False,
        columns: ColumnSource = "auto",
    ) -> Session:
        """Start a stream. With `rolling_context`, each finished sentence joins the context of the next.

        A stream's `columns` cannot be worked out in time. With "auto", a result says if they seem wrong.
        """
        rescorer = Rescorer(self._llm, self.options, self.model.capitals) if self._llm else None
        order = stated_columns(columns, self.model.tokens) or self.find_columns
        session = Session(self._engine, self._prepare_hotwords, rescorer, rolling_context, order)
        session.set_hotwords(hotwords)
        session.set_context(context)
        return session

    def decode(
        self, logits: Any, *, hotwords: HotwordSource = None, context: str | None = None, columns: ColumnSource = "auto"
    ) -> Result:
        """Decode one utterance: [frames, tokens] logits, log-probabilities or probabilities.

        `columns` is "auto", "model", one of `COLUMN_ORDERS`, or the logits' token list or its file.
        """
        frames = checked_frames(logits, len(self.tokens))
        order = self.find_columns([frames], columns)
        return self.session(hotwords=hotwords, context=context, columns=order).finish(frames)

    def decode_batch(
        self,
        padded: Any,
        lengths: Any = None,
        *,
        hotwords: HotwordSource = None,
        contexts: Sequence[str | None] | None = None,
        columns: ColumnSource = "auto",
    ) -> list[Result]:
        """Decode a [batch, frames, tokens] array, or a list of arrays. Frames past a length are never read."""
        items = checked_items(unpad(padded, lengths), lambda item: checked_frames(item, len(self.tokens)))
        texts = one_context_each(contexts, len(items))
        entries, order = as_entries(hotwords), self.find_columns(items, columns)
        sessions = (self.session(hotwords=entries, context=text, columns=order) for text in texts)
        return [session.finish(item) for session, item in zip(sessions, items, strict=True)]

    def find_columns(self, arrays: Sequence[Any], columns: ColumnSource = "auto") -> Columns:
        """The order that these utterances' logits share, with what the user should be told about it."""
        if stated := stated_columns(columns, self.model.tokens):
            return stated
        usable = []
        for array in arrays[:: max(len(arrays) // SAMPLED_UTTERANCES, 1)]:
            with suppress(LogitsError):  # reported when it is decoded
                usable.append(checked_frames(array, len(self.tokens)))
        return self._shared.column_finder.find(usable, self._attempt)

    def decode_phonemes(self, phonemes: str, *, hotwords: HotwordSource = None, context: str | None = None) -> Result:
        """Decode a string such as "HH AY SIL DH EH R", which may hold mistakes and need not mark word ends."""
        frames = self.phoneme_frames(phonemes)
        return self.for_phonemes.decode(frames, hotwords=hotwords, context=context, columns=MODEL_ORDER)

    def phoneme_frames(self, phonemes: str) -> NDArray[np.float32]:
        """Three frames for each phoneme, for a session of `for_phonemes`."""
        return self._confusions.frames(phonemes, self.options.confusion_weight)

    def frames_of(self, utterance: Utterance, columns: Columns) -> NDArray[np.float32]:
        """An utterance from a file, checked and in the model's order. A phoneme string's are `phoneme_frames`."""
        if utterance.phonemes is not None:
            return self.phoneme_frames(utterance.phonemes)
        return columns.in_model_order(checked_frames(utterance.logits, len(self.tokens)))

    @cached_property
    def for_phonemes(self) -> Self:
        """This decoder without the options that adjust or skip a model's frames."""
        return self.with_options(**_FOR_PHONEMES)

    @cached_property
    def _confusions(self) -> Confusions:
        return self._shared.confusions or Confusions.from_similarity(self.model)

    def _attempt(self, frames: NDArray[np.float32]) -> Trial:
        result = Session(self._engine, self._prepare_hotwords, None, False, MODEL_ORDER).finish(frames)
        return Trial(result.text, result.nbest[0].score if result.nbest else 0.0, POOR_FIT not in result.notices)

    def _prepare_hotwords(self, hotwords: HotwordSource) -> Vocabulary:
        entries = as_entries(hotwords)
        return self._prepared(entries) if entries else self._plain

    def _warm_up(self) -> None:
        """Compile or load all compiled code now, so that a live stream never waits for it."""
        session = self.session(columns=MODEL_ORDER)
        session.feed(np.zeros((1, len(self.tokens))))
        session.finish()
        g2p.english().guess("a", 1, 0)


def _engine_class(name: str) -> type[Engine]:
    if name == "numba":
        return NumbaEngine
    if name == "flashlight":
        try:
            from phonebeam.search.flashlight_engine import FlashlightEngine
        except ImportError as error:
            raise MissingExtraError("The flashlight engine", "flashlight") from error
        return FlashlightEngine
    raise OptionError(f"There is no engine {name!r}. Choose from: {', '.join(ENGINES)}.")
