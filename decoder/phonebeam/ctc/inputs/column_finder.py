"""The order of a user's columns, worked out from what the lexicon can explain."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from phonebeam.compiled.jit import NONE
from phonebeam.core.frames import Frames, Item
from phonebeam.ctc.inputs.column_evidence import Candidate, OrderEvidence, OrderTables
from phonebeam.ctc.inputs.columns import COLUMN_ORDERS, GUESSED_ORDER, MODEL_ORDER, Columns, order_with
from phonebeam.vocabulary.tokens import Tokens

_SAMPLED_UTTERANCES = 20
_SAMPLED_FRAMES = 1000
_MAX_TRIALS = 4
_EVIDENCE_WEIGHT = 2.0  # the search's scores spread about this much wider than log-probabilities
_CLOSE_SCORE = 8.0
# Among many orders, one makes a word of almost any stray spikes. So a new order needs these log-odds of speech.
_ODDS_FOR_USUAL_ORDER = 3.0
_ODDS_FOR_ANY_ORDER = 9.0
_STATE_IT = "State the order of the columns."
_NONE_FITS = f"None of the usual column orders fits the lexicon, so this text may be wrong. {_STATE_IT}"


class OrderTrial(NamedTuple):
    """The result of searching some utterances in one column order."""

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
    """Finds the order from each frame's likeliest column, and if that is unclear, by searching in the best orders."""

    def __init__(self, tokens: Tokens, tables: OrderTables | None, try_order: TryOrder) -> None:
        self.tables = tables
        self._tokens = tokens
        self._try_order = try_order
        self._orders: dict[tuple[int, int], Columns] = {}

    def find(self, utterances: Sequence[Frames]) -> Columns:
        if self.tables is None:
            return MODEL_ORDER
        sample = [_active_part(frames) for frames in utterances]
        evidence = OrderEvidence(self.tables)
        for frames in sample:
            evidence.see(frames, until_clear=False)
        return self.choose(evidence, sample)

    def choose(self, evidence: OrderEvidence, utterances: Sequence[Frames]) -> Columns:
        """The best order for the frames that gave this evidence, with what the user should be told about it."""
        if evidence.is_clear or not evidence.changes:
            return _with_notice(self.order_of(evidence.leader()))
        sample = [_active_part(frames) for frames in utterances if len(frames)]
        trials = [self._trial(candidate, sample) for candidate in evidence.contenders(_MAX_TRIALS)]
        trials = [trial for trial in trials if self._is_usual(trial.order) or trial.speech_odds > _ODDS_FOR_ANY_ORDER]
        if not any(trial.fits for trial in trials):
            return MODEL_ORDER._replace(notices=(_NONE_FITS,))
        fitting = [trial for trial in trials if trial.fits or trial.may_guess]
        best = max(fitting, key=lambda trial: trial.score)
        if best.order is MODEL_ORDER and best.speech_odds < 0:
            return MODEL_ORDER
        if best.order is not MODEL_ORDER and best.speech_odds < _ODDS_FOR_USUAL_ORDER:
            return _with_guess_notice(best.order)
        close = [trial for trial in fitting if trial.score > best.score - _CLOSE_SCORE]
        if all(trial.texts == best.texts for trial in close):
            if any(trial.order is MODEL_ORDER for trial in close):
                return MODEL_ORDER
            return _with_notice(best.order)
        names = "; ".join(trial.order.name for trial in close)
        notice = f"Several column orders fit ({names}), so this text may be wrong. The best was {best.order.name}."
        is_supported = best.order is MODEL_ORDER or best.speech_odds > _ODDS_FOR_ANY_ORDER
        return best.order._replace(notices=(f"{notice} {_STATE_IT if is_supported else GUESSED_ORDER}",))

    def order_of(self, candidate: Candidate) -> Columns:
        blank, silence = candidate[:2]
        if (blank, silence) not in self._orders:
            self._orders[blank, silence] = order_with(blank, None if silence == NONE else silence, self._tokens)
        return self._orders[blank, silence]

    def _is_usual(self, order: Columns) -> bool:
        tokens = self._tokens
        if order.indices is not None and tokens.silence is None:
            return order.indices[tokens.blank] in (0, len(tokens) - 1)
        return order is MODEL_ORDER or order.name in COLUMN_ORDERS

    def _trial(self, candidate: Candidate, sample: Sequence[Frames]) -> OrderTrial:
        """Any frames fit as guessed words, so only a usual order may have those."""
        order = self.order_of(candidate)
        trial = self._try_order(order, sample, self._is_usual(order))
        return trial._replace(score=trial.score + _EVIDENCE_WEIGHT * candidate.total)


def _with_notice(order: Columns) -> Columns:
    if order is MODEL_ORDER:
        return order
    notice = f"The columns fit the lexicon in the order {order.name}, not the model's, and were read so."
    return order._replace(notices=(notice,))


def _with_guess_notice(order: Columns) -> Columns:
    notice = f"There is too little speech to show the order of the columns. They were read in the order {order.name}."
    return order._replace(notices=(f"{notice} {GUESSED_ORDER}",))


def _active_part(frames: Frames) -> Frames:
    """The first frames, without a long run of one token before them."""
    if len(frames) <= _SAMPLED_FRAMES:
        return frames
    changes = np.flatnonzero(np.diff(frames.argmax(axis=1)))
    start = changes[0] if len(changes) else 0
    return frames[start : start + _SAMPLED_FRAMES]
