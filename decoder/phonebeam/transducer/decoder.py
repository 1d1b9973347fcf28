"""The entry point for transducers."""

import logging
from collections.abc import Collection, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Self

from phonebeam.conversation import one_context_each
from phonebeam.errors import ModelError, OptionError
from phonebeam.frames import checked_items, unpad
from phonebeam.hotwords.entries import Entry
from phonebeam.hotwords.resolve import Hotword, HotwordSource, as_entries
from phonebeam.lm.loading import load_llm
from phonebeam.model import StrPath
from phonebeam.rescoring import Rescorer
from phonebeam.result import Result
from phonebeam.transducer.boosting import Booster, TokenIndex
from phonebeam.transducer.files import ModelSource, load_transducer
from phonebeam.transducer.fusion import Scorer
from phonebeam.transducer.language_models import LmSource, load_token_lm
from phonebeam.transducer.model import Transducer
from phonebeam.transducer.seam import TokenModel
from phonebeam.transducer.session import TransducerSession
from phonebeam.transducer.streams import Stream, run
from phonebeam.transducer_options import TransducerOptions

if TYPE_CHECKING:
    from phonebeam.lm.llm import LanguageModel

_KEPT_HOTWORD_SETS = 4
_MOST_ROWS = 1024  # utterances times beam in one joint call


class TransducerDecoder:
    """Holds a transducer, its language models and the options. Any number of threads and sessions can share one."""

    def __init__(
        self,
        model: Transducer,
        options: TransducerOptions,
        lm: TokenModel | None = None,
        lodr_lm: TokenModel | None = None,
        llm: "LanguageModel | None" = None,
        given: Collection[str] = (),
    ) -> None:
        """`given` names the settings that the user chose, for `notices`."""
        if options.lm_type != "shallow" and lm is None:
            raise OptionError(f"lm_type {options.lm_type} makes room for an external LM, so it needs one: give lm.")
        if options.score_norm and llm and options.search != "greedy":
            raise OptionError("score_norm cannot go with an LLM, which adds whole scores. Use llm_length_penalty.")
        if options.lm_type == "lodr" and lodr_lm is None:
            lodr_lm = _bundled_bigram(model)
        self.model, self.options, self.lm, self.lodr_lm, self.llm = model, options, lm, lodr_lm, llm
        self.notices = tuple(options.without_effect(given, lm is not None, llm is not None))
        self._scorer_for = lru_cache(_KEPT_HOTWORD_SETS)(self._new_scorer)

    @classmethod
    def load(
        cls,
        model: ModelSource = None,
        *,
        lm: LmSource = None,
        lodr_lm: LmSource = None,
        device: str | None = None,
        llm: "StrPath | LanguageModel | None" = None,
        llm_adapter: StrPath | None = None,
        llm_device: str | None = None,
        llm_dtype: str | None = None,
        **options: Any,
    ) -> Self:
        """`model` is a transducer file, a Parakeet model's name, or your own object; by default the bundled RNN-T.

        `lm` is the external token LM, and `lodr_lm` the bigram that LODR subtracts. `options` are fields of
        `TransducerOptions`.
        """
        chosen = TransducerOptions().with_changes(options)
        transducer = load_transducer(model, device)
        sources = {name: source for name, source in (("lm", lm), ("lodr_lm", lodr_lm)) if source is not None}
        lms = {name: load_token_lm(source, transducer) for name, source in sources.items()}
        rescoring = load_llm(llm, llm_adapter, llm_device, llm_dtype)
        decoder = cls(transducer, chosen, lms.get("lm"), lms.get("lodr_lm"), rescoring, [*sources, *options])
        for notice in decoder.notices:
            logging.getLogger("phonebeam").warning(notice)
        return decoder

    def with_options(self, **changes: Any) -> Self:
        """A decoder with other options that shares this one's models. Its `notices` are about the changes."""
        return type(self)(self.model, self.options.with_changes(changes), self.lm, self.lodr_lm, self.llm, changes)

    def without_llm(self) -> Self:
        return type(self)(self.model, self.options, self.lm, self.lodr_lm)

    def resolve_hotwords(self, hotwords: HotwordSource) -> tuple[Hotword, ...]:
        return self.session(hotwords=hotwords).get_hotwords()

    def session(
        self, *, hotwords: HotwordSource = None, context: str | None = None, rolling_context: bool = False
    ) -> TransducerSession:
        rescorer = Rescorer(self.llm, self.options, {}) if self.llm else None
        session = TransducerSession(self.options, self._scorer, rescorer, rolling_context)
        session.set_hotwords(hotwords)
        session.set_context(context)
        return session

    def decode(self, encoder_outputs: Any, *, hotwords: HotwordSource = None, context: str | None = None) -> Result:
        """Decode one utterance's [frames, width] encoder outputs."""
        return self.session(hotwords=hotwords, context=context).finish(self.model.checked(encoder_outputs))

    def decode_batch(
        self,
        padded: Any,
        lengths: Any = None,
        *,
        hotwords: HotwordSource = None,
        contexts: Sequence[str | None] | None = None,
    ) -> list[Result]:
        """Decode a [batch, frames, width] array, or a list of arrays. The utterances share each joint call."""
        scorer, items = self._scorer(hotwords), unpad(padded, lengths)
        texts = one_context_each(contexts, len(items))
        outputs = checked_items(items, self.model.checked)
        results, size = [], max(_MOST_ROWS // self.options.beam_size, 1)
        for start in range(0, len(items), size):
            streams = [Stream(scorer, self.options) for _ in outputs[start : start + size]]
            for stream, frames in zip(streams, outputs[start:], strict=False):
                stream.append(frames)
                stream.ended = True
            run(streams)
            for stream, text in zip(streams, texts[start:], strict=False):
                results.append(self.session(context=text).result_of(stream))
        return results

    def _scorer(self, hotwords: HotwordSource) -> Scorer:
        return self._scorer_for(as_entries(hotwords))

    def _new_scorer(self, entries: tuple[Entry, ...]) -> Scorer:
        booster = Booster(entries, self._token_index, self.options) if entries else None
        return Scorer(self.model, self.lm, self.lodr_lm, booster, self.options)

    @cached_property
    def _token_index(self) -> TokenIndex:
        return TokenIndex(self.model.pieces)


def _bundled_bigram(model: Transducer) -> TokenModel:
    try:
        return load_token_lm("bundled-bigram", model)
    except ModelError:
        raise OptionError(
            "lm_type lodr needs lodr_lm, a bigram of the transducer's own training transcripts. "
            "Make it with `phonebeam train-token-lm TRANSCRIPTS --kind bigram`."
        ) from None
