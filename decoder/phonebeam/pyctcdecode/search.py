"""pyctcdecode's arguments and beams, on Phonebeam's search."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from phonebeam.core.frames import Frames, as_array
from phonebeam.core.hotword_entry import make_entry
from phonebeam.core.result import Word
from phonebeam.ctc.engines.numba_engine import NumbaEngine
from phonebeam.ctc.engines.protocols import Vocabulary
from phonebeam.ctc.engines.readout.confidence import WordEvidence
from phonebeam.ctc.engines.readout.own_form import OwnForm
from phonebeam.ctc.engines.readout.search_result import SearchResult
from phonebeam.ctc.inputs.inputs import checked_logits
from phonebeam.ctc.inputs.logits import frame_probabilities
from phonebeam.ctc.model.defaults import pyctcdecode_options
from phonebeam.ctc.model.hotwords import resolve
from phonebeam.ctc.model.model import Model
from phonebeam.ctc.timed_search import TimedSearch, log_notices
from phonebeam.io.model_folder import NO_LM
from phonebeam.io.saved_lm import LmWeights
from phonebeam.ngram.scorer import START_STATE, NgramScorer
from phonebeam.ngram.scoring import SENTENCE_END
from phonebeam.options.ctc import Options
from phonebeam.pyctcdecode.alphabet import Alphabet, tokens_of
from phonebeam.pyctcdecode.language_model import LanguageModel
from phonebeam.vocabulary.lexicon import UNKNOWN_WORD

LmState = tuple[str, ...]
WordFrames = tuple[str, tuple[int, int]]

_WITHOUT_LM = LmWeights(beta=0.0, unk_score_offset=0.0)
_MIN_LM_WEIGHT = 1e-6  # it multiplies the hotwords' bonuses too
_CLEAR_MISMATCH = 8.0
_MIN_THRESHOLD = 1.0
_MIN_PROBABILITY = 1e-15
_LOWEST_LOGIT = -1e4
_SKIPPED_SCORE = -100.0
_MAX_LISTED = 10_000
_STATE_WORDS = 32  # the highest order of an n-gram
_CHUNK_FRAMES = 1000
_CACHED = 4


class OutputBeam(NamedTuple):
    """One hypothesis of `decode_beams`.

    Attributes:
        text: Its words, in the labels' letter case.
        last_lm_state: What to give as `lm_start_state` to go on after it. It is None without an LM.
        text_frames: Each word, with its first frame and the frame after its last one.
        logit_score: The frames' log-probability of it.
        lm_score: Its total score.
    """

    text: str
    last_lm_state: LmState | None
    text_frames: list[WordFrames]
    logit_score: float
    lm_score: float


class Call(NamedTuple):
    """The arguments of one call, with pyctcdecode's defaults."""

    beam_width: int = 100
    beam_prune_logp: float = -10.0
    token_min_logp: float = -5.0
    prune_history: bool = False
    hotwords: tuple[str, ...] = ()
    hotword_weight: float = 10.0
    lm_start_state: LmState | None = None


class _Options(Options):
    @property
    def clear_mismatch(self) -> float:
        """`token_min_logp` has removed the sounds that were not heard, so a hotword may take up those that are left."""
        return _CLEAR_MISMATCH


