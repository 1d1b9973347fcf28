"""The entry point for CTC logits and phoneme strings: a loaded model, ready to decode."""

import math
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self, Unpack

import numpy as np

from phonebeam.core.concurrency import usable_cores
from phonebeam.core.errors import LogitsError, OptionError
from phonebeam.core.frames import Frames, checked_items, unpad
from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.core.paths import StrPath
from phonebeam.core.result import Result, ScoredSentence
from phonebeam.core.utterance import Utterance
from phonebeam.ctc.engines.protocols import Engine, Vocabulary, checked_for
from phonebeam.ctc.engines.registry import engine_class
from phonebeam.ctc.inputs.column_evidence import OrderTables, order_tables
from phonebeam.ctc.inputs.column_finder import ColumnFinder
from phonebeam.ctc.inputs.columns import MODEL_ORDER, Columns, ColumnSource, stated_columns
from phonebeam.ctc.inputs.confusions import Confusions
from phonebeam.ctc.inputs.emissions import EmissionStream
from phonebeam.ctc.inputs.inputs import Inputs
from phonebeam.ctc.kernel.forced import sentence_scores
from phonebeam.ctc.learning.lessons import Lessons
from phonebeam.ctc.learning.limits import LessonLimits
from phonebeam.ctc.model import g2p
from phonebeam.ctc.model.defaults import defaults_for
from phonebeam.ctc.model.hotwords import resolve
from phonebeam.ctc.model.model import Model, PathOrList, model_folder
from phonebeam.ctc.scoring.fit import totals_within, with_order_doubt
from phonebeam.ctc.scoring.merging import weights_for
from phonebeam.ctc.scoring.padding import with_padding_notice, without_padding_notice
from phonebeam.ctc.scoring.pairing import Merged, merged_files
from phonebeam.ctc.scoring.sentence_reader import ModelOutput
from phonebeam.ctc.session import Session
from phonebeam.decoding.decoder import BaseDecoder, Sharing
from phonebeam.decoding.hotwords import HotwordCache, HotwordSource, as_entries
from phonebeam.llm.loading import load_llm
from phonebeam.llm.rescoring import Rescorer
from phonebeam.options.ctc import OptionKeywords, Options
from phonebeam.text.display import SentenceStyle
from phonebeam.text.normalising import Normaliser
from phonebeam.vocabulary.lexicon import Tokens

if TYPE_CHECKING:
    from phonebeam.llm.language_model import LanguageModel

_MOST_THREADS = 8  # more would only wait for the part of decoding that holds the GIL
# A phoneme string's frames are exact likelihoods, and any of their tokens may be the right one.
_FOR_PHONEMES: OptionKeywords = {
    "adapt": False,
    "temperature": 1.0,
    "blank_penalty": 1.0,
    "sil_score": 0.0,
    "blank_skip_threshold": 1.0,
    "token_beam_size": 1000,
}
# A string does not show where its model was unsure, so more rivals must be kept. It is short, so that is cheap.
_LEAST_FOR_PHONEMES = {"beam_size": 800, "beam_threshold": 38.0}


class _CtcModels(NamedTuple):
    engine: Engine
    confusions: Confusions | None
    order_tables: OrderTables | None
    hotwords: tuple[HotwordEntry, ...]


