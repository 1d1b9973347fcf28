"""The guesser's n-gram run from sounds to letters."""

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import Records, compiled, inlined, record_type
from phonebeam.ngram.arcs import Arcs, follow

_BEAM = 12
_WIDTH = 3.0  # log10
_ROUNDS = 4  # for each sound: its own letter, and then the silent ones before it

_STEP = record_type(score="f8", state="i8", symbol="i8", source="i8")


@compiled
def best_spellings(
    arcs: Arcs, symbols: NDArray[np.int64], spans: NDArray[np.int64], start: int, end: int
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Scores, and rows of symbols from the word's first letter on, padded with 0.

    After n sounds, `spans[n, k]` is the stretch of `symbols` that say the last k of them.
    """
    steps = np.empty(len(spans) * _ROUNDS * _BEAM, _STEP)
    counts, best = np.zeros(len(spans) * _ROUNDS, np.int64), np.full(len(spans), -np.inf)
    steps[0].score, steps[0].state, counts[0], best[0] = 0.0, follow(arcs, 0, start)[1], 1, 0.0
    for said in range(len(spans)):
        target = said * _ROUNDS
        for size in range(1, min(said, 2) + 1):
            for source in range(target - size * _ROUNDS, target - (size - 1) * _ROUNDS):
                _extend(source, target, symbols[spans[said, size, 0] : spans[said, size, 1]], arcs, steps, counts, best)
        for source in range(target, target + _ROUNDS - 1):
            _extend(source, source + 1, symbols[spans[said, 0, 0] : spans[said, 0, 1]], arcs, steps, counts, best)

    total = counts[len(counts) - _ROUNDS :].sum()
    scores, paths, row = np.empty(total), np.zeros((total, len(counts)), np.int64), 0
    for beam in range(len(counts) - _ROUNDS, len(counts)):
        for last in range(beam * _BEAM, beam * _BEAM + counts[beam]):
            scores[row], place, column = steps[last].score + follow(arcs, steps[last].state, end)[0], last, 0
            while place:
                paths[row, column], place, column = steps[place].symbol, steps[place].source, column + 1
            row += 1
    return scores, paths


@inlined
def _extend(
    source: int,
    target: int,
    symbols: NDArray[np.int64],
    arcs: Arcs,
    steps: Records,
    counts: NDArray[np.int64],
    best: NDArray[np.float64],
) -> None:
    """Add to beam `target`, which is kept in order, each step of beam `source` with each symbol."""
    first, said = target * _BEAM, target // _ROUNDS
    for before in range(source * _BEAM, source * _BEAM + counts[source]):
        if steps[before].score < best[source // _ROUNDS] - _WIDTH:
            break
        for symbol in symbols:
            gain, state = follow(arcs, steps[before].state, symbol)
            score = steps[before].score + gain
            if score < best[said] - _WIDTH or (counts[target] == _BEAM and score <= steps[first + _BEAM - 1].score):
                continue
            best[said], counts[target] = max(best[said], score), min(counts[target] + 1, _BEAM)
            place = first + counts[target] - 1
            while place > first and steps[place - 1].score < score:
                steps[place] = steps[place - 1]
                place -= 1
            made = steps[place]
            made.score, made.state, made.symbol, made.source = score, state, symbol, before
