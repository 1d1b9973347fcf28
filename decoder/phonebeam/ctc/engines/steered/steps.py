"""One step: search the frames that are still open, let the LLM rank what was found, and settle its oldest words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.result import Hypothesis, ScoreParts, Word
from phonebeam.ctc.engines.numba_engine import NumbaEngine, NumbaSearch
from phonebeam.ctc.engines.protocols import Vocabulary
from phonebeam.ctc.engines.readout.confidence import words_with_confidence
from phonebeam.ctc.engines.readout.search_result import Prefix, SearchResult
from phonebeam.ctc.engines.steered.rivals import Rival, with_latest, with_rivals
from phonebeam.ctc.inputs.emissions import Emissions
from phonebeam.ctc.kernel.forced import sentence_scores
from phonebeam.decoding.conversation import Decision
from phonebeam.llm.rescoring import Prompt, Reranked, Rescorer, index_before_rescoring

# In sounds, which mean the same at any frame rate.
_UNHEARD = 3  # the LLM does not see words that end this late, since the next frames often change them
_OPEN = 16  # words that end before this many are settled

_HOPELESS = 9.0  # a beginning that the LLM has put this far behind is not carried on
_LM_WORDS = 32  # the highest order of an n-gram
_READ_WORDS = (300, 75)  # at least so many settled words go to the LLM, in whole steps so that its cache stays useful
_ALIGNMENT_WIDTH = 80.0


class Settled(NamedTuple):
    """What the steps so far have decided. Each step makes a new one, so any thread can read it."""

    frames: Emissions  # those after the words
    words: tuple[Word, ...] = ()
    parts: ScoreParts = ScoreParts(0.0, 0.0, 0.0, 0.0, 0.0)
    lm_words: tuple[int, ...] = ()
    rivals: tuple[Rival, ...] = ()
    llm_parts: tuple[tuple[str, float], ...] = ()  # of the last step's open texts, beside its best one's
    likely: tuple[Word, ...] = ()  # the LLM's choice of the next words
    failure: tuple[str, ...] = ()

    @property
    def read_words(self) -> list[str]:
        least, step = _READ_WORDS
        return [word.text for word in self.words[max(len(self.words) - least, 0) // step * step :]]


class Steps:
    def __init__(self, engine: NumbaEngine, vocabulary: Vocabulary) -> None:
        self._engine, self._vocabulary = engine, vocabulary
        model = engine.model
        self._sizes = np.where(model.units.opens | model.units.goes_on, model.units.by_token.lengths, 0)

    def sounds_until(self, frames: Emissions, token_before: int = -1) -> NDArray[np.int64]:
        """For each frame, the count of sounds or letters that have begun."""
        best = frames.scores.argmax(axis=1)
        return np.cumsum(self._sizes[best] * (np.diff(best, prepend=token_before) != 0))

    def after(self, settled: Settled, block: Emissions, rescorer: Rescorer, prompt: Prompt) -> Settled:
        frames = joined([settled.frames, block])
        sounds = self.sounds_until(frames)
        unheard, still_open = (int(frames.times[sounds.searchsorted(sounds[-1] - last)]) for last in (_UNHEARD, _OPEN))
        found = self._search(settled, frames).leave_open(unheard)
        ranked = _ranked(found, settled, rescorer, prompt, is_open=True)
        best, words = ranked.hypotheses[0], _words(found, ranked)
        assert found.prefix_of
        beginning = found.prefix_of(index_before_rescoring(best), still_open)
        count, read = beginning.words, len(settled.read_words)
        # Frames with no word in them must go too, or noise would make the open stretch grow without end.
        end = beginning.end or min(still_open if sounds[-1] > 4 * _OPEN else 0, beginning.next_start or still_open)
        cut = int(frames.times.searchsorted(end))
        start = best.text.split()[: read + count]
        going_on = (entry for entry in ranked.hypotheses if entry.text.split()[: len(start)] == start)
        return Settled(
            frames=frames.rows(cut),
            words=settled.words + words[:count],
            parts=ScoreParts(*np.add(settled.parts, self._parts(beginning, frames, cut)).tolist()),
            lm_words=(*settled.lm_words, *beginning.lm_words)[-_LM_WORDS:],
            rivals=with_latest(settled.rivals, ranked.hypotheses, len(settled.words) - read),
            llm_parts=tuple(
                (" ".join(entry.text.split()[len(start) :]), entry.parts.llm - best.parts.llm) for entry in going_on
            ),
            likely=words[count:],
            failure=settled.failure or (() if best.rescoring else ranked.notices),
        )

    def preview(self, settled: Settled, block: Emissions, rescorer: Rescorer, prompt: Prompt) -> tuple[Word, ...]:
        """The open words, if the sentence ended here. The LLM keeps this work for when it does."""
        found = self._search(settled, joined([settled.frames, block])).finish(0.0)
        return _words(found, _ranked(found, settled, rescorer, prompt, is_open=False))

    def ending(
        self, settled: Settled, block: Emissions, offset: float, rescorer: Rescorer | None, prompt: Prompt
    ) -> SearchResult:
        found = self._search(settled, joined([settled.frames, block])).finish(offset)
        ranked = _ranked(found, settled, rescorer, prompt, is_open=False)
        words = settled.words + _words(found, ranked)
        if settled.words:
            unread = [word.text for word in settled.words[: len(settled.words) - len(settled.read_words)]]
            whole = with_rivals(ranked.hypotheses, unread, settled.rivals, rescorer, self._engine.options.n_best)
            ranked = ranked._replace(hypotheses=whole)
        decision = Decision(ranked._replace(notices=settled.failure or ranked.notices), words)
        return SearchResult(ranked.hypotheses, found.words_of, found.notices, decision=decision)

    def _search(self, settled: Settled, frames: Emissions) -> NumbaSearch:
        search = self._engine.start(self._vocabulary, reports_stable=False)
        search.follow(settled.lm_words)
        search.advance(frames)
        return search

    def _parts(self, beginning: Prefix, frames: Emissions, cut: int) -> ScoreParts:
        sentences = self._engine.aligner.laid_out([beginning.said])
        own = frames.rows(0, cut)
        [acoustic] = sentence_scores(sentences, own, self._engine.options.log_add, _ALIGNMENT_WIDTH).tolist()
        # Neighbouring words take their times from different alignments, and can leave each other too few frames.
        return beginning.parts._replace(acoustic=acoustic if np.isfinite(acoustic) else 0.0)


def joined(blocks: Sequence[Emissions]) -> Emissions:
    return Emissions(*map(np.concatenate, zip(*blocks, strict=True)))


def _ranked(
    found: SearchResult, settled: Settled, rescorer: Rescorer | None, prompt: Prompt, is_open: bool
) -> Reranked:
    before, score = " ".join(settled.read_words), sum(settled.parts)
    hypotheses = [
        Hypothesis(
            f"{before} {entry.text}".strip(),
            entry.score + score,
            ScoreParts(*map(float.__add__, entry.parts, settled.parts)),
        )
        for entry in found.hypotheses
    ]
    if not rescorer or settled.failure or not hypotheses[0].text:
        return Reranked(hypotheses, ())
    known = sorted(settled.llm_parts, key=lambda pair: -len(pair[0]))
    opinions = {
        whole.text: next((part for text, part in known if text and f"{own.text} ".startswith(f"{text} ")), None)
        for own, whole in zip(found.hypotheses, hypotheses, strict=True)
    }
    expected = sorted(
        (entry._replace(score=entry.score + (opinions[entry.text] or 0.0)) for entry in hypotheses),
        key=lambda entry: -entry.score,
    )
    by_text, least = {entry.text: entry for entry in hypotheses}, expected[0].score - _HOPELESS
    contenders = [
        by_text[entry.text]
        for entry in rescorer.contenders(expected)
        if entry.score >= least or (opinions[entry.text] or 0.0) == 0
    ]
    return rescorer.rank(hypotheses, contenders or hypotheses[:1], prompt, prunes=True, is_open=is_open)


def _words(found: SearchResult, ranked: Reranked) -> tuple[Word, ...]:
    """The best sentence's words in the open stretch."""
    best = ranked.hypotheses[0]
    rescored = [
        entry._replace(text=found.hypotheses[index_before_rescoring(entry)].text)
        for entry in ranked.hypotheses
        if best.rescoring
    ]
    return words_with_confidence(found.words_of(index_before_rescoring(best)), rescored)
