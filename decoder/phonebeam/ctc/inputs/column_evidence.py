"""How well each place of blank and silence explains a model's likeliest columns, as a sequence of a language's sounds.

The other tokens are taken to keep their order. Evidence adds up frame by frame, so a stream can use it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import argmax
from phonebeam.compiled.jit import NONE, Record, Records, compiled_brief, inlined, record_type, with_fixed_types
from phonebeam.core.frames import Frames
from phonebeam.ctc.model.model import Model

CLEAR_LEAD = 10.0  # natural log, over any other order

_LEAST_TOKENS = 20  # with fewer, a wrong order spells real words too
_MOST_TOKENS = 1000
_MOST_TOKENS_FOR_ANY_PLACE = 130  # beyond this, blank and silence are looked for only at the ends
_LEAST_LANGUAGE = 8.0  # natural log, over random sounds
_KEPT_CHANGES = 512
_HOPELESS = 24.0  # this far behind the best, an order is dropped
# How much less likely an order is than the model's own, before any frame.
_USUAL_ORDER, _OTHER_ENDS, _ANYWHERE = -3.0, -5.0, -9.5

_LOGS = np.log(np.maximum(np.arange(256), 1))

_ORDER = record_type(
    total="f8",  # prior and log-likelihood
    prior="f8",
    marked="f8",  # the log-odds of language against random sounds, if a silence ends every word
    unmarked="f8",  # and if only pauses have one
    rhythm="f8",  # the log-odds of where the blanks came
    blank="i4",  # its column
    silence="i4",
    last_token="i4",
    blanks="i4",  # how often a sound was followed by a blank, and how often by another sound
    sounds="i4",
)
_PROGRESS = record_type(orders="i8", last_column="i8", changes="i8", is_clear="?")
_COLUMN = record_type(changes="i4", first_order="i4", order_end="i4", is_tried="?")  # its orders have it as the blank


class OrderTables(NamedTuple):
    """What is the same for all frames of one model."""

    orders: Records  # by the blank's column, and then the silence's
    columns: Records
    sounds: NDArray[np.int64]  # the tokens without blank and silence, in order; spare blanks stand as the blank
    log_odds: NDArray[np.float64]  # [whether words are unmarked, token, next token]
    blank: int
    silence: int  # or the blank, if the model has none


class _EvidenceState(NamedTuple):
    progress: Records
    orders: Records  # those that are still in the running
    columns: Records
    changes: NDArray[np.int32]  # the first likeliest columns, for orders that join late


class Candidate(NamedTuple):
    blank: int
    silence: int
    total: float
    language: float


def order_tables(model: Model) -> OrderTables | None:
    """None if this model's order cannot be worked out."""
    tokens, size = model.tokens, len(model.tokens)
    if not _LEAST_TOKENS <= size <= _MOST_TOKENS or not model.has_lexicon_file:
        return None
    ends = [0, 1, size - 2, size - 1]
    columns = range(size) if size <= _MOST_TOKENS_FOR_ANY_PLACE else ends
    if tokens.silence is None:
        priors = {(blank, NONE): _ANYWHERE for blank in columns} | {
            (blank, NONE): _USUAL_ORDER for blank in (0, size - 1)
        }
    else:
        first, second, last_but_one, last = ends
        priors = {(blank, silence): _ANYWHERE for blank in columns for silence in columns if blank != silence}
        priors |= dict.fromkeys([(second, first), (last, first), (last_but_one, last)], _OTHER_ENDS)
        priors |= dict.fromkeys([(first, second), (first, last), (last, last_but_one)], _USUAL_ORDER)
    priors[tokens.blank, NONE if tokens.silence is None else tokens.silence] = 0.0
    priors = dict(sorted(priors.items()))
    orders = np.zeros(len(priors), _ORDER)
    orders["blank"], orders["silence"] = np.transpose(list(priors))
    orders["total"] = orders["prior"] = list(priors.values())
    silence = orders["last_token"] = tokens.blank if tokens.silence is None else tokens.silence
    sounds = np.array([token for token in range(size) if token not in (tokens.blank, tokens.silence)])
    sounds[np.isin(sounds, tokens.other_blanks)] = tokens.blank
    by_blank = np.zeros(size, _COLUMN)
    by_blank["first_order"] = np.searchsorted(orders["blank"], range(size))
    by_blank["order_end"] = np.searchsorted(orders["blank"], range(size), side="right")
    return OrderTables(orders, by_blank, sounds, pair_log_odds(model), tokens.blank, silence)


class OrderEvidence:
    """For one utterance or one file."""

    def __init__(self, tables: OrderTables, favourite: Candidate | None = None) -> None:
        """A `favourite`, such as the order of the last utterance, starts well ahead."""
        self._tables = tables
        self._state = _EvidenceState(
            progress=np.zeros(1, _PROGRESS),
            orders=np.empty(len(tables.orders), _ORDER),
            columns=np.empty(len(tables.columns), _COLUMN),
            changes=np.empty(_KEPT_CHANGES, np.int32),
        )
        self._progress, self._orders = self._state.progress, self._state.orders
        _begin(tables, self._state, *(favourite[:2] if favourite else (NONE, NONE)))

    @property
    def is_clear(self) -> bool:
        return bool(self._progress[0]["is_clear"])

    @property
    def changes(self) -> int:
        """How often the likeliest column has changed."""
        return int(self._progress[0]["changes"])

    def see(self, frames: Frames, until_clear: bool) -> None:
        """With `until_clear`, frames after the one that makes the order clear count for nothing."""
        _add_evidence(frames, self._tables, self._state, until_clear)

    def leader(self) -> Candidate:
        return _candidate(self._orders[self._orders["total"][: self._progress[0]["orders"]].argmax()])

    def contenders(self, most: int) -> list[Candidate]:
        """The best orders, down to those that the leader is clearly ahead of."""
        orders = self._orders[: self._progress[0]["orders"]]
        best = orders[np.argsort(-orders["total"], kind="stable")[:most]]
        return [_candidate(order) for order in best if order["total"] > best[0]["total"] - CLEAR_LEAD]


