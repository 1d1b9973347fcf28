"""The guesser's n-gram run from sounds to letters."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import lower_bound
from phonebeam.compiled.dtypes import Float64, Int64, Struct, dtype_of, int64
from phonebeam.compiled.jit import NONE, compiled, inlined
from phonebeam.ngram.arcs import Arcs, follow

_BEAM_SIZE = 12
_BEAM_THRESHOLD = 3.0  # log10
_ROUNDS = 4  # for each sound: its own letter, and then the silent ones before it


class _Step(Struct):
    score: Float64
    state: Int64  # also the arc that led to it
    source: Int64  # the index of the step before


_STEP = dtype_of(_Step)


class GroupedArcs(NamedTuple):
    """Each state's arcs in another order: by their symbols' group, and then the best first."""

    arcs: NDArray[np.int32]
    groups: NDArray[np.int32]


class _Beams(NamedTuple):
    """A beam for each count of sounds and each round."""

    steps: NDArray[_Step]
    counts: NDArray[np.int64]  # of each beam's steps
    best: NDArray[np.float64]  # by the count of sounds
    last_visit: NDArray[np.int64]  # by symbol, so that only its longest n-gram counts


def group_arcs(arcs: Arcs, group_of_symbol: NDArray[np.int32]) -> GroupedArcs:
    states = np.searchsorted(arcs.first, np.arange(len(arcs.symbol)), side="right")
    groups = group_of_symbol[arcs.symbol]
    order = np.lexsort((-arcs.score, groups, states))
    return GroupedArcs(order.astype(np.int32), groups[order])


@compiled
def best_spellings(
    arcs: Arcs, grouped: GroupedArcs, said: NDArray[np.int64], start: int, end: int
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Scores, and rows of symbols from the word's first letter on, padded with 0.

    After n sounds, `said[n, k]` is the group of symbols that say the last k of them, or NONE.
    """
    steps = np.empty(len(said) * _ROUNDS * _BEAM_SIZE, _STEP)
    counts = np.zeros(len(said) * _ROUNDS, np.int64)
    best = np.full(len(said), -np.inf)
    beams = _Beams(steps, counts, best, np.full(arcs.first[1], NONE))
    steps[0].score = 0.0
    steps[0].state = follow(arcs, 0, start)[1]
    counts[0] = 1
    best[0] = 0.0
    for consumed in range(len(said)):
        target = consumed * _ROUNDS
        for size in range(1, min(consumed, 2) + 1):
            if said[consumed, size] == NONE:
                continue
            for source in range(target - size * _ROUNDS, target - (size - 1) * _ROUNDS):
                _extend(source, target, said[consumed, size], arcs, grouped, beams)
        for source in range(target, target + _ROUNDS - 1):
            _extend(source, source + 1, said[consumed, 0], arcs, grouped, beams)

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
                paths[row, column] = arcs.symbol[steps[index].state]
                index = steps[index].source
                column += 1
            row += 1
    return scores, paths


@inlined
def _extend(source: int, target: int, group: int, arcs: Arcs, grouped: GroupedArcs, beams: _Beams) -> None:
    """Add to beam `target` each step of beam `source` with each symbol of a group."""
    for parent in range(source * _BEAM_SIZE, source * _BEAM_SIZE + beams.counts[source]):
        score = beams.steps[parent].score
        if score < beams.best[source // _ROUNDS] - _BEAM_THRESHOLD:
            break
        state = beams.steps[parent].state
        visit = parent * len(beams.counts) + target
        while score > _cutoff(target, beams):
            end = int64(arcs.first[state + 1])
            for row in range(lower_bound(grouped.groups, int64(arcs.first[state]), end, group), end):
                arc = int64(grouped.arcs[row])
                if grouped.groups[row] != group or score + arcs.score[arc] <= _cutoff(target, beams):
                    break
                if beams.last_visit[arcs.symbol[arc]] != visit:
                    beams.last_visit[arcs.symbol[arc]] = visit
                    _insert(score + arcs.score[arc], arc, parent, target, beams)
            if state == 0:
                break
            score += arcs.backoff[state]
            state = int64(arcs.suffix[state])


@inlined
def _cutoff(target: int, beams: _Beams) -> float:
    cutoff: float = beams.best[target // _ROUNDS] - _BEAM_THRESHOLD
    if beams.counts[target] == _BEAM_SIZE:
        return max(cutoff, beams.steps[(target + 1) * _BEAM_SIZE - 1].score)
    return cutoff


@inlined
def _insert(score: float, state: int, parent: int, target: int, beams: _Beams) -> None:
    """Add a step to beam `target`, which is kept in order."""
    steps = beams.steps
    first = target * _BEAM_SIZE
    consumed = target // _ROUNDS
    beams.best[consumed] = max(beams.best[consumed], score)
    beams.counts[target] = min(beams.counts[target] + 1, _BEAM_SIZE)
    index = first + beams.counts[target] - 1
    while index > first and steps[index - 1].score < score:
        steps[index] = steps[index - 1]
        index -= 1
    steps[index].score = score
    steps[index].state = state
    steps[index].source = parent
