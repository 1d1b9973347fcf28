"""How well each position of blank and silence explains a model's likeliest columns, as the sounds of a language.

The other tokens are taken to keep their order. Evidence adds up frame by frame, so a stream can use it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import argmax
from phonebeam.compiled.dtypes import Bool, Float64, Int32, Int64, Struct, dtype_of, int64
from phonebeam.compiled.jit import NONE, compiled_brief, inlined, with_fixed_types
from phonebeam.core.frames import Frames
from phonebeam.ctc.model.model import Model

CLEAR_LEAD = 10.0  # natural log, over any other order

_MIN_TOKENS = 20  # with fewer, a wrong order spells real words too
_MAX_TOKENS = 1000
_MAX_TOKENS_FOR_ANY_COLUMN = 130  # beyond this, blank and silence are looked for only at the ends
_MIN_LANGUAGE = 8.0  # natural log, over random sounds
_MAX_STORED_CHANGES = 512
_HOPELESS = 24.0  # this far behind the best, an order is dropped
# How much less likely an order is than the model's own, before any frame.
_USUAL_ORDER = -3.0
_OTHER_ENDS = -5.0
_ANYWHERE = -9.5

_LOGS = np.log(np.maximum(np.arange(256), 1))


class _Order(Struct):
    """One column order, and the evidence for it so far."""

    total: Float64  # prior and log-likelihood
    prior: Float64
    marked: Float64  # the log-odds of language against random sounds, if a silence ends every word
    unmarked: Float64  # and if only pauses have one
    rhythm: Float64  # the log-odds of where the blanks came
    blank: Int32  # its column
    silence: Int32
    last_token: Int32
    blanks: Int32  # how often a sound was followed by a blank, and how often by another sound
    sounds: Int32


class _Progress(Struct):
    orders: Int64
    last_column: Int64
    changes: Int64
    is_clear: Bool


class _Column(Struct):
    """A column, and the stretch of the orders that have it as the blank."""

    changes: Int32  # how often it became the likeliest
    first_order: Int32
    order_end: Int32
    is_tried: Bool


_ORDER = dtype_of(_Order)
_PROGRESS = dtype_of(_Progress)
_COLUMN = dtype_of(_Column)


class OrderTables(NamedTuple):
    """What is the same for all frames of one model."""

    orders: NDArray[_Order]  # by the blank's column, and then the silence's
    columns: NDArray[_Column]
    sounds: NDArray[np.int64]  # the tokens without blank and silence, in order; spare blanks stand as the blank
    log_odds: NDArray[np.float64]  # [whether words are unmarked, token, next token]
    blank: int
    silence: int  # or the blank, if the model has none


class _EvidenceState(NamedTuple):
    progress: NDArray[_Progress]
    orders: NDArray[_Order]  # those that are still in the running
    columns: NDArray[_Column]
    changes: NDArray[np.int32]  # the first likeliest columns, for orders that join late


class Candidate(NamedTuple):
    """An order, as the columns of its blank and silence, with its total score and its log-odds of language."""

    blank: int
    silence: int
    total: float
    language: float


def order_tables(model: Model) -> OrderTables | None:
    """The model's tables, or None if its order cannot be worked out."""
    tokens = model.tokens
    size = len(model.tokens)
    if not _MIN_TOKENS <= size <= _MAX_TOKENS or not model.has_lexicon_file:
        return None
    ends = [0, 1, size - 2, size - 1]
    columns = range(size) if size <= _MAX_TOKENS_FOR_ANY_COLUMN else ends
    if tokens.silence is None:
        priors = {(blank, NONE): _ANYWHERE for blank in columns}
        priors |= dict.fromkeys([(0, NONE), (size - 1, NONE)], _USUAL_ORDER)
    else:
        first, second, last_but_one, last = ends
        priors = {(blank, silence): _ANYWHERE for blank in columns for silence in columns if blank != silence}
        priors |= dict.fromkeys([(second, first), (last, first), (last_but_one, last)], _OTHER_ENDS)
        priors |= dict.fromkeys([(first, second), (first, last), (last, last_but_one)], _USUAL_ORDER)
    priors[tokens.blank, NONE if tokens.silence is None else tokens.silence] = 0.0
    priors = dict(sorted(priors.items()))
    orders = np.zeros(len(priors), _ORDER)
    orders["blank"], orders["silence"] = np.transpose(list(priors))
    orders["prior"] = list(priors.values())
    orders["total"] = orders["prior"]
    silence = tokens.blank if tokens.silence is None else tokens.silence
    orders["last_token"] = silence
    sounds = np.array([token for token in range(size) if token not in (tokens.blank, tokens.silence)])
    sounds[np.isin(sounds, tokens.other_blanks)] = tokens.blank
    by_blank = np.zeros(size, _COLUMN)
    by_blank["first_order"] = np.searchsorted(orders["blank"], range(size))
    by_blank["order_end"] = np.searchsorted(orders["blank"], range(size), side="right")
    return OrderTables(orders, by_blank, sounds, pair_log_odds(model), tokens.blank, silence)


