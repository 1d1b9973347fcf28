"""The entry point for CTC logits and phoneme strings: a loaded model, ready to decode."""

import math
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self, Unpack

import numpy as np

from phonebeam.core.alignment import Alignment
from phonebeam.core.concurrency import usable_cores
from phonebeam.core.errors import LogitsError, OptionError
from phonebeam.core.frames import Frames, checked_items, unpad
from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.core.paths import StrPath
from phonebeam.core.result import Result, ScoredSentence
from phonebeam.core.utterance import Utterance
from phonebeam.ctc.engines.protocols import Engine, Vocabulary
from phonebeam.ctc.engines.readout.own_form import OwnForm
from phonebeam.ctc.engines.registry import engine_class
from phonebeam.ctc.engines.steered.search import can_steer
from phonebeam.ctc.inputs.column_evidence import OrderTables, order_tables
from phonebeam.ctc.inputs.column_finder import ColumnFinder
from phonebeam.ctc.inputs.columns import MODEL_ORDER, Columns, ColumnSource
from phonebeam.ctc.inputs.confusions import Confusions
from phonebeam.ctc.inputs.emissions import EmissionStream
from phonebeam.ctc.inputs.heard import HeardTokens
from phonebeam.ctc.inputs.inputs import FrameReader, Inputs, is_list_of_outputs
from phonebeam.ctc.kernel.forced import sentence_scores
from phonebeam.ctc.learning.lessons import Lessons
from phonebeam.ctc.learning.limits import LessonLimits
from phonebeam.ctc.model import g2p
from phonebeam.ctc.model.defaults import defaults_for
from phonebeam.ctc.model.hotwords import resolve
from phonebeam.ctc.model.model import Model, PathOrList, model_folder
from phonebeam.ctc.scoring.alignments import alignment_of, targets_of
from phonebeam.ctc.scoring.fit import totals_within, with_fit, with_order_doubt
from phonebeam.ctc.scoring.given_sentences import scored_sentences, with_llm_scores
from phonebeam.ctc.scoring.merging import merge, weights_for
from phonebeam.ctc.scoring.order_trials import OrderTrials
from phonebeam.ctc.scoring.padding import with_padding_notice, without_padding_notice
from phonebeam.ctc.scoring.pairing import Merged, merged_files
from phonebeam.ctc.scoring.sentence_reader import ModelOutput, SentenceReader
from phonebeam.ctc.scoring.suggestions import Suggestion, suggest
from phonebeam.ctc.scoring.training_batch import TrainingBatch
from phonebeam.ctc.session import Session
from phonebeam.ctc.utterance_search import UtteranceSearch, conclude
from phonebeam.decoding.conversation import Conversation
from phonebeam.decoding.decoder import BaseDecoder, Sharing
from phonebeam.decoding.hotwords import Hotword, HotwordCache, HotwordSource, as_entries
from phonebeam.io.tokens import TokenSource
from phonebeam.llm.loading import load_llm
from phonebeam.options.ctc import OptionKeywords, Options
from phonebeam.options.resolving import InputKind, OptionChoices, resolve_options
from phonebeam.text.display import SentenceStyle
from phonebeam.text.normalising import Normaliser
from phonebeam.vocabulary.tokens import Tokens

if TYPE_CHECKING:
    from phonebeam.llm.language_model import LanguageModel

_MAX_THREADS = 8  # more would only wait for the part of decoding that holds the GIL


class _Input(NamedTuple):
    """One utterance's checked frames, and the decoder whose options suit them."""

    decoder: "Decoder"
    frames: Frames


class _CtcModels(NamedTuple):
    engine: Engine
    confusions: Confusions | None
    order_tables: OrderTables | None
    hotwords: tuple[HotwordEntry, ...]


