"""One step: search the frames that are still open, let the LLM rank the hypotheses, and settle the oldest words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.result import Hypothesis, ScoreParts, Word
from phonebeam.ctc.engines.numba_engine import NumbaEngine, NumbaSearch
from phonebeam.ctc.engines.protocols import NO_SCORE, Vocabulary
from phonebeam.ctc.engines.readout.confidence import words_with_confidence
from phonebeam.ctc.engines.readout.search_result import Prefix, SearchResult
from phonebeam.ctc.engines.steered.alternatives import Alternative, add_alternatives, final_list
from phonebeam.ctc.inputs.emissions import Emissions
from phonebeam.ctc.kernel.forced import sentence_scores
from phonebeam.decoding.conversation import Decision
from phonebeam.llm.rescoring import Prompt, Reranked, Rescorer, index_before_rescoring
from phonebeam.text.english_words import SPELLING_CUES

# These two count back from the latest frame in sounds, which mean the same at any frame rate.
_HIDDEN_SOUNDS = 3  # the LLM does not see words that end this late, since the next frames often change them
_OPEN_SOUNDS = 16  # words that end earlier are settled

_PREFIX_THRESHOLD = 9.0  # a prefix that the LLM has put this far below the best is not rescored again
_LM_WORDS = 32  # the highest order of an n-gram
_MIN_LLM_WORDS = 300  # the LLM reads at least this many settled words
_LLM_WORDS_STEP = 75  # older words are dropped this many at a time, so that its cache stays useful
_ALIGNMENT_BEAM = 80.0


class Settled(NamedTuple):
    """What the steps so far have decided. Each step makes a new one, so any thread can read it."""

    frames: Emissions  # those after the words
    words: tuple[Word, ...] = ()
    parts: ScoreParts = NO_SCORE
    lm_words: tuple[int, ...] = ()
    alternatives: tuple[Alternative, ...] = ()
    llm_parts: tuple[tuple[str, float], ...] = ()  # for each unsettled text of the last step, relative to the best
    next_words: tuple[Word, ...] = ()  # the LLM's choice so far
    failure: tuple[str, ...] = ()  # the notice, once the LLM has failed

    @property
    def llm_words(self) -> list[str]:
        """The latest of the words, which the LLM reads."""
        start = max(len(self.words) - _MIN_LLM_WORDS, 0) // _LLM_WORDS_STEP * _LLM_WORDS_STEP
        return [word.text for word in self.words[start:]]


class Steps:
    def __init__(self, engine: NumbaEngine, vocabulary: Vocabulary) -> None:
        self._engine = engine
        self._vocabulary = vocabulary
        model = engine.model
        self._sound_counts = np.where(model.units.opens | model.units.goes_on, model.units.by_token.lengths, 0)

    def sounds_until(self, frames: Emissions, token_before: int = -1) -> NDArray[np.int64]:
        """For each frame, the count of sounds or letters that have begun."""
        best = frames.scores.argmax(axis=1)
        return np.cumsum(self._sound_counts[best] * (np.diff(best, prepend=token_before) != 0))

    def after(self, settled: Settled, block: Emissions, rescorer: Rescorer, prompt: Prompt) -> Settled:
        """The state after one more block of frames."""
        frames = joined([settled.frames, block])
        sounds = self.sounds_until(frames)
        hidden_from = int(frames.times[sounds.searchsorted(sounds[-1] - _HIDDEN_SOUNDS)])
        open_from = int(frames.times[sounds.searchsorted(sounds[-1] - _OPEN_SOUNDS)])
        searched = self._search(settled, frames).finish_open(hidden_from)
        ranked = _ranked(searched, settled, rescorer, prompt, is_open=True)
        best = ranked.hypotheses[0]
        words = _words(searched, ranked)
        assert searched.prefix_of
        prefix = searched.prefix_of(index_before_rescoring(best), open_from)
        if prefix.words and words[prefix.words - 1].text.lower() in SPELLING_CUES:
            # The next search joins spelled letters only if it has their cue too.
            prefix = searched.prefix_of(index_before_rescoring(best), words[prefix.words - 1].start)
        end = prefix.end
        # Frames with no word in them must go too, or noise would make the open stretch grow without end.
        if not end and sounds[-1] > 4 * _OPEN_SOUNDS:
            end = min(open_from, prefix.next_start or open_from)
        cut = int(frames.times.searchsorted(end))
        context_length = len(settled.llm_words)
        failure = settled.failure
        if not failure and not best.rescoring:
            failure = ranked.notices
        return Settled(
            frames=frames.rows(cut),
            words=settled.words + words[: prefix.words],
            parts=ScoreParts(*np.add(settled.parts, self._parts(prefix, frames, cut)).tolist()),
            lm_words=(*settled.lm_words, *prefix.lm_words)[-_LM_WORDS:],
            alternatives=add_alternatives(settled.alternatives, ranked.hypotheses, len(settled.words) - context_length),
            llm_parts=_llm_parts_after(ranked.hypotheses, context_length + prefix.words),
            next_words=words[prefix.words :],
            failure=failure,
        )

    def preview(self, settled: Settled, block: Emissions, rescorer: Rescorer, prompt: Prompt) -> tuple[Word, ...]:
        """The open words, if the sentence ended here. The LLM caches this work for when it does."""
        searched = self._search(settled, joined([settled.frames, block])).finish(0.0)
        return _words(searched, _ranked(searched, settled, rescorer, prompt, is_open=False))

    def ending(
        self, settled: Settled, block: Emissions, offset: float, rescorer: Rescorer | None, prompt: Prompt
    ) -> SearchResult:
        """The result of the whole utterance, of which `block` holds the last frames."""
        searched = self._search(settled, joined([settled.frames, block])).finish(offset)
        ranked = _ranked(searched, settled, rescorer, prompt, is_open=False)
        words = settled.words + _words(searched, ranked)
        if settled.words:
            older_words = [word.text for word in settled.words[: len(settled.words) - len(settled.llm_words)]]
            hypotheses = final_list(
                ranked.hypotheses, older_words, settled.alternatives, rescorer, self._engine.options.n_best
            )
            ranked = ranked._replace(hypotheses=hypotheses)
        decision = Decision(ranked._replace(notices=settled.failure or ranked.notices), words)
        return SearchResult(ranked.hypotheses, searched.words_of, searched.notices, decision=decision)

    def _search(self, settled: Settled, frames: Emissions) -> NumbaSearch:
        search = self._engine.start(self._vocabulary, reports_stable=False)
        search.start_after(settled.lm_words)
        search.advance(frames)
        return search

    def _parts(self, prefix: Prefix, frames: Emissions, cut: int) -> ScoreParts:
        sentences = self._engine.aligner.pack([prefix.pronunciations])
        log_add = self._engine.options.log_add
        [acoustic] = sentence_scores(sentences, frames.rows(0, cut), log_add, _ALIGNMENT_BEAM).tolist()
        # Neighbouring words take their times from different alignments, and can leave each other too few frames.
        return prefix.parts._replace(acoustic=acoustic if np.isfinite(acoustic) else 0.0)


def joined(blocks: Sequence[Emissions]) -> Emissions:
    return Emissions(*map(np.concatenate, zip(*blocks, strict=True)))


def _llm_parts_after(ranked: Sequence[Hypothesis], word_count: int) -> tuple[tuple[str, float], ...]:
    """For the hypotheses that share the best one's first words: the rest of the text, and its relative LLM part."""
    best = ranked[0]
    prefix = best.text.split()[:word_count]
    parts = []
    for hypothesis in ranked:
        words = hypothesis.text.split()
        if words[: len(prefix)] == prefix:
            parts.append((" ".join(words[len(prefix) :]), hypothesis.parts.llm - best.parts.llm))
    return tuple(parts)


