"""The entry point for transducers."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self, Unpack

from torch import Tensor

from phonebeam.core.errors import ModelError, OptionError
from phonebeam.core.frames import checked_items, unpad
from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.core.paths import StrPath
from phonebeam.core.result import Result
from phonebeam.core.utterance import Utterance
from phonebeam.decoding.conversation import Conversation
from phonebeam.decoding.decoder import BaseDecoder, Sharing
from phonebeam.decoding.hotwords import HotwordCache, HotwordSource, as_entries
from phonebeam.llm.loading import load_llm
from phonebeam.options.resolving import OptionChoices, resolve_options
from phonebeam.options.transducer import TransducerKeywords, TransducerOptions
from phonebeam.text.normalising import Normaliser
from phonebeam.transducer.boosting import Booster, token_index
from phonebeam.transducer.files import ModelSource, load_transducer
from phonebeam.transducer.fusion import Scorer
from phonebeam.transducer.known_models import model_defaults
from phonebeam.transducer.language_models import LmSource, load_token_lm
from phonebeam.transducer.model import Transducer
from phonebeam.transducer.protocols import TokenModel
from phonebeam.transducer.readout import PathReadout
from phonebeam.transducer.session import TransducerSession, finish_streams
from phonebeam.transducer.streams import Stream

if TYPE_CHECKING:
    from phonebeam.llm.language_model import LanguageModel

_MAX_ROWS = 1024  # utterances times beam in one joint call


class _TransducerModels(NamedTuple):
    transducer: Transducer
    lm: TokenModel | None
    lodr_lm: TokenModel | None
    hotwords: tuple[HotwordEntry, ...]


class TransducerDecoder(BaseDecoder[_TransducerModels, TransducerOptions]):
    """Turns a transducer's encoder outputs into words. Get one from `TransducerDecoder.load`.

    Attributes:
        model: The transducer. Its `encode` turns audio into encoder outputs.
        lm: The external token LM, if there is one.
        lodr_lm: The bigram that LODR subtracts, if there is one.
    """

    _option_group = TransducerOptions

    def __init__(self, models: _TransducerModels, choices: OptionChoices, llm: "LanguageModel | None") -> None:
        super().__init__(models, choices, llm)
        options = self.options
        self.model, self.lm, self.lodr_lm, _ = models
        if options.lm_type == "lodr" and self.lm is None:
            raise OptionError("lm_type lodr makes room for an external LM, so it needs one. Choose a token LM.")
        if options.score_norm and llm and options.search != "greedy":
            raise OptionError("score_norm cannot go with an LLM, which adds whole scores. Use llm_length_penalty.")
        if options.lm_type == "lodr" and self.lodr_lm is None:
            self.lodr_lm = _bundled_bigram(self.model)
        self._hotwords = HotwordCache(partial(_scorer, models._replace(lodr_lm=self.lodr_lm), options))

    @classmethod
    def load(
        cls,
        model: ModelSource = None,
        *,
        lm: LmSource = None,
        lodr_lm: LmSource = None,
        preset: str | None = None,
        device: str | None = None,
        hotwords: HotwordSource = None,
        llm: "StrPath | LanguageModel | None" = None,
        llm_adapter: StrPath | None = None,
        llm_device: str | None = None,
        llm_dtype: str | None = None,
        **options: Unpack[TransducerKeywords],
    ) -> Self:
        """Load a transducer, and return a decoder for it. The `llm` arguments are those of `Decoder.load`.

        Args:
            model: A transducer file, an ONNX export's folder, a Parakeet model's name, or your own object. By default,
                the bundled RNN-T.
            lm: The external token LM.
            lodr_lm: The bigram that LODR subtracts.
            preset: One of `TRANSDUCER_PRESETS`, as a starting point for the options.
            device: By default, CUDA if it works and the model is large enough to gain from it.
            hotwords: For every call and session that gives none of its own.
            options: Fields of `TransducerOptions`.

        Raises:
            ModelError: A model cannot be read, or an LM has other tokens than the transducer.
            OptionError: An option is unknown, out of range, or at odds with another.
        """
        choices = OptionChoices(options, preset)
        resolve_options(TransducerOptions, choices)  # a bad option is refused before anything loads
        transducer = load_transducer(model, device)
        external = None if lm is None else load_token_lm(lm, transducer)
        bigram = None if lodr_lm is None else load_token_lm(lodr_lm, transducer)
        rescoring = load_llm(llm, llm_adapter, llm_device, llm_dtype)
        models = _TransducerModels(transducer, external, bigram, as_entries(hotwords))
        return cls(models, choices, rescoring)._announced()

    @property
    def normaliser(self) -> Normaliser:
        """Turns written text into the words that this model's tokens spell, as for scoring a reference."""
        return self.model.pieces.normaliser

    def with_options(self, **changes: Unpack[TransducerKeywords]) -> Self:
        """Return a decoder with these options changed. It shares this one's models, and so loads nothing."""
        return self._with_options(changes)

    def session(
        self, *, hotwords: HotwordSource = None, context: str | None = None, rolling_context: bool = False
    ) -> TransducerSession:
        """Start a stream, which takes encoder outputs in chunks.

        Args:
            hotwords: Used in place of the decoder's.
            context: Text that the LLM reads before each sentence.
            rolling_context: Whether each finished sentence joins the context of the next.
        """
        return TransducerSession(self._conversation(context, rolling_context), self._hotwords, self._entries(hotwords))

    def decode(self, encoder_outputs: Any, *, hotwords: HotwordSource = None, context: str | None = None) -> Result:
        """Decode one utterance, and return its result.

        Args:
            encoder_outputs: A [frames, width] array or tensor.
            hotwords: Used in place of the decoder's.
            context: Text that the LLM reads before the sentence.

        Raises:
            LogitsError: The outputs have another shape, or are not finite.
        """
        return self._decode_checked([self.model.checked(encoder_outputs)], hotwords, [context], 1)[0]

    def decode_batch(
        self,
        padded: Any,
        lengths: Any = None,
        *,
        hotwords: HotwordSource = None,
        contexts: Sequence[str | None] | None = None,
        workers: int | None = None,
    ) -> list[Result]:
        """Decode several utterances together, and return their results in order.

        Args:
            padded: Encoder outputs, as a [batch, frames, width] array or a list of [frames, width] arrays.
            lengths: Each utterance's number of frames.
            hotwords: Used in place of the decoder's.
            contexts: For each utterance, text that the LLM reads before it.
            workers: The number of utterances that share each call of the joint.
        """
        if isinstance(padded, list | tuple):
            padded = [self.model.with_time_first(item) for item in padded]
        items = checked_items(unpad(self.model.with_time_first(padded), lengths), self.model.checked)
        return self._decode_checked(items, hotwords, contexts, workers)

    def _model_defaults(self, chosen: TransducerOptions) -> Mapping[str, Any]:
        wants_alternatives = self.llm is not None or chosen.beam_size > TransducerOptions.beam_size
        return model_defaults(self._models.transducer.pieces, self._models.lm, chosen, wants_alternatives)

    def _input_reader(
        self, utterances: Sequence[Utterance], columns: Any
    ) -> tuple[Callable[[Utterance], Tensor], tuple[str, ...]]:
        """Encoder outputs have no column order."""
        return lambda utterance: self.model.checked(utterance.logits), ()

    def _decode_together(
        self, inputs: Sequence[Tensor], conversations: Sequence[Conversation], hotwords: tuple[HotwordEntry, ...]
    ) -> list[Result]:
        scorer = self._hotwords.prepared(hotwords)
        streams = [Stream(scorer) for _ in inputs]
        for stream, outputs in zip(streams, inputs, strict=True):
            stream.append(outputs)
        return finish_streams(streams, [PathReadout(stream) for stream in streams], conversations)

    def _sharing(self, workers: int | None) -> Sharing:
        return Sharing(threads=1, group_size=workers or max(_MAX_ROWS // self.options.beam_size, 1))

    def _chosen_settings(self) -> Sequence[str]:
        lms = [name for name in ("lm", "lodr_lm") if getattr(self._models, name) is not None]
        return [*lms, *self._choices.given]

    def _idle_settings(self) -> dict[str, str]:
        return self.options.idle_settings(has_lm=self.lm is not None)


def _scorer(models: _TransducerModels, options: TransducerOptions, entries: Sequence[HotwordEntry]) -> Scorer:
    booster = None
    if entries:
        booster = Booster(entries, token_index(models.transducer.pieces), options)
    return Scorer(models.transducer, models.lm, models.lodr_lm, booster, options)


def _bundled_bigram(model: Transducer) -> TokenModel:
    try:
        return load_token_lm("bundled-bigram", model)
    except ModelError:
        raise OptionError(
            "lm_type lodr needs lodr_lm, a bigram of the transducer's own training transcripts. "
            "Make it with `phonebeam train-token-lm TRANSCRIPTS --kind bigram`."
        ) from None
