"""flashlight-text's LexiconDecoder behind Phonebeam's interface."""

import math
from typing import Any

import numpy as np
from flashlight.lib.text import decoder as flashlight
from numpy.typing import NDArray

from phonebeam.core.errors import HotwordError, OptionError
from phonebeam.core.result import Hypothesis, Partial, ScoreParts, ranking
from phonebeam.ctc.engines.aligner import Aligner
from phonebeam.ctc.engines.flashlight_model import (
    HOMOPHONE_LIMIT,
    FlashlightLexicon,
    PythonLM,
    build_lexicon,
    with_hotwords,
)
from phonebeam.ctc.engines.protocols import NO_SCORE, Vocabulary
from phonebeam.ctc.engines.readout.confidence import WordEvidence, one_for_each_word
from phonebeam.ctc.engines.readout.search_result import SearchResult
from phonebeam.ctc.engines.readout.word_writer import WordWriter
from phonebeam.ctc.inputs.emissions import Emissions
from phonebeam.ctc.model.hotwords import HotwordSet
from phonebeam.ctc.model.model import Model
from phonebeam.decoding.agreement import nbest_agreement
from phonebeam.options.ctc import Options

_MEMORY_LIMIT = 30_000_000  # frames x beam_size; it keeps about 130 bytes for each
_IMPOSSIBLE = -1e6


class FlashlightEngine:
    releases_gil = False

    def __init__(self, model: Model, options: Options, lexicon: FlashlightLexicon | None = None) -> None:
        self.model = model
        self.options = options
        self.aligner = Aligner(model)
        self._lexicon = lexicon or build_lexicon(model)
        self.max_frames = _MEMORY_LIMIT // min(options.beam_size, 5000)
        self.notices: tuple[str, ...] = (
            "The flashlight engine holds the GIL, reads the whole LM into memory and grows with every frame. "
            "Its partial results have no stable words, no word in progress and no help from the LLM.",
        )
        if options.greedy:
            raise OptionError("The flashlight engine has no greedy search. Use the numba engine.")
        if not options.closed_vocabulary:
            self.notices += ("The flashlight engine writes only the lexicon's words and hotwords.",)
        if dropped := self._lexicon.dropped:
            likeliest = sorted(dropped, key=lambda word: -model.ngram.unigrams[word])[:3]
            self.notices += (
                f"flashlight keeps {HOMOPHONE_LIMIT} homophones, so {len(dropped):,} rarer ones are left out, "
                f"such as {', '.join(model.lexicon.words[word] for word in likeliest)}.",
            )

    def __reduce__(self) -> tuple[type, tuple[Model, Options]]:
        return type(self), (self.model, self.options)

    def with_options(self, options: Options) -> "FlashlightEngine":
        return FlashlightEngine(self.model, options, self._lexicon)

    def warm_up(self, vocabulary: Vocabulary) -> None:
        """flashlight is compiled already."""

    def check(self, hotwords: HotwordSet) -> None:
        for hotword in hotwords.hotwords:
            if " | " in hotword.pronunciations[0]:
                raise HotwordError(
                    f"{hotword.entry.location}{hotword.text!r} is said as several words. Use the numba engine."
                )

    def prepare(self, hotwords: HotwordSet) -> Vocabulary:
        self.check(hotwords)
        lexicon = self._lexicon
        if hotwords.hotwords:
            lexicon = with_hotwords(self._lexicon, self.model, hotwords)
        return Vocabulary(hotwords, WordWriter(self.model, hotwords), lexicon)

    def start(self, vocabulary: Vocabulary, reports_stable: bool, n_best: int | None = None) -> "FlashlightSearch":
        return FlashlightSearch(self, vocabulary)


