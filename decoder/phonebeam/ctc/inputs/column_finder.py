"""The order of a user's columns, worked out from what the lexicon can explain."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from phonebeam.compiled.jit import NONE
from phonebeam.core.frames import Frames, Item
from phonebeam.ctc.engines.protocols import Engine, Vocabulary
from phonebeam.ctc.inputs.column_evidence import Candidate, OrderEvidence, OrderTables
from phonebeam.ctc.inputs.columns import COLUMN_ORDERS, GUESSED_ORDER, MODEL_ORDER, Columns, order_with
from phonebeam.ctc.inputs.emissions import EmissionStream
from phonebeam.ctc.scoring.fit import speech_odds

_SAMPLED_UTTERANCES = 20
_SAMPLED_FRAMES = 1000
_MOST_ATTEMPTS = 4
_EVIDENCE_WEIGHT = 2.0  # the search's scores spread about this much wider than log-probabilities
_CLOSE_SCORE = 8.0
# Among many orders, one makes a word of almost any stray spikes. So a new order needs these log-odds of speech.
_ODDS_FOR_USUAL_ORDER = 3.0
_ODDS_FOR_ANY_ORDER = 9.0
_STATE_IT = "State the order, or give the logits' token list, with `columns`."
_NONE_FITS = f"None of the usual column orders fits the lexicon, so this text may be wrong. {_STATE_IT}"


class _Attempt(NamedTuple):
    """What the search made of some utterances in one order."""

    order: Columns
    texts: tuple[str, ...]
    score: float
    fits: bool
    speech_odds: float  # of the utterance that is most like speech
    may_guess: bool = False


def sample_of(utterances: Sequence[Item]) -> Sequence[Item]:
    """Enough of a file's utterances to tell their order, from all over the file."""
    return utterances[:: max(len(utterances) // _SAMPLED_UTTERANCES, 1)]


class ColumnFinder:
    """Goes by the likeliest columns. Only if those leave doubt does the search try the orders that contend."""

    def __init__(self, engine: Engine, prepare: Callable[[Engine], Vocabulary], tables: OrderTables | None) -> None:
        self._engine, self._prepare, self.tables = engine, prepare, tables
        self._orders: dict[tuple[int, int], Columns] = {}

    def find(self, utterances: Sequence[Frames]) -> Columns:
        if self.tables is None:
            return MODEL_ORDER
        sample, evidence = [_eventful_part(frames) for frames in utterances], OrderEvidence(self.tables)
        for frames in sample:
            evidence.see(frames, until_clear=False)
        return self.choose(evidence, sample)

    def choose(self, evidence: OrderEvidence, utterances: Sequence[Frames]) -> Columns:
        """The best order for the frames that gave this evidence, with what the user should be told about it."""
        if evidence.is_clear or not evidence.changes:
            return _announced(self.order_of(evidence.leader()))
        sample = [_eventful_part(frames) for frames in utterances if len(frames)]
        attempts = [self._attempt(candidate, sample) for candidate in evidence.contenders(_MOST_ATTEMPTS)]
        attempts = [one for one in attempts if self._is_usual(one.order) or one.speech_odds > _ODDS_FOR_ANY_ORDER]
        if not any(attempt.fits for attempt in attempts):
            return MODEL_ORDER._replace(notices=(_NONE_FITS,))
        fitting = [attempt for attempt in attempts if attempt.fits or attempt.may_guess]
        best = max(fitting, key=lambda attempt: attempt.score)
        if best.order is MODEL_ORDER and best.speech_odds < 0:
            return MODEL_ORDER
        if best.order is not MODEL_ORDER and best.speech_odds < _ODDS_FOR_USUAL_ORDER:
            return _unproven(best.order)
        close = [attempt for attempt in fitting if attempt.score > best.score - _CLOSE_SCORE]
        if all(attempt.texts == best.texts for attempt in close):
            return MODEL_ORDER if any(attempt.order is MODEL_ORDER for attempt in close) else _announced(best.order)
        names = "; ".join(attempt.order.name for attempt in close)
        notice = f"Several column orders fit ({names}), so this text may be wrong. The best was {best.order.name}."
        is_backed = best.order is MODEL_ORDER or best.speech_odds > _ODDS_FOR_ANY_ORDER
        return best.order._replace(notices=(f"{notice} {_STATE_IT if is_backed else GUESSED_ORDER}",))

    def order_of(self, candidate: Candidate) -> Columns:
        place = blank, silence = candidate[:2]
        if place not in self._orders:
            self._orders[place] = order_with(blank, None if silence == NONE else silence, self._engine.model.tokens)
        return self._orders[place]

    @cached_property
    def _open(self) -> tuple[Engine, Vocabulary]:
        return self._engine, self._prepare(self._engine)

    @cached_property
    def _closed(self) -> tuple[Engine, Vocabulary]:
        engine = self._engine.with_options(replace(self._engine.options, closed_vocabulary=True, greedy=False))
        return engine, self._prepare(engine)

    def _is_usual(self, order: Columns) -> bool:
        tokens = self._engine.model.tokens
        if order.indices is not None and tokens.silence is None:
            return order.indices[tokens.blank] in (0, len(tokens) - 1)
        return order is MODEL_ORDER or order.name in COLUMN_ORDERS

    def _attempt(self, candidate: Candidate, sample: Sequence[Frames]) -> _Attempt:
        """Any frames fit as guessed words, so only a usual order may have those, and they do not count as a fit."""
        order = self.order_of(candidate)
        attempt = _searched(*self._closed, order, sample)
        if not self._engine.options.closed_vocabulary and self._is_usual(order):
            attempt = _searched(*self._open, order, sample)._replace(fits=attempt.fits, may_guess=True)
        return attempt._replace(score=attempt.score + _EVIDENCE_WEIGHT * candidate.total)


def _searched(engine: Engine, vocabulary: Vocabulary, order: Columns, sample: Sequence[Frames]) -> _Attempt:
    texts = []
    score = 0.0
    fitting = 0
    odds = -math.inf
    for frames in sample:
        emissions, search = EmissionStream(engine.model.tokens, engine.options), engine.start(vocabulary, promises=True)
        search.advance(emissions.convert(order.in_model_order(frames)))
        found = search.finish(emissions.offset)
        best = found.hypotheses[0]
        texts.append(best.text)
        score += best.score - emissions.offset
        fitting += not emissions.notices(best.parts.acoustic)
        odds = max(odds, speech_odds(found.words_of(0), best, emissions, engine))
    return _Attempt(order, tuple(texts), score, 2 * fitting > len(sample), odds)


def _announced(order: Columns) -> Columns:
    if order is MODEL_ORDER:
        return order
    notice = f"The columns fit the lexicon in the order {order.name}, not the model's, and were read so."
    return order._replace(notices=(notice,))


def _unproven(order: Columns) -> Columns:
    notice = f"There is too little speech to show the order of the columns. They were read in the order {order.name}."
    return order._replace(notices=(f"{notice} {GUESSED_ORDER}",))


def _eventful_part(frames: Frames) -> Frames:
    """The beginning, after any long wait."""
    if len(frames) <= _SAMPLED_FRAMES:
        return frames
    changes = np.flatnonzero(np.diff(frames.argmax(axis=1)))
    start = changes[0] if len(changes) else 0
    return frames[start : start + _SAMPLED_FRAMES]