class Decoder(BaseDecoder[_CtcModels, Options]):
    """Turns CTC logits or phoneme strings into words. Get one from `Decoder.load`.

    Any number of threads and sessions can share a decoder, and it can be pickled.

    Attributes:
        options: The `Options` in use.
        llm: The LLM in use, or None.
    """

    _option_group = Options

    def __init__(self, models: _CtcModels, choices: OptionChoices, llm: "LanguageModel | None") -> None:
        super().__init__(models, choices, llm)
        self._engine = models.engine.with_options(self.options)
        self._hotwords: HotwordCache[Vocabulary] = HotwordCache(partial(_prepare_hotwords, self._engine))
        self._no_lessons = Lessons(self.model.shared(LessonLimits))
        finder = ColumnFinder(self.model.tokens, models.order_tables, OrderTrials(self._engine))
        self._inputs = Inputs(self.model, self.options, self._engine.max_frames, finder, models.confusions)

    @classmethod
    def load(
        cls,
        model: StrPath | None = None,
        *,
        tokens: TokenSource | None = None,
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
            model: A folder with tokens.txt, lexicon.txt and an n-gram; or a transformers model's folder or Hub name.
                By default, the bundled English model.
            tokens: A token file, a list of tokens or a tokenizer, to use instead of the folder's.
            lexicon: A lexicon file to use instead of the folder's. Letters and word pieces also take a list of words.
            lm: The n-gram's file, if the folder has several or none; or "bundled", or "none".
            blank_token: The name of the blank in tokens.txt, if it is not a usual one.
            sil_token: The name of the token between words, if it is not a usual one.
            engine: "numba", or "flashlight" for flashlight-text's search.
            preset: One of `PRESETS`, as a starting point for the options.
            confusions: A fitted model of the mistakes in phoneme strings.
            hotwords: For every call and session that gives none of its own.
            llm: A causal model on the Hugging Face Hub or in a folder, or "default".
            llm_adapter: A LoRA adapter for that model.
            llm_device: By default, CUDA if it works.
            llm_dtype: By default, int8 on a CPU, bfloat16 on a GPU that has it, and otherwise float32.
            options: Fields of `Options`. They override the preset.

        Raises:
            MissingFileError: A file or folder does not exist.
            ModelError: The tokens, the lexicon or a language model cannot be used.
            OptionError: An option is unknown or out of range.
        """
        choices = OptionChoices(options, preset)
        checked = resolve_options(Options, choices).options  # a bad option is refused before anything loads
        new_engine = engine_class(engine)
        entries = as_entries(hotwords)
        folder = None if model is None else model_folder(model, with_lm=lm is None)
        rescoring = load_llm(llm, llm_adapter, llm_device, llm_dtype)  # fails before the wait for compiling
        loaded = Model.from_folder(folder, lm, blank_token, sil_token, tokens, lexicon)
        search = new_engine(loaded, checked)
        if confusions is not None and not isinstance(confusions, Confusions):
            confusions = Confusions.load(confusions, search.model.tokens)
        orders = search.model.cache.get("order_tables", lambda: order_tables(search.model))
        decoder = cls(_CtcModels(search, confusions, orders, entries), choices, rescoring)
        decoder._warm_up()
        return decoder._announced()

    @property
    def model(self) -> Model:
        """The loaded model: its tokens, its lexicon and its n-gram."""
        return self._engine.model

    @property
    def tokens(self) -> tuple[str, ...]:
        """The names of the logits' columns, in order."""
        return (self.model.phone_set or self.model).tokens.names

    @property
    def normaliser(self) -> Normaliser:
        """A callable that turns a written text into the words that this model would have for it."""
        return replace(self.model.normaliser, splits_characters=True)

    @cached_property
    def for_phonemes(self) -> Self:
        """The decoder that phoneme strings get: it neither adjusts nor skips frames, and has a wider default beam."""
        return self._for_input(InputKind.PHONEME_STRINGS)

    def with_options(self, **changes: Unpack[OptionKeywords]) -> Self:
        """Return a decoder with these fields of `Options` changed. It shares this one's models, so nothing loads."""
        return self._with_options(changes)

    def with_engine(self, engine: str) -> Self:
        """Return a decoder that uses `engine`, one of `ENGINES`, and shares this one's models."""
        models = self._models._replace(engine=engine_class(engine)(self.model, self.options))
        return type(self)(models, self._choices, self.llm)

    def session(
        self,
        *,
        hotwords: HotwordSource = None,
        context: str | None = None,
        rolling_context: bool = False,
        columns: ColumnSource = "auto",
    ) -> Session:
        """Start a session, which decodes frames as they arrive.

        Args:
            hotwords: Hotwords to use instead of the decoder's: a list, a mapping from text to bonus, or a file.
            context: Text that conditions the LLM.
            rolling_context: Whether each finished sentence joins the context of the next.
            columns: As for `decode`. With "auto", no word is stable until the first sounds have shown the order.
        """
        conversation = self._conversation(context, rolling_context)
        order = self._inputs.stream_order(columns)
        entries = self._entries(hotwords)
        return Session(
            self._engine, conversation, self._hotwords, entries, self._no_lessons, order, self._inputs.folding
        )

    def decode(
        self, logits: Any, *, hotwords: HotwordSource = None, context: str | None = None, columns: ColumnSource = "auto"
    ) -> Result:
        """Decode one utterance, and return its result.

        Args:
            logits: [frames, tokens] logits, log-probabilities or probabilities, as an array, a tensor or lists.
            hotwords: Hotwords to use instead of the decoder's: a list, a mapping from text to bonus, or a file.
            context: Text that conditions the LLM.
            columns: The order of the logits' columns: "auto" to work it out, "model", one of `COLUMN_ORDERS`, or
                the logits' token list or its file.

        Raises:
            LogitsError: The logits have the wrong shape, or hold NaN or infinity.
        """
        frames = self._inputs.whole(logits)
        order = self._inputs.order_of([frames], columns)
        result = self._decode_frames(order.in_model_order(frames), self._conversation(context), self._entries(hotwords))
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
        """Decode several utterances, and return their results in order.

        Args:
            padded: A [batch, frames, tokens] array, or a list of [frames, tokens] arrays.
            lengths: Each utterance's number of frames. Later frames are never read.
            hotwords: Hotwords to use instead of the decoder's: a list, a mapping from text to bonus, or a file.
            contexts: For each utterance, text that conditions the LLM.
            columns: The order of the logits' columns, as for `decode`.
            workers: The number of threads, by default one for each core. It does not change the results.

        Raises:
            LogitsError: An item or a length cannot be used. The message names the item.
        """
        items = checked_items(unpad(padded, lengths), self._inputs.whole)
        order = self._inputs.order_of(items, columns)
        results = self._decode_checked(
            [_Input(self, order.in_model_order(item)) for item in items], hotwords, contexts, workers
        )
        if lengths is not None:
            results = list(map(without_padding_notice, results))
        return [_with_notices(result, order) for result in results]

    def decode_phonemes(self, phonemes: str, *, hotwords: HotwordSource = None, context: str | None = None) -> Result:
        """Decode a phoneme string, and return its result.

        Args:
            phonemes: A string such as "HH AY SIL DH EH R". It may hold mistakes, and need not mark word ends.
            hotwords: Hotwords to use instead of the decoder's: a list, a mapping from text to bonus, or a file.
            context: Text that conditions the LLM.

        Raises:
            LogitsError: The string holds something that is not one of the model's phonemes.
        """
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
        """Decode one utterance from the outputs of 2 to 30 models, and return one result.

        Args:
            outputs: Each model's logits or phoneme string, or None for a model that has no output.
            hotwords: Hotwords to use instead of the decoder's: a list, a mapping from text to bonus, or a file.
            context: Text that conditions the LLM.
            columns: The order of the logits' columns, as for `decode`.
        """
        if isinstance(outputs, str) or not isinstance(outputs, Sized):
            raise LogitsError("Give a list with each model's logits or phoneme string.")
        models, notices = self._inputs.of_each_model(outputs, columns)
        result = self._decode_outputs(model_outputs(self, models), self._conversation(context), self._entries(hotwords))
        if not notices:
            return result
        return replace(result, notices=(*notices, *result.notices))

    def merged(self, files: Mapping[str, Sequence[Utterance]], columns: ColumnSource = "auto") -> Merged:
        """Pair the utterances of several models' files, for `decode_utterances`, `evaluate` and `tune`.

        Args:
            files: Each model's utterances, by a name that messages use. They are paired by id, or else by position.
            columns: The order of the logits' columns, as for `decode`.

        Returns:
            One utterance for each set of paired ones, and any notices about the files.

        Raises:
            LogitsError: The files hold different utterances.
        """
        weights_for([True] * len(files), self.options.merge_weights)
        quick = self.without_llm()

        def checker(utterances: Sequence[Utterance]) -> tuple[Callable[[Utterance], Utterance], tuple[str, ...]]:
            order = self.find_columns(
                [utterance.logits for utterance in utterances if utterance.phonemes is None], columns
            )
            return partial(self._inputs.checked, order=order), order.notices

        def text_of(utterance: Utterance) -> str:
            return next(quick.decode_utterances([utterance], columns=MODEL_ORDER, workers=1).outcomes).required().text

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
        """Score given sentences against one utterance.

        Args:
            logits: The utterance's logits, its phoneme string, a list of models' outputs, or one from `merged`.
            sentences: The texts to score.
            hotwords: Hotwords to use instead of the decoder's: a list, a mapping from text to bonus, or a file.
            context: Text that conditions the LLM.
            columns: The order of the logits' columns, as for `decode`.

        Returns:
            Each sentence's exact score, its parts and its word times, in the order given.
        """
        if isinstance(sentences, str) or not all(isinstance(text, str) for text in sentences):
            raise OptionError("Give the sentences as a list of texts.")
        outputs = self._outputs_of(logits, columns)
        entries = self._entries(hotwords)
        conversation = self._conversation(context)
        scored = scored_sentences(outputs, sentences, self._reader(entries), entries)
        if conversation.rescorer:
            return with_llm_scores(scored, conversation.rescorer, conversation.prompt())
        return scored

    def encode(self, text: str, *, hotwords: HotwordSource = None, columns: ColumnSource = "model") -> list[int]:
        """Return a text's CTC targets: the column numbers of each word's usual pronunciation, and a silence after it.

        Args:
            text: The text, as it is written. A word that the lexicon lacks gets a guessed pronunciation.
            hotwords: Hotwords to use instead of the decoder's, for the pronunciations that they give.
            columns: The order of the network's columns: "model", one of `COLUMN_ORDERS`, or a token list or its file.

        Raises:
            PronunciationError: A word's pronunciation cannot be guessed.
        """
        _require_own_columns(self.model)
        order = self._inputs.stated(columns) or columns
        return targets_of(text, self._reader(self._entries(hotwords)), self.model.tokens, order)

    def align(
        self, logits: Any, text: str, *, hotwords: HotwordSource = None, columns: ColumnSource = "auto"
    ) -> Alignment:
        """Return the frames of a text's words and tokens, with the pronunciations that the frames support.

        Args:
            logits: The utterance's logits, its phoneme string, or an `Utterance`.
            text: What was said, as it is written.
            hotwords: Hotwords to use instead of the decoder's, for the pronunciations that they give.
            columns: The order of the logits' columns, as for `decode`.

        Raises:
            LogitsError: The frames cannot be used, or are too few for the text.
            PronunciationError: A word's pronunciation cannot be guessed.
        """
        return alignment_of(logits, text, self._reader(self._entries(hotwords)), self._engine, self._inputs, columns)

    def suggest(
        self,
        logits: Any,
        result: Result,
        index: int | slice,
        count: int = 6,
        *,
        hotwords: HotwordSource = None,
        context: str | None = None,
        columns: ColumnSource = "auto",
    ) -> list[Suggestion]:
        """Return texts to put in place of one word of a result, best first.

        Each replaces `result.words[suggestion.first : suggestion.end]`: that word, and at times a neighbour too.

        Args:
            logits: What the result was decoded from, in any form that `score` takes.
            result: The result, which may have been corrected since.
            index: The word's index in `result.words`, or a slice of up to three. `slice(2, 2)` is the gap before 2.
            count: The most texts to return.
            hotwords: Hotwords to use instead of the decoder's: a list, a mapping from text to bonus, or a file.
            context: Text that conditions the LLM. By default, what it read before this result.
            columns: The order of the logits' columns, as for `decode`.

        Raises:
            LogitsError: The frames cannot be used, or are not those of the result.
            OptionError: The result has no such word.
        """
        conversation = self._conversation(result.llm_context if context is None else context)
        outputs = self._outputs_of(logits, columns, [sound for sound, _ in result.heard])
        return suggest(outputs, result, index, count, self._entries(hotwords), conversation)

    def find_columns(self, arrays: Sequence[Any], columns: ColumnSource = "auto") -> Columns:
        """Return the column order that several utterances share, to pass as `columns`, with any notices about it.

        Args:
            arrays: The utterances' logits.
            columns: The order of the logits' columns, as for `decode`.
        """
        return self._inputs.find_columns(arrays, columns)

    def phoneme_frames(self, phonemes: str) -> Frames:
        """Return three frames for each phoneme of a string, to feed to a session of `for_phonemes`."""
        return self._inputs.phoneme_frames(phonemes, None)

    def frame_reader(self, utterances: Sequence[Utterance], columns: ColumnSource = "auto") -> FrameReader:
        """Return a reader of the frames that `decode_utterances` would search for each of these utterances.

        Their column order, and how far phoneme strings can be trusted, are judged from all of them together.
        A phoneme string's frames are for `for_phonemes`.
        """
        return self._inputs.reader(utterances, columns)

    def _for_input(self, kind: InputKind) -> Self:
        return type(self)(self._models, self._choices._replace(input_kind=kind), self.llm)

    def _model_defaults(self, chosen: Options) -> Mapping[str, Any]:
        return defaults_for(self._models.engine.model, chosen)

    def _reader(self, hotwords: tuple[HotwordEntry, ...]) -> SentenceReader:
        return SentenceReader(self.model, self._hotwords.prepared(hotwords).hotwords, self.options)

    def _model_output(self, checked: Utterance, weight: float, number: int = 1) -> ModelOutput:
        decoder = decoder_for(self, checked)
        frames = self._inputs.frames_of(checked, MODEL_ORDER, None)
        return ModelOutput(decoder._engine, decoder._hotwords, frames, weight, number, checked.phonemes is not None)

    def _outputs_of(self, given: Any, columns: ColumnSource, heard: Sequence[str] = ()) -> list[ModelOutput]:
        if isinstance(given, Utterance) and given.models:
            return model_outputs(self, given.models)
        if is_list_of_outputs(given):
            return model_outputs(self, self._inputs.of_each_model(given, columns)[0])
        return [self._model_output(self._inputs.alone(given, columns, heard)[0], 1.0)]

    def _input_reader(
        self, utterances: Sequence[Utterance], columns: ColumnSource
    ) -> tuple[Callable[[Utterance], _Input | list[ModelOutput]], tuple[str, ...]]:
        reader = self.frame_reader(utterances, columns)

        def read(utterance: Utterance) -> _Input | list[ModelOutput]:
            if utterance.models:
                return model_outputs(self, utterance.models)
            return _Input(decoder_for(self, utterance), reader.read(utterance))

        return read, reader.notices

    def _decode_together(
        self,
        inputs: Sequence[_Input | list[ModelOutput]],
        conversations: Sequence[Conversation],
        hotwords: tuple[HotwordEntry, ...],
    ) -> list[Result]:
        results = []
        for checked, conversation in zip(inputs, conversations, strict=True):
            if isinstance(checked, _Input):
                results.append(checked.decoder._decode_frames(checked.frames, conversation, hotwords))
            else:
                results.append(self._decode_outputs(checked, conversation, hotwords))
        return results

    def _decode_frames(self, frames: Frames, conversation: Conversation, hotwords: tuple[HotwordEntry, ...]) -> Result:
        utterance = UtteranceSearch(self._engine, conversation)
        utterance.advance(frames, self._hotwords.prepared(hotwords))
        return with_padding_notice(utterance.finish_lazily(), frames, self.model.tokens)

    def _decode_outputs(
        self, outputs: Sequence[ModelOutput], conversation: Conversation, hotwords: tuple[HotwordEntry, ...]
    ) -> Result:
        searched, first = merge(outputs, hotwords, self.options.n_best if self.llm else 0)
        timed_model = first.output.number - 1
        if not first.stream.heard:
            return replace(Result.empty(first.stream.unpadded_frames), timed_model=timed_model)
        heard = HeardTokens(self.model.tokens)
        heard.add(first.frames)
        form = OwnForm(first.stream, self._hotwords.prepared(hotwords).writer.hotword_texts)
        result = conclude(conversation, searched, first.stream, heard, form, prunes=self.options.llm_search)
        result = replace(result, timed_model=timed_model)
        return with_fit(result, first.hypotheses[0], first.stream, first.output.engine)

    def _sharing(self, workers: int | None) -> Sharing:
        # An LLM already uses every core, and its cache of contexts makes its last digits depend on the order.
        if self.llm or not self._engine.releases_gil:
            return Sharing(threads=1, group_size=1)
        return Sharing(threads=workers or min(usable_cores(), _MAX_THREADS), group_size=1)

    def _resolved_hotwords(self, entries: tuple[HotwordEntry, ...]) -> Sequence[Hotword]:
        resolved = resolve(entries, self.model, self.options.hotword_bonus)
        self._engine.check(resolved)
        return resolved.hotwords

    def _limits(self) -> tuple[str, ...]:
        return self.model.notices + self._engine.notices

    def _idle_settings(self) -> dict[str, str]:
        if can_steer(self._engine):
            return {}
        return {"llm_live": "the LLM does not steer this search, so it rescores the list when the utterance ends"}

    def _style(self) -> SentenceStyle:
        return SentenceStyle(self.model.capitals, self.model.normaliser.is_english)

    def _warm_up(self) -> None:
        """Compile or load all compiled code now, so that a live stream never waits for it."""
        plain = self.without_llm() if self.llm else self
        session = plain.session(hotwords=())
        session.feed(np.eye(len(self.tokens))[-2:])
        session.finish()
        totals_within(0, 0, EmissionStream(self.model.tokens, self.options), self._engine)
        self._engine.warm_up(self._hotwords.prepared(None))
        if self.llm:
            frames = ModelOutput(self._engine, self._hotwords, self._inputs.whole(np.eye(len(self.tokens))[:1]))
            sentence_scores(self._engine.aligner.pack([[]]), frames.converted()[0], True, math.inf)
        g2p.english().guess("a", 1, 0)
        g2p.english().spell(["AH"])


def decoder_for(decoder: Decoder, utterance: Utterance) -> Decoder:
    """The decoder whose options suit this utterance's frames."""
    if utterance.phonemes is None or utterance.models:
        return decoder
    return decoder.for_phonemes


def for_bundled_acoustic_model(decoder: Decoder) -> Decoder:
    return decoder._for_input(InputKind.BUNDLED_ACOUSTIC_MODEL)


def for_tokens(decoder: Decoder, tokens: Tokens) -> Decoder:
    """A decoder with this one's words, n-gram and LLM, for a model of letters or word pieces."""
    engine = type(decoder._engine)(decoder.model.with_tokens(tokens), Options())
    models = _CtcModels(engine, None, None, decoder.hotwords)
    return Decoder(models, OptionChoices(decoder._choices.given), decoder.llm)


def model_outputs(decoder: Decoder, models: Sequence[Utterance | None]) -> list[ModelOutput]:
    """For merging: the frames of each model that has any, with its weight."""
    options = decoder.options
    if options.unk_score > -math.inf or options.greedy:
        raise OptionError("Models cannot be merged with unk_score or greedy.")
    weights = weights_for([model is not None for model in models], options.merge_weights)
    if not any(models):
        raise LogitsError("No model has an output.")
    numbered = enumerate(zip(models, weights, strict=True), 1)
    return [decoder._model_output(model, weight, number) for number, (model, weight) in numbered if model and weight]


def training_batch(decoder: Decoder, items: Sequence[Any], columns: ColumnSource) -> TrainingBatch:
    _require_own_columns(decoder.model)
    checked = checked_items(items, decoder._inputs.whole)
    order = decoder._inputs.order_of(checked, columns)
    outputs = [ModelOutput(decoder._engine, decoder._hotwords, order.in_model_order(frames)) for frames in checked]
    threads = min(usable_cores(), _MAX_THREADS) if decoder._engine.releases_gil else 1
    return TrainingBatch(outputs, order, decoder._reader(decoder.hotwords), decoder.hotwords, threads)


def _require_own_columns(model: Model) -> None:
    if model.folded_set:
        raise OptionError("Training needs a lexicon in the model's own tokens, and these are mapped onto another's.")


def _prepare_hotwords(engine: Engine, entries: Sequence[HotwordEntry]) -> Vocabulary:
    return engine.prepare(resolve(entries, engine.model, engine.options.hotword_bonus))


def _with_notices(result: Result, order: Columns) -> Result:
    if not order.notices:
        return result
    return with_order_doubt(replace(result, notices=order.notices + result.notices))