class OrderEvidence:
    """The running evidence for each order, for one utterance or one file."""

    def __init__(self, tables: OrderTables, favourite: Candidate | None = None) -> None:
        """A `favourite`, such as the order of the last utterance, starts well ahead."""
        self._tables = tables
        self._state = _EvidenceState(
            progress=np.zeros(1, _PROGRESS),
            orders=np.empty(len(tables.orders), _ORDER),
            columns=np.empty(len(tables.columns), _COLUMN),
            changes=np.empty(_MAX_STORED_CHANGES, np.int32),
        )
        self._progress = self._state.progress
        self._orders = self._state.orders
        if favourite is None:
            _begin(tables, self._state, NONE, NONE)
        else:
            _begin(tables, self._state, favourite.blank, favourite.silence)

    @property
    def is_clear(self) -> bool:
        return bool(self._progress[0]["is_clear"])

    @property
    def changes(self) -> int:
        """How often the likeliest column has changed."""
        return int(self._progress[0]["changes"])

    def see(self, frames: Frames, until_clear: bool) -> None:
        """Add frames. With `until_clear`, those after the one that makes the order clear count for nothing."""
        _add_evidence(frames, self._tables, self._state, until_clear)

    def leader(self) -> Candidate:
        """The best order so far."""
        totals = self._orders["total"][: self._progress[0]["orders"]]
        return _candidate(self._orders[totals.argmax()])

    def contenders(self, max_count: int) -> list[Candidate]:
        """The best orders, down to those that the leader is clearly ahead of."""
        orders = self._orders[: self._progress[0]["orders"]]
        best = orders[np.argsort(-orders["total"], kind="stable")[:max_count]]
        return [_candidate(order) for order in best if order["total"] > best[0]["total"] - CLEAR_LEAD]


def _candidate(order: _Order) -> Candidate:
    total, _, marked, unmarked, _, blank, silence, *_ = order.item()
    return Candidate(blank, silence, total, max(marked, unmarked))


@with_fixed_types
@compiled_brief
def _begin(tables: OrderTables, state: _EvidenceState, favourite_blank: int, favourite_silence: int) -> None:
    """Start with the orders whose blank is at an end. The others join if their blank turns out to be common."""
    state.progress[0].last_column = NONE
    size = len(tables.columns)
    for column in range(size):
        state.columns[column] = tables.columns[column]
        if not 1 < column < size - 2 or column == tables.blank or column == favourite_blank:
            _add_orders(column, tables, state)
    for order in state.orders[: state.progress[0].orders]:
        if order.blank == favourite_blank and order.silence == favourite_silence:
            order.total = CLEAR_LEAD
            order.prior = CLEAR_LEAD


@inlined
def _add_orders(blank: int, tables: OrderTables, state: _EvidenceState) -> None:
    progress = state.progress[0]
    column = state.columns[blank]
    column.is_tried = True
    for index in range(column.first_order, column.order_end):
        state.orders[progress.orders] = tables.orders[index]
        last_column = int64(NONE)
        for change in range(progress.changes):
            column_index = int64(state.changes[change])
            _add_change(state.orders[progress.orders], last_column, column_index, tables)
            last_column = column_index
        progress.orders += 1


@with_fixed_types
@compiled_brief
def _add_evidence(frames: Frames, tables: OrderTables, state: _EvidenceState, until_clear: bool) -> None:
    progress = state.progress[0]
    orders = state.orders
    for frame in frames:
        if until_clear and progress.is_clear:
            return
        column = argmax(frame)
        if column == progress.last_column or (column == 0 and frame.min() == frame[0]):  # the second is padding
            continue
        counted = state.columns[column]
        counted.changes += 1
        if progress.changes < _MAX_STORED_CHANGES:
            state.changes[progress.changes] = column
            if not counted.is_tried and counted.changes > 2 and 5 * counted.changes > progress.changes:
                _add_orders(column, tables, state)
        best = -math.inf
        for order in orders[: progress.orders]:
            _add_change(order, progress.last_column, column, tables)
            best = max(best, order.total)
        remaining = 0
        close = 0
        language = 0.0
        for index in range(progress.orders):
            order = orders[index]
            close += order.total > best - CLEAR_LEAD
            if order.total == best:
                language = max(order.marked, order.unmarked)
            if order.total > best - _HOPELESS:
                orders[remaining] = order
                remaining += 1
        progress.orders = remaining
        progress.is_clear = close == 1 and language >= _MIN_LANGUAGE
        progress.last_column = column
        progress.changes += 1


@inlined
def _add_change(order: _Order, last_column: int, column: int, tables: OrderTables) -> None:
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
def _token_of(column: int, order: _Order, tables: OrderTables) -> int:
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
    tokens = model.tokens
    size = len(model.tokens)
    marked = model.token_pairs
    boundary = tokens.blank if tokens.silence is None else tokens.silence
    # Where words run on, a word's last sound is followed by the next one's first.
    endings = model.word_endings
    beginnings = marked[boundary] / marked[boundary].sum()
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
