"""One utterance as several models heard it: pool their sentences, and score each against every model's frames."""

import textwrap
from collections.abc import Collection, Sequence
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
from phonebeam.ctc.scoring.dissent import Account, Cause, account_of, dissenters, missed_at_ends, overruling
from phonebeam.ctc.scoring.sentence_reader import ModelOutput, SentenceReader
from phonebeam.decoding.agreement import nbest_agreement
from phonebeam.text.english_words import count_negations
from phonebeam.vocabulary.lexicon import Pronunciations

MODELS = range(2, 31)

_SHARED_WEIGHT = 0.75  # models make some of the same mistakes, so n of them weigh less than n times one
# Each is a count of sentences for all models together, and the fewest for one.
_LISTED = (200, 10)
_SCORED = (200, 20)
_WIDTH = 30.0
_WORST = 1000.0  # below a model's best; it cannot veto a sentence that is too long for its frames
_OPEN_SCORE = -1.0
_QUOTED = 80  # letters


class SearchedOutput(NamedTuple):
    output: ModelOutput
    frames: Emissions
    stream: EmissionStream
    found: SearchResult
    hypotheses: list[Hypothesis]

    def account(self) -> Account:
        account = account_of(self.frames, self.stream.offset, self.hypotheses[0], self.output.engine.model)
        return account if self.stream.heard else account._replace(sounds="")


class Pooled(NamedTuple):
    """`acoustic` has a row for each model and a column for each hypothesis."""

    hypotheses: list[Hypothesis]
    origins: list[tuple[SearchedOutput, int]]
    said: list[list[Pronunciations]]
    acoustic: NDArray[np.float64]


class Panel(NamedTuple):
    """The models that have a say in one utterance, by index, with the weights that make up for the others."""

    members: dict[int, SearchedOutput]
    pool: Pooled
    notices: tuple[str, ...]
    is_contested: bool  # as many models heard another sentence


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


def merge(
    outputs: Sequence[ModelOutput], hotwords: Sequence[HotwordEntry], least_size: int
) -> tuple[SearchResult, SearchedOutput]:
    """The merged list, and the model whose frames its word times count: the first that is not left out."""
    panel = panel_of(search_each(outputs, hotwords, least_size), hotwords, least_size)
    return _merged(panel), next(iter(panel.members.values()))


def panel_of(searches: Sequence[SearchedOutput], hotwords: Sequence[HotwordEntry], least_size: int = 0) -> Panel:
    """Leave out the models that did not hear what the rest did, and pool the sentences of the rest."""
    accounts = [one.account() for one in searches]
    causes = dissenters(accounts)
    members = _members(searches, accounts, causes)
    pool = _pooled(list(members.values()), hotwords, least_size)
    best = _ranked(list(members.values()), pool)[0][1].text
    if (index := overruling({index: accounts[index] for index in members}, best)) is not None:
        causes[index] = Cause.OTHER
        members = _members(searches, accounts, causes)
        pool = _pooled(list(members.values()), hotwords, least_size)
    numbers = [one.output.number for one in searches]
    notices = [_notice(numbers[index], causes[index], accounts[index].text) for index in sorted(causes)]
    if 0 in causes:
        notices.append(f"Word times count the frames of model {numbers[min(members)]}.")
    rivals = sum(cause == Cause.OTHER and accounts[index].evidence > 0 for index, cause in causes.items())
    return Panel(members, pool, tuple(notices), is_contested=rivals >= len(members))


def _members(
    searches: Sequence[SearchedOutput], accounts: Sequence[Account], left_out: Collection[int]
) -> dict[int, SearchedOutput]:
    is_member = [index not in left_out for index in range(len(searches))]
    weights = [one.output.weight for one in searches]
    if left_out:
        weights = weights_for(is_member, weights)
    indices = [index for index in range(len(searches)) if is_member[index]]
    members = {}
    for index in indices:
        one = searches[index]
        others = [accounts[other].sounds for other in indices if other != index]
        missed = missed_at_ends(accounts[index].sounds, others)
        frames = _with_open_ends(one.frames, missed, one.output.engine.model.tokens.blank)
        members[index] = one._replace(output=one.output._replace(weight=weights[index]), frames=frames)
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
    return f'{notice}: "{textwrap.shorten(text, _QUOTED, placeholder=" ...")}".'