def _ranked(
    searched: SearchResult, settled: Settled, rescorer: Rescorer | None, prompt: Prompt, is_open: bool
) -> Reranked:
    """The search's hypotheses as continuations of the settled words, ranked by the LLM."""
    settled_text = " ".join(settled.llm_words)
    longest_first = sorted(settled.llm_parts, key=lambda pair: -len(pair[0]))
    hypotheses = []
    known_parts = {}
    for continuation in searched.hypotheses:
        text = f"{settled_text} {continuation.text}".strip()
        parts = ScoreParts(*map(float.__add__, continuation.parts, settled.parts))
        hypotheses.append(Hypothesis(text, continuation.score + sum(settled.parts), parts))
        known_parts[text] = _known_llm_part(continuation.text, longest_first)
    if not rescorer or settled.failure or not hypotheses[0].text:
        return Reranked(hypotheses, ())

    # The last step's LLM scores predict this step's, so that prefixes which have lost are not rescored.
    predicted = [
        hypothesis._replace(score=hypothesis.score + known_parts[hypothesis.text]) for hypothesis in hypotheses
    ]
    predicted.sort(key=lambda hypothesis: -hypothesis.score)
    threshold = predicted[0].score - _PREFIX_THRESHOLD
    by_text = {hypothesis.text: hypothesis for hypothesis in hypotheses}
    candidates = [
        by_text[hypothesis.text]
        for hypothesis in rescorer.candidates(predicted)
        if hypothesis.score >= threshold or known_parts[hypothesis.text] == 0
    ]
    return rescorer.rank(hypotheses, candidates or hypotheses[:1], prompt, prunes=True, is_open=is_open)


def _known_llm_part(text: str, llm_parts: Sequence[tuple[str, float]]) -> float:
    """The part of the first of these prefixes that the text begins with, or 0."""
    for prefix, part in llm_parts:
        if prefix and f"{text} ".startswith(f"{prefix} "):
            return part
    return 0.0


def _words(searched: SearchResult, ranked: Reranked) -> tuple[Word, ...]:
    """The best sentence's words in the open stretch."""
    best = ranked.hypotheses[0]
    rescored = [
        hypothesis._replace(text=searched.hypotheses[index_before_rescoring(hypothesis)].text)
        for hypothesis in ranked.hypotheses
        if best.rescoring
    ]
    return words_with_confidence(searched.words_of(index_before_rescoring(best)), rescored)
