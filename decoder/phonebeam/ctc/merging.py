"""One utterance as several models heard it: pool their sentences, and score each against every model's frames."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from phonebeam.core.errors import OptionError
from phonebeam.core.hotword_entry import HotwordEntry
from phonebeam.core.result import Hypothesis, ranking
from phonebeam.ctc.scoring import Hearing, Reader
from phonebeam.ctc.search.aligner import Said, timed_words
from phonebeam.ctc.search.confidence import Evidence, one_for_each_word
from phonebeam.ctc.search.emissions import Emissions, EmissionStream
from phonebeam.ctc.search.engine import Found
from phonebeam.ctc.search.forced import sentence_scores
from phonebeam.ctc.search.numba_engine import NumbaSearch
from phonebeam.decoding.agreement import nbest_agreement

MODELS = range(2, 31)
LEAST_LIKENESS = 0.35  # of two texts' letters; unrelated sentences have about 0.25

_SHARED_WEIGHT = 0.75  # models make some of the same mistakes, so n of them weigh less than n times one
# Each is a count of sentences for all models together, and the fewest for one.
_LISTED = (200, 10)
_SCORED = (200, 20)
_WIDTH = 30.0
_WORST = 1000.0  # below a model's best; it cannot veto a sentence that is too long for its frames
_DISAGREE = "The models agree on almost nothing here, so they may have heard different utterances."


class Searched(NamedTuple):
    hearing: Hearing
    frames: Emissions
    stream: EmissionStream
    found: Found
    hypotheses: list[Hypothesis]


class Pooled(NamedTuple):
    """`acoustic` has a row for each model and a column for each hypothesis."""

    hypotheses: list[Hypothesis]
    origins: list[tuple[Searched, int]]
    said: list[list[Said]]
    acoustic: NDArray[np.float64]


def weights_for(is_present: Sequence[bool], chosen: Sequence[float]) -> list[float]:
    """Where models are missing, the others make up for them."""
    count = len(is_present)
    if count not in MODELS:
        raise OptionError(f"Merging takes {MODELS[0]} to {MODELS[-1]} models, not {count}.")
    if chosen and (len(chosen) != count or not any(chosen)):
        raise OptionError(f"merge_weights needs a weight for each of the {count} models, and one above 0.")
    weights = np.array(chosen or [count**-_SHARED_WEIGHT] * count)
    left = weights * is_present if (weights * is_present).any() else np.array(is_present, float)
    total = weights.sum() * (sum(is_present) / count) ** (1 - _SHARED_WEIGHT)
    return list((left * total / max(left.sum(), 1e-9)).tolist())


def merge(hearings: Sequence[Hearing], hotwords: Sequence[HotwordEntry], least_size: int) -> tuple[Found, Searched]:
    """The merged list, and the model whose frames its word times count. One that heard nothing is left out."""
    searches = search_each(hearings, hotwords, least_size)
    heard = [one for one in searches if one.stream.heard]
    if not heard:
        return searches[0].found, searches[0]
    notices: tuple[str, ...] = ()
    if silent := len(searches) - len(heard):
        notices = (f"{silent} of the models heard nothing here, so this is the others' result.",)
        gain = sum(one.hearing.weight for one in searches) / sum(one.hearing.weight for one in heard)
        heard = [one._replace(hearing=one.hearing._replace(weight=gain * one.hearing.weight)) for one in heard]
    found = merged(heard, pooled(heard, hotwords, least_size))
    return found._replace(notices=notices + found.notices), heard[0]


def search_each(hearings: Sequence[Hearing], hotwords: Sequence[HotwordEntry], least_size: int = 0) -> list[Searched]:
    size = max(_LISTED[0] // len(hearings), _LISTED[1], least_size)
    return [_search(hearing, hotwords, size) for hearing in hearings]


def _search(hearing: Hearing, hotwords: Sequence[HotwordEntry], size: int) -> Searched:
    frames, stream = hearing.converted()
    running = hearing.engine.start(hearing.hotwords.prepared(hotwords), promises=False)
    if isinstance(running, NumbaSearch):
        running.list_only(size)
    running.advance(frames)
    found = running.finish(stream.offset)
    return Searched(hearing, frames, stream, found, list(found.hypotheses))


def pooled(searches: Sequence[Searched], hotwords: Sequence[HotwordEntry], least_size: int = 0) -> Pooled:
    """The sentences that the lists together like best. One that a list lacks counts as its last."""
    votes: dict[str, float] = {}
    origins: dict[str, tuple[Searched, int]] = {}
    for one in searches:
        last, weight = one.hypotheses[-1].score, one.hearing.weight
        for place, entry in enumerate(one.hypotheses):
            votes[entry.text] = votes.get(entry.text, 0.0) + weight * (entry.score - last + 1)
            origins.setdefault(entry.text, (one, place))
    size = max(_SCORED[0] // len(searches), _SCORED[1], least_size)
    texts = dict.fromkeys(
        [*(one.hypotheses[0].text for one in searches), *sorted(votes, key=votes.__getitem__)[::-1][:size]]
    )
    chosen = [origins[text] for text in texts]
    said = [_said(one, place, hotwords) for one, place in chosen]
    sentences = searches[0].hearing.engine.model.aligner.laid_out(said)
    rows = []
    for one in searches:
        scores = sentence_scores(sentences, one.frames, one.hearing.engine.options.log_add, _WIDTH)
        rows.append(np.maximum(scores, max(scores.max(), -1e9) - _WORST) + one.stream.offset)
    return Pooled([one.hypotheses[place] for one, place in chosen], chosen, said, np.array(rows))


def merged(searches: Sequence[Searched], pool: Pooled) -> Found:
    """Word times count the frames of the first model."""
    first, entries = searches[0], []
    acoustic = np.array([one.hearing.weight for one in searches]) @ pool.acoustic
    for entry, score in zip(pool.hypotheses, acoustic.tolist(), strict=True):
        parts = entry.parts._replace(acoustic=score)
        entries.append(Hypothesis(entry.text, sum(parts), parts))
    order = ranking(entries)[: first.hearing.engine.options.n_best]
    hypotheses = [entries[place] for place in order]

    def words_of(place: int) -> list[Evidence]:
        origin, own_place = pool.origins[order[place]]
        words = one_for_each_word(origin.found.words_of(own_place))
        timed = timed_words(first.hearing.engine.model.aligner.laid_out([pool.said[order[place]]]), 0, first.frames)
        scale = first.stream.frames / origin.stream.frames
        if len(timed) != len(words):  # words that are written as one
            timed = [(int(word.start * scale), int(word.end * scale), 0.0) for word in words]
        shares = nbest_agreement(hypotheses, place)
        return [
            word._replace(start=start, end=end, posterior=share)
            for word, (start, end, _), share in zip(words, timed, shares, strict=True)
        ]

    bests = [one.hypotheses[0].text for one in searches]
    agree = len(bests) == 1 or any(
        Levenshtein.normalized_similarity(bests[0], text) >= LEAST_LIKENESS for text in bests[1:]
    )
    return Found(hypotheses, words_of, first.found.notices + (() if agree else (_DISAGREE,)))


def _said(one: Searched, place: int, hotwords: Sequence[HotwordEntry]) -> list[Said]:
    if one.found.said_of:
        return one.found.said_of(place)
    engine = one.hearing.engine
    reader = Reader(engine.model, one.hearing.hotwords.prepared(hotwords).hotwords, engine.options)
    return reader.read(one.hypotheses[place].text).said
