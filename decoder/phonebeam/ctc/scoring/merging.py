"""One utterance as several models heard it: pool their sentences, and score each against every model's frames."""

import textwrap
from collections.abc import Callable, Collection, Sequence
from functools import cache
from itertools import dropwhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.errors import OptionError
from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.core.result import Hypothesis, ranking
from phonebeam.ctc.engines.aligner import timed_words
from phonebeam.ctc.engines.readout.confidence import WordEvidence, one_for_each_word
from phonebeam.ctc.engines.readout.search_result import SearchResult
from phonebeam.ctc.inputs.emissions import Emissions, EmissionStream
from phonebeam.ctc.kernel.forced import sentence_scores
from phonebeam.ctc.scoring.outliers import (
    Cause,
    ModelSummary,
    find_outliers,
    find_overruling_model,
    missed_at_ends,
    summarise,
)
from phonebeam.ctc.scoring.sentence_reader import ModelOutput, SentenceReader
from phonebeam.ctc.scoring.shared_sounds import weighed_by_agreement
from phonebeam.decoding.agreement import nbest_agreement
from phonebeam.text.english_words import count_negations
from phonebeam.vocabulary.lexicon import Pronunciations

MODELS = range(2, 31)

_SHARED_WEIGHT = 0.75  # models make some of the same mistakes, so n of them weigh less than n times one
_TOTAL_SENTENCES = 200  # divided by the count of models, for each model's list and for the pool
_MIN_LIST_SIZE = 10
_MIN_POOL_SIZE = 20
_ALIGNMENT_BEAM = 30.0
_MAX_LOSS = 1000.0  # below a model's best; it cannot veto a sentence that is too long for its frames
_ROUNDING = 1e-3
_OPEN_SCORE = -1.0
_QUOTED_LETTERS = 80


class SearchedOutput(NamedTuple):
    output: ModelOutput
    frames: Emissions
    stream: EmissionStream
    result: SearchResult
    hypotheses: list[Hypothesis]
    reader: Callable[[], SentenceReader]  # made when first needed

    def pronunciations_of(self, index: int) -> list[Pronunciations]:
        if self.result.pronunciations_of:
            return self.result.pronunciations_of(index)
        words = self.reader().words_of(self.hypotheses[index].text)  # a long utterance has left the lattice
        return [self.output.engine.model.alignable(word.pronunciations) for word in words]

    def summary(self) -> ModelSummary:
        summary = summarise(self.frames, self.stream.offset, self.hypotheses[0], self.output.engine.model)
        if self.stream.heard:
            return summary
        return summary._replace(sounds="")


class Pool(NamedTuple):
    """The sentences of all models' lists. `acoustic` has a row for each model and a column for each sentence."""

    hypotheses: list[Hypothesis]
    origins: list[tuple[SearchedOutput, int]]
    pronunciations: list[list[Pronunciations]]
    acoustic: NDArray[np.float64]


class Ensemble(NamedTuple):
    """The models that take part in one utterance, by index, with weights that make up for those left out."""

    members: dict[int, SearchedOutput]
    pool: Pool
    notices: tuple[str, ...]
    is_contested: bool  # as many models heard another sentence


def weights_for(is_present: Sequence[bool], chosen: Sequence[float]) -> list[float]:
    """Each model's weight: `chosen`, or equal ones. Where models are missing, the others make up for them."""
    count = len(is_present)
    if count not in MODELS:
        raise OptionError(f"Merging takes {MODELS[0]} to {MODELS[-1]} models, not {count}.")
    if chosen and (len(chosen) != count or not any(chosen)):
        raise OptionError(f"merge_weights needs a weight for each of the {count} models, and one above 0.")
    weights = np.array(chosen or [count**-_SHARED_WEIGHT] * count)
    remaining = weights * is_present
    if not remaining.any():
        remaining = np.array(is_present, float)
    total = weights.sum() * (sum(is_present) / count) ** (1 - _SHARED_WEIGHT)
    return list((remaining * total / max(remaining.sum(), 1e-9)).tolist())


def merge(
    outputs: Sequence[ModelOutput], hotwords: Sequence[HotwordEntry], min_size: int
) -> tuple[SearchResult, SearchedOutput]:
    """The merged list, and the model whose frames its word times count: the first that is not left out."""
    ensemble = ensemble_of(search_each(outputs, hotwords, min_size), min_size)
    return _merged(ensemble), next(iter(ensemble.members.values()))


