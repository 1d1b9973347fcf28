"""The order of a user's columns, worked out from what the lexicon can explain."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from phonebeam.compiled.jit import NONE
from phonebeam.core.frames import Frames, Item
from phonebeam.ctc.inputs.column_evidence import Candidate, OrderEvidence, OrderTables
from phonebeam.ctc.inputs.columns import COLUMN_ORDERS, GUESSED_ORDER, MODEL_ORDER, Columns, order_with
from phonebeam.vocabulary.lexicon import Tokens

_SAMPLED_UTTERANCES = 20
_SAMPLED_FRAMES = 1000
_MOST_ATTEMPTS = 4
_EVIDENCE_WEIGHT = 2.0  # the search's scores spread about this much wider than log-probabilities
_CLOSE_SCORE = 8.0
# Among many orders, one makes a word of almost any stray spikes. So a new order needs these log-odds of speech.
_ODDS_FOR_USUAL_ORDER = 3.0
_ODDS_FOR_ANY_ORDER = 9.0
_STATE_IT = "State the order of the columns."
_NONE_FITS = f"None of the usual column orders fits the lexicon, so this text may be wrong. {_STATE_IT}"


class OrderTrial(NamedTuple):
    """What the search made of some utterances in one order."""

    order: Columns
    texts: tuple[str, ...]
    score: float
    fits: bool
    speech_odds: float  # of the utterance that is most like speech
    may_guess: bool = False


# Searches a sample of utterances in an order. The flag says whether it may write guessed words.
TryOrder = Callable[[Columns, Sequence[Frames], bool], OrderTrial]


def sample_of(utterances: Sequence[Item]) -> Sequence[Item]:
    """Enough of a file's utterances to tell their order, from all over the file."""
    return utterances[:: max(len(utterances) // _SAMPLED_UTTERANCES, 1)]


class ColumnFinder:
    """Goes by the likeliest columns. Only if those leave doubt does the search try the orders that contend."""

    def __init__(self, tokens: Tokens, tables: OrderTables | None, try_order: TryOrder) -> None:
        self.tables = tables
        self._tokens = tokens
        self._try_order = try_order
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
            self._orders[place] = order_with(blank, None if silence == NONE else silence, self._tokens)
        return self._orders[place]

    def _is_usual(self, order: Columns) -> bool:
        tokens = self._tokens
        if order.indices is not None and tokens.silence is None:
            return order.indices[tokens.blank] in (0, len(tokens) - 1)
        return order is MODEL_ORDER or order.name in COLUMN_ORDERS

    def _attempt(self, candidate: Candidate, sample: Sequence[Frames]) -> OrderTrial:
        """Any frames fit as guessed words, so only a usual order may have those."""
        order = self.order_of(candidate)
        trial = self._try_order(order, sample, self._is_usual(order))
        return trial._replace(score=trial.score + _EVIDENCE_WEIGHT * candidate.total)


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