class BeamSearch:
    def __init__(self, alphabet: Alphabet, lm: LanguageModel | None) -> None:
        self._lm = lm
        tokens = tokens_of(alphabet)
        if lm is None:
            self._model = Model.from_folder(tokens=tokens, lm=NO_LM)
        else:
            self._model = Model.from_folder(tokens=tokens, lm=lm.path, lexicon=lm.unigrams or None)
        log_notices(replace(self._model, tuned=None).notices)  # the saved weights are `lm`'s to follow
        assert self._model.alphabet
        self._alphabet = self._model.alphabet
        self._default_engine = NumbaEngine(self._model, Options())
        self._engines = lru_cache(_CACHED)(self._engine)
        self._vocabularies = lru_cache(_CACHED)(self._vocabulary)

    def beams(self, logits: Any, call: Call) -> Iterator[OutputBeam]:
        """Best first. Each one's words are timed only when it is asked for."""
        weights = self._lm.weights if self._lm else _WITHOUT_LM
        engine = self._engines(weights, call.beam_width, call.beam_prune_logp)
        history = call.lm_start_state or ()
        if not (history or weights.score_boundary):
            history = (UNKNOWN_WORD,)  # after it, the n-gram has no context
        frames = checked_logits(np.maximum(as_array(logits), _LOWEST_LOGIT), self._model.tokens, engine.max_frames)
        searched, form = self._searched(frames, engine, history, call)
        best_tokens = frames.argmax(axis=1).tolist()
        hypotheses = list(searched.hypotheses)
        states = [(*history, *hypothesis.text.split())[-_STATE_WORDS:] for hypothesis in hypotheses]
        scores = np.array([hypothesis.score for hypothesis in hypotheses])
        if not weights.score_boundary:
            scores -= engine.options.lm_weight * np.array(list(map(self._end_score, states)))
        context_words = max(len(self._model.ngram.start_state), 1)
        seen: set[object] = set()
        for index in np.argsort(-scores.round(9), kind="stable").tolist():
            if seen and scores[index] < scores.max() + call.beam_prune_logp:
                return
            text = self._cased(form.text(hypotheses[index].text))
            key = states[index][-context_words:] if call.prune_history else text
            if key not in seen:
                seen.add(key)
                plain = self._timed_words(searched.words_of(index), best_tokens)
                words = [(self._cased(word.text), (word.start, word.end)) for word in form.words(plain)]
                state = states[index] if self._lm else None
                yield OutputBeam(text, state, words, hypotheses[index].parts.acoustic, float(scores[index]))

    def _timed_words(self, words: Sequence[WordEvidence], best_tokens: list[int]) -> list[Word]:
        """The search ends a word at its last piece's first frame, and pyctcdecode after that piece's repeats."""
        timed = []
        limits = [*(word.start for word in words[1:]), len(best_tokens)]
        for word, limit in zip(words, limits, strict=False):
            end = word.end
            if self._alphabet.has_pieces:
                while end < limit and best_tokens[end] == best_tokens[end - 1] != self._alphabet.blank:
                    end += 1
            timed.append(Word(word.text, word.start, end, 1.0))
        return timed

    def _searched(
        self, frames: Frames, engine: NumbaEngine, history: LmState, call: Call
    ) -> tuple[SearchResult, OwnForm]:
        vocabulary = self._vocabularies(engine, call.hotwords, call.hotword_weight)
        search = TimedSearch(engine, vocabulary, self._model.ngram.add_words(history) if history else None)
        offset = 0.0
        for start in range(0, len(frames), _CHUNK_FRAMES):
            scores, kept_mass = _likely_tokens(frames[start : start + _CHUNK_FRAMES], call.token_min_logp)
            search.advance(scores)
            offset += kept_mass
        return search.finish(offset), OwnForm(search.stream, vocabulary.writer.hotword_texts)

    def _engine(self, weights: LmWeights, beam_width: int, beam_prune_logp: float) -> NumbaEngine:
        values = pyctcdecode_options(self._model, weights, max(-beam_prune_logp, _MIN_THRESHOLD), letters_score=0.0)
        if weights.alpha == 0:
            values["lm_weight"] = _MIN_LM_WEIGHT
        values |= {"beam_size": beam_width, "n_best": min(beam_width, _MAX_LISTED)}
        return self._default_engine.with_options(_Options.from_preset("pyctcdecode").with_changes(values))

    def _vocabulary(self, engine: NumbaEngine, hotwords: Sequence[str], weight: float) -> Vocabulary:
        """As in pyctcdecode, each word of a phrase gets the whole weight, and a new word's letters cost nothing."""
        alphabet = self._alphabet
        words = {word.lower(): word for phrase in hotwords for word in phrase.split() if weight}.values()
        log_notices([f"The labels cannot spell the hotword {word!r}." for word in words if not alphabet.cut(word)])
        resolved = resolve(map(make_entry, filter(alphabet.cut, words)), self._model, math.copysign(1, weight))
        bonus = weight / engine.options.lm_weight  # with a small alpha, it is above what `resolve` allows
        word_bonuses = dict.fromkeys(resolved.word_bonuses, bonus)
        long_phrases = [phrase._replace(bonus=bonus) for phrase in resolved.long_phrases]
        vocabulary = engine.prepare(replace(resolved, word_bonuses=word_bonuses, long_phrases=long_phrases))
        graph = vocabulary.structure
        return vocabulary._replace(structure=graph._replace(guessing=graph.guessing._replace(weight=0.0)))

    def _end_score(self, words: LmState) -> float:
        scorer = NgramScorer(self._model.ngram)
        state = START_STATE
        for word in self._model.ngram.add_words(words):
            [state] = scorer.score([state], [word])[1]
        return scorer.score([state], [SENTENCE_END])[0][0]

    def _cased(self, text: str) -> str:
        if self._alphabet.has_case:
            return text
        return text.upper() if self._alphabet.is_upper else text.lower()


def _likely_tokens(frames: Frames, floor: float) -> tuple[Frames, float]:
    """Log-probabilities without the tokens below `floor`, and the log of the mass that all frames keep."""
    probabilities = np.maximum(frame_probabilities(frames), _MIN_PROBABILITY)
    is_tried = probabilities >= np.minimum(math.exp(min(floor, 0.0)), probabilities.max(axis=1, keepdims=True))
    scores = np.full(frames.shape, _SKIPPED_SCORE, np.float32)
    scores[is_tried] = np.log(probabilities[is_tried])
    return scores, float(np.log(probabilities.sum(axis=1, where=is_tried)).sum())