def ensemble_of(searches: Sequence[SearchedOutput], min_size: int = 0) -> Ensemble:
    """Leave out the models that did not hear what the rest did, and pool the sentences of the rest."""
    summaries = [searched.summary() for searched in searches]
    causes = find_outliers(summaries)
    members = _members(searches, summaries, causes)
    pool = _pooled(list(members.values()), min_size)
    best = _ranked(list(members.values()), pool)[0][1].text
    overruler = find_overruling_model({index: summaries[index] for index in members}, best)
    if overruler is not None:
        causes[overruler] = Cause.OTHER
        members = _members(searches, summaries, causes)
        pool = _pooled(list(members.values()), min_size)
    numbers = [searched.output.number for searched in searches]
    notices = [_notice(numbers[index], causes[index], summaries[index].text) for index in sorted(causes)]
    if 0 in causes:
        notices.append(f"Word times count the frames of model {numbers[min(members)]}.")
    disagreeing = sum(cause == Cause.OTHER and summaries[index].evidence > 0 for index, cause in causes.items())
    return Ensemble(members, pool, tuple(notices), is_contested=disagreeing >= len(members))


def _members(
    searches: Sequence[SearchedOutput], summaries: Sequence[ModelSummary], left_out: Collection[int]
) -> dict[int, SearchedOutput]:
    is_member = [index not in left_out for index in range(len(searches))]
    weights = [searched.output.weight for searched in searches]
    if left_out:
        weights = weights_for(is_member, weights)
    indices = [index for index in range(len(searches)) if is_member[index]]
    blank = searches[0].output.engine.model.tokens.blank
    weighed = [searches[index].frames for index in indices]
    if all(searches[index].output.is_string for index in indices):
        weighed = weighed_by_agreement(weighed, blank)
    members = {}
    for index, own_frames in zip(indices, weighed, strict=True):
        searched = searches[index]
        others = [summaries[other].sounds for other in indices if other != index]
        missed = missed_at_ends(summaries[index].sounds, others)
        frames = _with_open_ends(own_frames, missed, blank)
        members[index] = searched._replace(output=searched.output._replace(weight=weights[index]), frames=frames)
    return members


def _with_open_ends(frames: Emissions, counts: tuple[int, int], blank: int) -> Emissions:
    """With so many frames before and after them that allow any sound, so that the other models decide there."""
    if not any(counts) or not len(frames.times):
        return frames
    scores = np.pad(frames.scores, (counts, (0, 0)), constant_values=_OPEN_SCORE)
    scores[: counts[0], blank] = 0
    scores[len(scores) - counts[1] :, blank] = 0
    return Emissions(scores, np.pad(frames.times, counts, "edge"), np.pad(frames.missing_silence, counts, "edge"))


def _notice(number: int, cause: Cause, text: str) -> str:
    notice = f"Model {number} is left out, since it {cause}"
    if cause == Cause.NOTHING or not text:
        return f"{notice}."
    return f'{notice}: "{textwrap.shorten(text, _QUOTED_LETTERS, placeholder=" ...")}".'