def search_each(
    outputs: Sequence[ModelOutput], hotwords: Sequence[HotwordEntry], least_size: int = 0
) -> list[SearchedOutput]:
    size = max(_LISTED[0] // len(outputs), _LISTED[1], least_size)
    return [_search(output, hotwords, size) for output in outputs]


def _search(output: ModelOutput, hotwords: Sequence[HotwordEntry], size: int) -> SearchedOutput:
    frames, stream = output.converted()
    running = output.engine.start(output.hotwords.prepared(hotwords), reports_stable=False, n_best=size)
    running.advance(frames)
    found = running.finish(stream.offset)
    return SearchedOutput(output, frames, stream, found, list(found.hypotheses))


def _pooled(searches: Sequence[SearchedOutput], hotwords: Sequence[HotwordEntry], least_size: int) -> Pooled:
    """The sentences that the lists together like best. One that a list lacks counts as its last."""
    votes: dict[str, float] = {}
    origins: dict[str, tuple[SearchedOutput, int]] = {}
    for one in searches:
        last, weight = one.hypotheses[-1].score, one.output.weight
        for place, entry in enumerate(one.hypotheses):
            votes[entry.text] = votes.get(entry.text, 0.0) + weight * (entry.score - last + 1)
            origins.setdefault(entry.text, (one, place))
    size = max(_SCORED[0] // len(searches), _SCORED[1], least_size)
    texts = dict.fromkeys(
        [*(one.hypotheses[0].text for one in searches), *sorted(votes, key=votes.__getitem__)[::-1][:size]]
    )
    chosen = [origins[text] for text in texts]
    said = [_said(one, place, hotwords) for one, place in chosen]
    sentences = searches[0].output.engine.aligner.laid_out(said)
    rows = []
    for one in searches:
        scores = sentence_scores(sentences, one.frames, one.output.engine.options.log_add, _WIDTH)
        rows.append(np.maximum(scores, max(scores.max(), -1e9) - _WORST) + one.stream.offset)
    return Pooled([one.hypotheses[place] for one, place in chosen], chosen, said, np.array(rows))


def permitted(searches: Sequence[SearchedOutput], pool: Pooled) -> list[bool]:
    """Which sentences may win: those with neither more nor fewer negations than every model heard."""
    heard = [count_negations(one.hypotheses[0].text) for one in searches]
    return [min(heard) <= count_negations(entry.text) <= max(heard) for entry in pool.hypotheses]


def _ranked(searches: Sequence[SearchedOutput], pool: Pooled) -> list[tuple[int, Hypothesis]]:
    """The pool's sentences with their indices and merged scores, from the best permitted one down."""
    entries = []
    acoustic = np.array([one.output.weight for one in searches]) @ pool.acoustic
    for entry, score in zip(pool.hypotheses, acoustic.tolist(), strict=True):
        parts = entry.parts._replace(acoustic=score)
        entries.append(Hypothesis(entry.text, sum(parts), parts))
    may_win = permitted(searches, pool)
    return [(index, entries[index]) for index in dropwhile(lambda index: not may_win[index], ranking(entries))]


def _merged(panel: Panel) -> SearchResult:
    searches = list(panel.members.values())
    first = searches[0]
    pool = panel.pool
    ranked = _ranked(searches, pool)[: first.output.engine.options.n_best]
    order = [index for index, _ in ranked]
    hypotheses = [entry for _, entry in ranked]

    def words_of(place: int) -> list[WordEvidence]:
        origin, own_place = pool.origins[order[place]]
        words = one_for_each_word(origin.found.words_of(own_place))
        timed = timed_words(first.output.engine.aligner.laid_out([pool.said[order[place]]]), 0, first.frames)
        scale = first.stream.frames / origin.stream.frames
        if len(timed) != len(words):  # words that are written as one
            timed = [(int(word.start * scale), int(word.end * scale), 0.0) for word in words]
        shares = nbest_agreement(hypotheses, place)
        if panel.is_contested:
            shares = [share / 2 for share in shares]
        return [
            word._replace(start=start, end=end, posterior=share)
            for word, (start, end, _), share in zip(words, timed, shares, strict=True)
        ]

    return SearchResult(hypotheses, words_of, panel.notices + first.found.notices)


def _said(one: SearchedOutput, place: int, hotwords: Sequence[HotwordEntry]) -> list[Pronunciations]:
    if one.found.pronunciations_of:
        return one.found.pronunciations_of(place)
    engine = one.output.engine
    reader = SentenceReader(engine.model, one.output.hotwords.prepared(hotwords).hotwords, engine.options)
    return reader.read(one.hypotheses[place].text).said
