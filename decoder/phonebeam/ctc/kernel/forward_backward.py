"""Given sentences' CTC scores with their gradients, by the forward-backward algorithm on the graphs of `forced`.

It multiplies probabilities, and rescales them in each frame. Unlike a table of logarithms, that is smooth enough
for a numerical check of the gradient, and it is faster.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import compiled, helper
from phonebeam.ctc.kernel.forced import Ints, SentenceGraph, Sentences, graph_of

Floats = NDArray[np.float64]

_FLOOR = 1e-20  # paths this much less likely than a frame's best are dropped
_LOWEST_FLOOR = 1e-280  # or these, if no other reaches the end


class _Trellis(NamedTuple):
    """Forward probabilities. Row 0 is before the first frame, and a row has the states from its low to its high."""

    cells: Floats  # a state's paths that end in its token are at 2 * (offset + state), and then those in a blank
    offsets: Ints
    lows: Ints
    highs: Ints
    scales: Floats  # what each row was multiplied by
    total: float  # of the last row's final states


@compiled
def log_likelihoods(sentences: Sentences, frames: Floats, missing_silence: float) -> Floats:
    """Each sentence's log-probability. `frames` and `missing_silence` are probabilities."""
    scores = np.full(len(sentences.starts) - 1, -math.inf)
    for sentence in range(len(scores)):
        trellis = _trellis(graph_of(sentences, sentence), frames, sentences.blank, missing_silence)
        if trellis.total:
            scores[sentence] = math.log(trellis.total) - np.log(trellis.scales).sum()
    return scores


@compiled
def weighted_gradient(sentences: Sentences, frames: Floats, missing_silence: float, weights: Floats) -> Floats:
    """The gradient of the weighted sum of `log_likelihoods`, with respect to the frames' logarithms."""
    gradient = np.zeros_like(frames)
    for sentence in range(len(weights)):
        if weights[sentence]:
            graph = graph_of(sentences, sentence)
            trellis = _trellis(graph, frames, sentences.blank, missing_silence)
            if trellis.total:
                _backward(graph, frames, sentences.blank, missing_silence, trellis, weights[sentence], gradient)
    return gradient


@helper
def _trellis(graph: SentenceGraph, frames: Floats, blank: int, missing_silence: float) -> _Trellis:
    trellis = _forward(graph, frames, blank, missing_silence, _FLOOR)
    if trellis.total:
        return trellis
    return _forward(graph, frames, blank, missing_silence, _LOWEST_FLOOR)


@helper
def _forward(graph: SentenceGraph, frames: Floats, blank: int, missing_silence: float, floor: float) -> _Trellis:
    states = graph.states
    in_token = np.zeros(len(states))
    in_blank = np.zeros(len(states))
    in_blank[0] = 1.0
    cells = np.empty(32 * (len(frames) + 1))
    cells[0] = 0.0
    cells[1] = 1.0
    offsets = np.zeros(len(frames) + 1, np.int64)
    lows = np.zeros_like(offsets)
    highs = np.zeros_like(offsets)
    scales = np.ones(len(frames) + 1)
    count = 1
    low = 0
    high = 0
    for row in range(1, len(frames) + 1):
        high = states[high].furthest
        best = 0.0
        # From the last state to the first, so that each reads its sources' values of the frame before.
        for current in range(high, low - 1, -1):
            state = states[current]
            arriving = 0.0
            for index in range(state.first_source, state.source_end):
                source = graph.sources[index]
                arriving += in_blank[source] + in_token[source] * (states[source].token != state.token)
            if state.lacks_silence:
                arriving *= missing_silence
            in_blank[current] = (in_blank[current] + in_token[current]) * frames[row - 1, blank]
            in_token[current] = (in_token[current] + arriving) * frames[row - 1, state.token]
            best = max(best, in_token[current] + in_blank[current])
        if not best > _LOWEST_FLOOR:
            return _Trellis(cells, offsets, lows, highs, scales, 0.0)
        scales[row] = 1 / best
        for current in range(low, high + 1):
            in_token[current] *= scales[row] * (in_token[current] > floor * best)
            in_blank[current] *= scales[row] * (in_blank[current] > floor * best)
        while in_token[low] + in_blank[low] == 0:
            low += 1
        while in_token[high] + in_blank[high] == 0:
            high -= 1
        offsets[row] = count - low
        lows[row] = low
        highs[row] = high
        count += high + 1 - low
        if 2 * count > len(cells):
            cells = np.concatenate((cells, np.empty(2 * count)))
        for current in range(low, high + 1):
            cells[2 * (offsets[row] + current)] = in_token[current]
            cells[2 * (offsets[row] + current) + 1] = in_blank[current]
    total = 0.0
    for current in graph.finals:
        total += in_token[current] + in_blank[current]
    return _Trellis(cells, offsets, lows, highs, scales, total)


@helper
def _backward(
    graph: SentenceGraph,
    frames: Floats,
    blank: int,
    missing_silence: float,
    trellis: _Trellis,
    weight: float,
    gradient: Floats,
) -> None:
    """Add `weight` times each token's share of the paths in each frame to `gradient`."""
    states = graph.states
    after = np.zeros((len(states), 2))  # the probability of the rest, after a state's token and after its blank
    before = np.zeros((len(states), 2))
    for current in graph.finals:
        after[current] = 1 / trellis.total
    for row in range(len(frames), 0, -1):
        for current in range(trellis.lows[row - 1], trellis.highs[row - 1] + 1):
            before[current, 0] = 0.0
            before[current, 1] = 0.0
        blank_share = 0.0
        for current in range(trellis.lows[row], trellis.highs[row] + 1):
            state = states[current]
            in_token = trellis.cells[2 * (trellis.offsets[row] + current)]
            in_blank = trellis.cells[2 * (trellis.offsets[row] + current) + 1]
            if in_blank:
                blank_share += in_blank * after[current, 1]
                rest = frames[row - 1, blank] * trellis.scales[row] * after[current, 1]
                before[current, 0] += rest
                before[current, 1] += rest
            if in_token:
                gradient[row - 1, state.token] += in_token * after[current, 0] * weight
                rest = frames[row - 1, state.token] * trellis.scales[row] * after[current, 0]
                before[current, 0] += rest
                if state.lacks_silence:
                    rest *= missing_silence
                for index in range(state.first_source, state.source_end):
                    source = graph.sources[index]
                    before[source, 1] += rest
                    if states[source].token != state.token:
                        before[source, 0] += rest
        gradient[row - 1, blank] += blank_share * weight
        after, before = before, after