def _candidate(order: Record) -> Candidate:
    total, _, marked, unmarked, _, blank, silence, *_ = order.item()
    return Candidate(blank, silence, total, max(marked, unmarked))


@with_fixed_types
@compiled_brief
def _begin(tables: OrderTables, state: _EvidenceState, favourite_blank: int, favourite_silence: int) -> None:
    """Start with the orders whose blank is at an end. The others join if their blank turns out to be common."""
    state.progress[0].last_column, size = NONE, len(tables.columns)
    for column in range(size):
        state.columns[column] = tables.columns[column]
        if not 1 < column < size - 2 or column == tables.blank or column == favourite_blank:
            _add_orders(column, tables, state)
    for order in state.orders[: state.progress[0].orders]:
        if order.blank == favourite_blank and order.silence == favourite_silence:
            order.total = order.prior = CLEAR_LEAD


@inlined
def _add_orders(blank: int, tables: OrderTables, state: _EvidenceState) -> None:
    progress, column = state.progress[0], state.columns[blank]
    column.is_tried = True
    for place in range(column.first_order, column.order_end):
        state.orders[progress.orders] = tables.orders[place]
        for change in range(progress.changes):
            last_column = state.changes[change - 1] + 0 if change else NONE
            _add_change(state.orders[progress.orders], last_column, state.changes[change] + 0, tables)
        progress.orders += 1


@with_fixed_types
@compiled_brief
def _add_evidence(frames: Frames, tables: OrderTables, state: _EvidenceState, until_clear: bool) -> None:
    progress, orders = state.progress[0], state.orders
    for frame in frames:
        if until_clear and progress.is_clear:
            return
        column = argmax(frame)
        if column == progress.last_column or (column == 0 and frame.min() == frame[0]):  # the second is padding
            continue
        counted = state.columns[column]
        counted.changes += 1
        if progress.changes < _KEPT_CHANGES:
            state.changes[progress.changes] = column
            if not counted.is_tried and counted.changes > 2 and 5 * counted.changes > progress.changes:
                _add_orders(column, tables, state)
        best = -math.inf
        for order in orders[: progress.orders]:
            _add_change(order, progress.last_column, column, tables)
            best = max(best, order.total)
        kept, close, language = 0, 0, 0.0
        for place in range(progress.orders):
            order = orders[place]
            close += order.total > best - CLEAR_LEAD
            if order.total == best:
                language = max(order.marked, order.unmarked)
            if order.total > best - _HOPELESS:
                orders[kept] = order
                kept += 1
        progress.orders, progress.is_clear = kept, close == 1 and language >= _LEAST_LANGUAGE
        progress.last_column, progress.changes = column, progress.changes + 1


@inlined
def _add_change(order: Record, last_column: int, column: int, tables: OrderTables) -> None:
    token = _token_of(column, order, tables)
    if last_column == NONE or _token_of(last_column, order, tables) != tables.blank:
        # Models differ in how often a blank follows a sound, so each order learns that as it goes.
        seen = order.blanks if token == tables.blank else order.sounds
        order.rhythm += _log_of(seen + 1) - _log_of(order.blanks + order.sounds + 2)
        order.blanks += token == tables.blank
        order.sounds += token != tables.blank
    if token == tables.blank:
        order.rhythm += _log_of(len(tables.sounds))  # on the scale of the sounds' log-odds
    else:
        order.marked += tables.log_odds[0, order.last_token, token]
        order.unmarked += tables.log_odds[1, order.last_token, token]
        order.last_token = token
    order.total = order.prior + order.rhythm + max(order.marked, order.unmarked)


@inlined
def _token_of(column: int, order: Record, tables: OrderTables) -> int:
    if column == order.blank:
        return tables.blank
    if column == order.silence:
        return tables.silence
    return tables.sounds[column - (column > order.blank) - (0 <= order.silence < column)]  # type: ignore[no-any-return]


@inlined
def _log_of(count: int) -> float:
    return _LOGS[count] if count < len(_LOGS) else math.log(count)


def pair_log_odds(model: Model) -> NDArray[np.float64]:
    """How much likelier each token is after another in words than at random: [words are unmarked, token, next]."""
    tokens, size, marked = model.tokens, len(model.tokens), model.token_pairs
    boundary = tokens.blank if tokens.silence is None else tokens.silence
    # Where words run on, a word's last sound is followed by the next one's first.
    endings, beginnings = model.word_endings, marked[boundary] / marked[boundary].sum()
    unmarked = marked + np.outer(endings, beginnings)
    unmarked[:, boundary] *= 0.1
    tables = []
    for counts in (marked, unmarked):
        # The rest of the weight allows for a model's mistakes.
        expected = 0.85 * counts / counts.sum(axis=1, keepdims=True) + 0.12 * counts.sum(axis=0) / counts.sum()
        expected += 0.03 / size
        expected[boundary, boundary] = 1 / size
        tables.append(np.log(expected * size))
    return np.array(tables)