def search_each(
    outputs: Sequence[ModelOutput], hotwords: Sequence[HotwordEntry], min_size: int = 0
) -> list[SearchedOutput]:
    size = max(_TOTAL_SENTENCES // len(outputs), _MIN_LIST_SIZE, min_size)
    return [search_output(output, hotwords, size) for output in outputs]


def search_output(output: ModelOutput, hotwords: Sequence[HotwordEntry], size: int) -> SearchedOutput:
    frames, stream = output.converted()
    vocabulary = output.hotwords.prepared(hotwords)
    search = output.engine.start(vocabulary, reports_stable=False, n_best=size)
    search.advance(frames)
    result = search.finish(stream.offset)
    reader = cache(lambda: SentenceReader(output.engine.model, vocabulary.hotwords, output.engine.options))
    return SearchedOutput(output, frames, stream, result, list(result.hypotheses), reader)


def _pooled(searches: Sequence[SearchedOutput], min_size: int) -> Pool:
    """Pool the sentences that score best over all lists. One that a list lacks counts as that list's last."""
    votes: dict[str, float] = {}
    origins: dict[str, tuple[SearchedOutput, int]] = {}
    for searched in searches:
        last = searched.hypotheses[-1].score
        weight = searched.output.weight
        for index, hypothesis in enumerate(searched.hypotheses):
            votes[hypothesis.text] = votes.get(hypothesis.text, 0.0) + weight * (hypothesis.score - last + 1)
            origin, origin_index = origins.setdefault(hypothesis.text, (searched, index))
            if _is_better_reading(hypothesis, origin.hypotheses[origin_index]):
                origins[hypothesis.text] = (searched, index)
    size = max(_TOTAL_SENTENCES // len(searches), _MIN_POOL_SIZE, min_size)
    best_of_each = [searched.hypotheses[0].text for searched in searches]
    most_voted = sorted(votes, key=votes.__getitem__)[::-1][:size]
    texts = dict.fromkeys(best_of_each + most_voted)
    chosen = [origins[text] for text in texts]
    pronunciations = [searched.pronunciations_of(index) for searched, index in chosen]
    sentences = searches[0].output.engine.aligner.pack(pronunciations)
    rows = []
    for searched in searches:
        scores = sentence_scores(sentences, searched.frames, searched.output.engine.options.log_add, _ALIGNMENT_BEAM)
        rows.append(np.maximum(scores, max(scores.max(), -1e9) - _MAX_LOSS) + searched.stream.offset)
    return Pool([searched.hypotheses[index] for searched, index in chosen], chosen, pronunciations, np.array(rows))


def _is_better_reading(new: Hypothesis, old: Hypothesis) -> bool:
    """One model may have a word only as a guess's spelling, with the guess's sounds, where another heard the word."""
    if bool(new.parts.unknown) != bool(old.parts.unknown):
        return not new.parts.unknown
    return new.score - new.parts.acoustic > old.score - old.parts.acoustic + _ROUNDING


def permitted(searches: Sequence[SearchedOutput], pool: Pool) -> list[bool]:
    """Which sentences may win: those with neither more nor fewer negations than every model heard."""
    heard = [count_negations(searched.hypotheses[0].text) for searched in searches]
    return [min(heard) <= count_negations(hypothesis.text) <= max(heard) for hypothesis in pool.hypotheses]


def _ranked(searches: Sequence[SearchedOutput], pool: Pool) -> list[tuple[int, Hypothesis]]:
    """The pool's sentences with their indices and merged scores, from the best permitted one down."""
    hypotheses = []
    acoustic = np.array([searched.output.weight for searched in searches]) @ pool.acoustic
    for hypothesis, score in zip(pool.hypotheses, acoustic.tolist(), strict=True):
        parts = hypothesis.parts._replace(acoustic=score)
        hypotheses.append(Hypothesis(hypothesis.text, sum(parts), parts))
    may_win = permitted(searches, pool)
    return [(index, hypotheses[index]) for index in dropwhile(lambda index: not may_win[index], ranking(hypotheses))]


def _merged(ensemble: Ensemble) -> SearchResult:
    searches = list(ensemble.members.values())
    first = searches[0]
    pool = ensemble.pool
    ranked = _ranked(searches, pool)[: first.output.engine.options.n_best]
    order = [index for index, _ in ranked]
    hypotheses = [hypothesis for _, hypothesis in ranked]

    def words_of(index: int) -> list[WordEvidence]:
        origin, origin_index = pool.origins[order[index]]
        words = one_for_each_word(origin.result.words_of(origin_index))
        timed = timed_words(first.output.engine.aligner.pack([pool.pronunciations[order[index]]]), 0, first.frames)
        scale = first.stream.frames / origin.stream.frames
        if len(timed) != len(words):  # words that are written as one
            timed = [(int(word.start * scale), int(word.end * scale), 0.0) for word in words]
        shares = nbest_agreement(hypotheses, index)
        if ensemble.is_contested:
            shares = [share / 2 for share in shares]
        return [
            word._replace(start=start, end=end, posterior=share)
            for word, (start, end, _), share in zip(words, timed, shares, strict=True)
        ]

    return SearchResult(hypotheses, words_of, ensemble.notices + first.result.notices)
