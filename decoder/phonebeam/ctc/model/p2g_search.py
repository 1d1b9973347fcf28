"""The guesser's n-gram run from sounds to letters."""

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.dtypes import Float64, Int64, Struct, dtype_of
from phonebeam.compiled.jit import compiled, inlined
from phonebeam.ngram.arcs import Arcs, follow

_BEAM_SIZE = 12
_BEAM_THRESHOLD = 3.0  # log10
_ROUNDS = 4  # for each sound: its own letter, and then the silent ones before it


class _Step(Struct):
    score: Float64
    state: Int64
    symbol: Int64
    source: Int64  # the index of the step before


_STEP = dtype_of(_Step)


@compiled
def best_spellings(
    arcs: Arcs, symbols: NDArray[np.int64], spans: NDArray[np.int64], start: int, end: int
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Scores, and rows of symbols from the word's first letter on, padded with 0.

    After n sounds, `spans[n, k]` is the range of `symbols` that say the last k of them.
    """
    steps = np.empty(len(spans) * _ROUNDS * _BEAM_SIZE, _STEP)
    counts = np.zeros(len(spans) * _ROUNDS, np.int64)
    best = np.full(len(spans), -np.inf)
    steps[0].score = 0.0
    steps[0].state = follow(arcs, 0, start)[1]
    counts[0] = 1
    best[0] = 0.0
    for consumed in range(len(spans)):
        target = consumed * _ROUNDS
        for size in range(1, min(consumed, 2) + 1):
            spelling = symbols[spans[consumed, size, 0] : spans[consumed, size, 1]]
            for source in range(target - size * _ROUNDS, target - (size - 1) * _ROUNDS):
                _extend(source, target, spelling, arcs, steps, counts, best)
        silent = symbols[spans[consumed, 0, 0] : spans[consumed, 0, 1]]
        for source in range(target, target + _ROUNDS - 1):
            _extend(source, source + 1, silent, arcs, steps, counts, best)

    total = counts[len(counts) - _ROUNDS :].sum()
    scores = np.empty(total)
    paths = np.zeros((total, len(counts)), np.int64)
    row = 0
    for beam in range(len(counts) - _ROUNDS, len(counts)):
        for last in range(beam * _BEAM_SIZE, beam * _BEAM_SIZE + counts[beam]):
            scores[row] = steps[last].score + follow(arcs, steps[last].state, end)[0]
            index = last
            column = 0
            while index:
                paths[row, column] = steps[index].symbol
                index = steps[index].source
                column += 1
            row += 1
    return scores, paths


@inlined
def _extend(
    source: int,
    target: int,
    symbols: NDArray[np.int64],
    arcs: Arcs,
    steps: NDArray[_Step],
    counts: NDArray[np.int64],
    best: NDArray[np.float64],
) -> None:
    """Add to beam `target`, which is kept in order, each step of beam `source` with each symbol."""
    first = target * _BEAM_SIZE
    consumed = target // _ROUNDS
    for parent in range(source * _BEAM_SIZE, source * _BEAM_SIZE + counts[source]):
        if steps[parent].score < best[source // _ROUNDS] - _BEAM_THRESHOLD:
            break
        for symbol in symbols:
            gain, state = follow(arcs, steps[parent].state, symbol)
            score = steps[parent].score + gain
            if score < best[consumed] - _BEAM_THRESHOLD:
                continue
            if counts[target] == _BEAM_SIZE and score <= steps[first + _BEAM_SIZE - 1].score:
                continue
            best[consumed] = max(best[consumed], score)
            counts[target] = min(counts[target] + 1, _BEAM_SIZE)
            index = first + counts[target] - 1
            while index > first and steps[index - 1].score < score:
                steps[index] = steps[index - 1]
                index -= 1
            step = steps[index]
            step.score = score
            step.state = state
            step.symbol = symbol
            step.source = parent