class Decoder(BaseDecoder[_CtcModels, Options, Session]):
    """Turns CTC logits or phoneme strings into words. Get one from `Decoder.load`."""

    def __init__(
        self, models: _CtcModels, defaults: Options, given: Mapping[str, Any], llm: "LanguageModel | None"
    ) -> None:
        super().__init__(models, defaults, given, llm)
        self._engine = models.engine.with_options(self.options)
        self._hotwords: HotwordCache[Vocabulary] = HotwordCache(partial(_prepare_hotwords, self._engine))
        self._no_lessons = Lessons(LessonLimits(self.model))
        finder = ColumnFinder(self._engine, partial(_prepare_hotwords, entries=()), models.order_tables)
        self._inputs = Inputs(self._engine, finder, models.confusions)

    @classmethod
    def load(
        cls,
        model: StrPath | None = None,
        *,
        tokens: PathOrList | Tokens = None,
        lexicon: PathOrList = None,
        lm: StrPath | None = None,
        blank_token: str | None = None,
        sil_token: str | None = None,
        engine: str = "numba",
        preset: str = "default",
        confusions: StrPath | Confusions | None = None,
        hotwords: HotwordSource = None,
        llm: "StrPath | LanguageModel | None" = None,
        llm_adapter: StrPath | None = None,
        llm_device: str | None = None,
        llm_dtype: str | None = None,
        **options: Unpack[OptionKeywords],
    ) -> Self:
        """Load a model, and return a decoder for it.

        Args:
            model: A folder with tokens.txt, lexicon.txt and an n-gram. By default, the bundled English model.
            tokens: A token file, or a list of tokens, to use instead of the folder's.
            lexicon: The same for the lexicon. Letters and word pieces need none, or take a list of words.
            lm: The n-gram's file, if the folder has several or none; or "bundled", or "none".
            blank_token: The name of the blank in tokens.txt, if it is not a usual one.
            sil_token: The same for the token between words.
            engine: "numba", or "flashlight" for flashlight-text's search.
            preset: One of `PRESETS`, as a starting point for the options.
            confusions: A fitted model of the mistakes in phoneme strings.
            hotwords: For every call and session that gives none of its own.
            llm: A causal model on the Hugging Face Hub or in a folder, or "default".
            llm_adapter: A LoRA adapter for that model.
            llm_device: By default, CUDA if it works.
            llm_dtype: By default, bfloat16 on a GPU that has it, and otherwise float32.
            options: Fields of `Options`. They override the preset.
        """
        Options.from_preset(preset).with_changes(options)  # a bad option is refused before anything loads
        new_engine, entries = engine_class(engine), as_entries(hotwords)
        folder = None if model is None else model_folder(model)
        rescoring = load_llm(llm, llm_adapter, llm_device, llm_dtype)  # fails before the wait for compiling
        loaded = Model.from_folder(folder, lm, blank_token, sil_token, tokens, lexicon)
        defaults = defaults_for(loaded, preset)
        search = new_engine(loaded, defaults.with_changes(options))
        if confusions is not None and not isinstance(confusions, Confusions):
            confusions = Confusions.load(confusions, search.model.tokens)
        decoder = cls(_CtcModels(search, confusions, order_tables(search.model), entries), defaults, options, rescoring)
        decoder._warm_up()
        return decoder._announced()

    @property
    def model(self) -> Model:
        return self._engine.model

    @property
    def tokens(self) -> tuple[str, ...]:
        """The names of the logits' columns, in order."""
        return self.model.tokens.names

    @property
    def normaliser(self) -> Normaliser:
        return self.model.normaliser

    @cached_property
    def for_phonemes(self) -> Self:
        """This decoder without the options that adjust or skip a model's frames, and with a wider default beam."""
        wider = {
            name: max(getattr(self.options, name), least)
            for name, least in _LEAST_FOR_PHONEMES.items()
            if name not in self._given
        }
        return self._with_options({**wider, **_FOR_PHONEMES})

    @cached_property
    def unadapted(self) -> Self:
        """For frames that the weights were tuned on: this decoder without `adapt`, unless the user asked for that."""
        return self if "adapt" in self._given else self.with_options(adapt=False)

    def with_options(self, **changes: Unpack[OptionKeywords]) -> Self:
        """A decoder with other options that shares this one's models, and so loads nothing."""
        return self._with_options(changes)

    def with_engine(self, engine: str) -> Self:
        """A decoder with another of `ENGINES` that shares this one's models."""
        models = self._models._replace(engine=engine_class(engine)(self.model, self.options))
        return type(self)(models, self._defaults, self._given, self.llm)

    def with_tokens(self, tokens: Tokens) -> Self:
        """A decoder with this one's words, n-gram and LLM, for a model of letters or word pieces."""
        model = self.model.with_tokens(tokens)
        defaults = defaults_for(model, "default")
        models = _CtcModels(type(self._engine)(model, defaults), None, None, self.hotwords)
        return type(self)(models, defaults, self._given, self.llm)

    def session(
        self,
        *,
        hotwords: HotwordSource = None,
        context: str | None = None,
        rolling_context: bool = False,
        columns: ColumnSource = "auto",
    ) -> Session:
        """Start a stream. With `rolling_context`, each finished sentence joins the context of the next.

        With `columns` at "auto", no word is stable until the first sounds have shown their order.
        """
        session = self._session(hotwords, context, rolling_context)
        session.read_columns(stated_columns(columns, self.model.tokens) or self._inputs.finder)
        return session

    def decode(
        self, logits: Any, *, hotwords: HotwordSource = None, context: str | None = None, columns: ColumnSource = "auto"
    ) -> Result:
        """Decode one utterance: [frames, tokens] logits, log-probabilities or probabilities.

        `columns` is "auto", "model", one of `COLUMN_ORDERS`, or the logits' token list or its file.
        """
        frames = self._inputs.whole(logits)
        order = self._inputs.order_of([frames], columns)
        [result] = self._finish_together([self._session(hotwords, context)], [order.in_model_order(frames)])
        return _with_notices(result, order)

    def decode_batch(
        self,
        padded: Any,
        lengths: Any = None,
        *,
        hotwords: HotwordSource = None,
        contexts: Sequence[str | None] | None = None,
        columns: ColumnSource = "auto",
        workers: int | None = None,
    ) -> list[Result]:
        """Decode a [batch, frames, tokens] array, or a list of arrays. Frames past a length are never read.

        `workers` is the count of threads, by default one for each core. It does not change the results.
        """
        items = checked_items(unpad(padded, lengths), self._inputs.whole)
        order = self._inputs.order_of(items, columns)
        results = self._decode_checked(list(map(order.in_model_order, items)), hotwords, contexts, workers)
        if lengths is not None:
            results = list(map(without_padding_notice, results))
        return [_with_notices(result, order) for result in results]

    def decode_phonemes(self, phonemes: str, *, hotwords: HotwordSource = None, context: str | None = None) -> Result:
        """Decode a string such as "HH AY SIL DH EH R", which may hold mistakes and need not mark word ends."""
        frames = self.phoneme_frames(phonemes)
        return self.for_phonemes.decode(frames, hotwords=hotwords, context=context, columns=MODEL_ORDER)

    def decode_merged(
        self,
        outputs: Sequence[Any],
        *,
        hotwords: HotwordSource = None,
        context: str | None = None,
        columns: ColumnSource = "auto",
    ) -> Result:
        """Decode one utterance from 2 to 30 models' logits or phoneme strings. None stands for a missing one."""
        if isinstance(outputs, str) or not isinstance(outputs, Sized):
            raise LogitsError("Give a list with each model's logits or phoneme string.")
        models, notices = self._inputs.of_each_model(outputs, columns)
        result = self._session(hotwords, context).finish_merged(self.outputs(models))
        return replace(result, notices=(*notices, *result.notices))

    def merged(self, files: Mapping[str, Sequence[Utterance]], columns: ColumnSource = "auto") -> Merged:
        """Pair the utterances of several models' files, by name, for `decode_utterances`, `evaluate` and `tune`."""
        weights_for([True] * len(files), self.options.merge_weights)
        quick = self.without_llm()

        def checker(utterances: Sequence[Utterance]) -> tuple[Callable[[Utterance], Utterance], tuple[str, ...]]:
            order = self.find_columns([one.logits for one in utterances if one.phonemes is None], columns)
            return partial(self._inputs.checked, order=order), order.notices

        def text_of(one: Utterance) -> str:
            return next(quick.decode_utterances([one], columns=MODEL_ORDER, workers=1).outcomes).required().text

        return merged_files(files, checker, text_of)

    def score(
        self,
        logits: Any,
        sentences: Sequence[str],
        *,
        hotwords: HotwordSource = None,
        context: str | None = None,
        columns: ColumnSource = "auto",
    ) -> list[ScoredSentence]:
        """Each sentence's exact score, its parts and its word times, in the order given.

        `logits` can also be a phoneme string, or an utterance from `merged`.
        """
        if isinstance(sentences, str) or not all(isinstance(text, str) for text in sentences):
            raise OptionError("Give the sentences as a list of texts.")
        if isinstance(logits, Utterance) and logits.models:
            outputs = self.outputs(logits.models)
        else:
            outputs = [self._model_output(self._inputs.alone(logits, columns)[0], 1.0)]
        with self._session(hotwords, context) as session:
            return session.score(outputs, sentences)

    def outputs(self, models: Sequence[Utterance | None]) -> list[ModelOutput]:
        """For merging: the frames of each model that has any, with its weight."""
        if self.options.unk_score > -math.inf or self.options.greedy:
            raise OptionError("Models cannot be merged with unk_score or greedy.")
        weights = weights_for([one is not None for one in models], self.options.merge_weights)
        if not any(models):
            raise LogitsError("No model has an output.")
        return [
            self._model_output(one, weight)._replace(number=number)
            for number, (one, weight) in enumerate(zip(models, weights, strict=True), 1)
            if one and weight
        ]

    def find_columns(self, arrays: Sequence[Any], columns: ColumnSource = "auto") -> Columns:
        """The order that these utterances' logits share, with what the user should be told about it."""
        return self._inputs.find_columns(arrays, columns)

    def phoneme_frames(self, phonemes: str, trust: float | None = None) -> Frames:
        """Three frames for each phoneme, for a session of `for_phonemes`.

        `trust` is from `trust_in`. By default it is judged from this string alone.
        """
        return self._inputs.phoneme_frames(phonemes, trust)

    def trust_in(self, utterances: Sequence[Utterance]) -> float:
        """How far these utterances' phoneme strings can be trusted: 1 for a usual model's, up to 5 for exact ones."""
        return self._inputs.trust_in(utterances)

    def frames_of(self, utterance: Utterance, columns: Columns, trust: float | None = None) -> Frames:
        """An utterance's frames, checked and in the model's order. A phoneme string's are `phoneme_frames`."""
        return self._inputs.frames_of(utterance, columns, trust)

    def suited_to(self, utterance: Utterance) -> Self:
        return self if utterance.phonemes is None or utterance.models else self.for_phonemes

    def _model_output(self, checked: Utterance, weight: float) -> ModelOutput:
        own = self.suited_to(checked)
        return ModelOutput(own._engine, own._hotwords, self.frames_of(checked, MODEL_ORDER), weight)

    def _new_session(self, rescorer: Rescorer | None, rolling_context: bool) -> Session:
        return Session(self._engine, self._hotwords, self._no_lessons, rescorer, rolling_context)

    def _frame_reader(
        self, utterances: Sequence[Utterance], columns: ColumnSource
    ) -> tuple[Callable[[Utterance], Frames | list[ModelOutput]], tuple[str, ...]]:
        order = self.find_columns(
            [one.logits for one in utterances if one.phonemes is None and not one.models], columns
        )
        trust = self.trust_in(utterances)

        def read(utterance: Utterance) -> Frames | list[ModelOutput]:
            return self.outputs(utterance.models) if utterance.models else self.frames_of(utterance, order, trust)

        return read, order.notices

    def _finish_together(
        self, sessions: Sequence[Session], checked: Sequence[Frames | list[ModelOutput]]
    ) -> list[Result]:
        results = []
        for session, one in zip(sessions, checked, strict=True):
            if isinstance(one, list):
                results.append(session.finish_merged(one))
            else:
                results.append(with_padding_notice(session.finish_checked(one), one, self.model.tokens))
        return results

    def _sharing(self, workers: int | None) -> Sharing:
        # An LLM already uses every core, and its cache of contexts makes its last digits depend on the order.
        if self.llm or not self._engine.releases_gil:
            return Sharing(threads=1, group_size=1)
        return Sharing(threads=workers or min(usable_cores(), _MOST_THREADS), group_size=1)

    def _limits(self) -> tuple[str, ...]:
        return self.model.notices + self._engine.notices

    def _style(self) -> SentenceStyle:
        return SentenceStyle(self.model.capitals, self.normaliser.is_english)

    def _warm_up(self) -> None:
        """Compile or load all compiled code now, so that a live stream never waits for it."""
        session = self._new_session(None, False)
        session.style = self._style()
        session.read_columns(self._inputs.finder)
        session.feed(np.eye(len(self.tokens))[-2:])
        session.finish()
        totals_within(0, 0, EmissionStream(self.model.tokens, self.options), self._engine)
        self._engine.warm_up(self._hotwords.prepared(None))
        if self.llm:
            self._warm_up_steering()
        g2p.english().guess("a", 1, 0)
        g2p.english().spell(["AH"])

    def _warm_up_steering(self) -> None:
        frames = ModelOutput(self._engine, self._hotwords, checked_for(self._engine, np.eye(len(self.tokens))[:1]))
        sentence_scores(self.model.aligner.laid_out([[]]), frames.converted()[0], True, math.inf)


def _prepare_hotwords(engine: Engine, entries: Sequence[HotwordEntry]) -> Vocabulary:
    return engine.prepare(resolve(entries, engine.model, engine.options.hotword_bonus))


def _with_notices(result: Result, order: Columns) -> Result:
    if not order.notices:
        return result
    return with_order_doubt(replace(result, notices=order.notices + result.notices))