class FlashlightSearch:
    def __init__(self, engine: FlashlightEngine, vocabulary: Vocabulary) -> None:
        self._engine = engine
        self._vocabulary = vocabulary
        self._lexicon: FlashlightLexicon = vocabulary.structure
        self._lm = self._lexicon.native_lm  # held here, because flashlight does not keep a Python LM alive
        if self._lm is None or engine.options.unk_score > -math.inf:
            self._lm = PythonLM(engine.model.ngram, self._lexicon)
        self._tokens = engine.model.tokens
        options = engine.options
        self._unknown = len(engine.model.lexicon)
        self._times: list[int] = []
        settings = flashlight.LexiconDecoderOptions(
            beam_size=options.beam_size,
            beam_size_token=min(options.token_beam_size + 1, len(self._tokens)),  # it counts the blank
            beam_threshold=options.beam_threshold,
            lm_weight=options.lm_weight,
            word_score=options.word_score,
            unk_score=options.unk_score + options.word_score,
            sil_score=0.0,  # already in the emissions
            log_add=options.log_add,
            criterion_type=flashlight.CriterionType.CTC,
        )
        self._decoder = flashlight.LexiconDecoder(
            settings, self._lexicon.trie, self._lm, self._tokens.silence, self._tokens.blank, self._unknown, [], False
        )
        self._decoder.decode_begin()

    def advance(self, emissions: Emissions) -> None:
        # flashlight ends a word only with a silence, so one that is missing must replace a blank.
        scores = emissions.scores.copy()
        blank = self._tokens.blank
        silence = self._tokens.silence
        scores[:, silence] = np.maximum(scores[:, silence], scores[:, blank] + emissions.missing_silence)
        self._step(scores)
        self._times += emissions.times.tolist()

    def partial(self, frames: int) -> Partial:
        return Partial(unstable_text=self._text(np.array(self._decoder.get_best_hypothesis(0).words)), frames=frames)

    def parts_so_far(self, offset: float) -> ScoreParts:
        return NO_SCORE

    def abandon(self) -> None:
        """flashlight frees its memory with this object."""

    def finish(self, offset: float) -> SearchResult:
        # One free silence completes a last word that has none.
        closing = np.full((1, len(self._tokens)), _IMPOSSIBLE, np.float32)
        closing[0, self._tokens.silence] = 0
        self._step(closing)
        self._decoder.decode_end()
        distinct: dict[str, tuple[Hypothesis, Any]] = {}
        for result in sorted(self._decoder.get_all_final_hypothesis(), key=lambda result: -result.score):
            words = np.array(result.words)
            text = self._text(words)
            if text not in distinct:
                distinct[text] = self._hypothesis(text, words[words >= 0], result, offset), result
        pairs = list(distinct.values())
        ranked = [pairs[index] for index in ranking([hypothesis for hypothesis, _ in pairs])]
        hypotheses = [hypothesis for hypothesis, _ in ranked]

        def words_of(index: int) -> tuple[WordEvidence, ...]:
            result = ranked[index][1]
            texts = self._vocabulary.writer.words([word for word in result.words if word >= 0])
            entries = [WordEvidence(text, *span, 0.0) for text, span in zip(texts, self._spans(result), strict=True)]
            pairs = zip(one_for_each_word(entries), nbest_agreement(hypotheses, index), strict=True)
            return tuple(word._replace(posterior=share) for word, share in pairs)

        return SearchResult(hypotheses[: self._engine.options.n_best], words_of, self._vocabulary.structure.notices)

    def _step(self, scores: NDArray[np.float32]) -> None:
        # flashlight reads this pointer as contiguous float32 and checks nothing.
        frames = np.ascontiguousarray(scores, np.float32)
        self._decoder.decode_step(frames.ctypes.data, *frames.shape)

    def _text(self, words: NDArray[np.int64]) -> str:
        return " ".join(self._vocabulary.writer.words(words[words >= 0].tolist()))

    def _hypothesis(self, text: str, words: NDArray[np.int64], result: Any, offset: float) -> Hypothesis:
        options = self._engine.options
        unknown = int((words == self._unknown).sum())
        bonus = sum(self._lexicon.bonuses.get(word, 0.0) for word in words.tolist())
        terms = (
            options.lm_weight * (result.lmScore - bonus),
            options.lm_weight * bonus,
            options.word_score * len(words),
            options.unk_score * unknown if unknown else 0.0,
        )
        score = result.score + offset
        return Hypothesis(text, score, ScoreParts(score - sum(terms), *terms))

    def _spans(self, result: Any) -> list[tuple[int, int]]:
        """Each word's frames. flashlight's lists have a step before the first frame."""
        spans = []
        sounds = []
        for step, (token, word) in enumerate(zip(result.tokens[1:], result.words[1:], strict=True)):
            if token not in (self._tokens.blank, self._tokens.silence):
                sounds.append(self._times[min(step, len(self._times) - 1)])
            if word >= 0:
                sounds = sounds or [self._times[min(step, len(self._times) - 1)]]
                spans.append((sounds[0], sounds[-1] + 1))
                sounds = []
        return spans
