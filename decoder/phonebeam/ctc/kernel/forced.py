"""The CTC score of a given sentence, over all its pronunciations and alignments, as the search would have it.

A sentence is a graph of states. Each has a token, and two scores: of the paths that end in it, and of those that
have gone on to a blank.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import log_add_gain
from phonebeam.compiled.dtypes import Bool, Int64, Struct, dtype_of, float64, int64
from phonebeam.compiled.jit import NONE, compiled, helper, inlined
from phonebeam.ctc.inputs.emissions import Emissions

Ints = NDArray[np.int64]

TOKEN, SOURCE, TARGET = range(3)  # the columns of a word's arcs, which lead from node 0 to node NONE
MAX_CELLS = 250_000_000  # of frames and states, that the best path is traced back through
_IN_TOKEN, _IN_BLANK = range(2)  # the two paths of a state


class _State(Struct):
    token: Int64
    first_source: Int64  # the stretch of `sources` that lists the states before it
    source_end: Int64
    furthest: Int64  # the last state that can follow this one or an earlier one
    word: Int64  # its index in the sentence, or NONE for a silence between words
    lacks_silence: Bool


_STATE = dtype_of(_State)


class Sentences(NamedTuple):
    """Sentence n has the words `words[starts[n] : starts[n + 1]]`, and word m likewise the arcs from `first_arcs`."""

    arcs: Ints
    first_arcs: Ints
    words: Ints
    starts: Ints
    blank: int
    silence: int


class SentenceGraph(NamedTuple):
    states: NDArray[_State]
    sources: Ints
    finals: Ints


class Path(NamedTuple):
    """An alignment. For each row of the frames it has a token, the index of its word or NONE, and a score."""

    tokens: Ints
    words: Ints
    scores: NDArray[np.float64]
    exists: bool


@compiled
def sentence_scores(sentences: Sentences, frames: Emissions, log_add: bool, width: float) -> NDArray[np.float64]:
    """Each sentence's score. Paths over `width` below a frame's best are dropped, unless no other reaches the end."""
    scores = np.empty(len(sentences.starts) - 1)
    for sentence in range(len(scores)):
        graph = graph_of(sentences, sentence)
        scores[sentence] = _forward(graph, frames, sentences.blank, log_add, width)
        if scores[sentence] == -math.inf and width < math.inf:
            scores[sentence] = _forward(graph, frames, sentences.blank, log_add, math.inf)
    return scores


@compiled
def viterbi(sentences: Sentences, sentence: int, frames: Emissions, width: float, odd_silence: float) -> Path:
    """The best path that stays within `width` of each frame's best. Raises MemoryError beyond `MAX_CELLS`.

    It gets `odd_silence` for a silence before the first word, for a second one in a row, and for none at the end.
    """
    graph = graph_of(sentences, sentence)
    scores = np.full((len(graph.states), 2), -math.inf)
    scores[0, _IN_BLANK] = 0.0
    steps = np.empty(16 * len(frames.times), np.int32)
    offsets = np.empty(len(frames.times), np.int64)  # a state's step in a row is `steps[offsets[row] + state]`
    count = 0
    low = 0
    high = 0
    for row in range(len(frames.times)):
        high = graph.states[high].furthest
        offsets[row] = count - low
        count += high + 1 - low
        if count > MAX_CELLS:
            raise MemoryError
        if count > len(steps):
            steps = np.concatenate((steps, np.empty(count, np.int32)))
        best = -math.inf
        for state in range(high, low - 1, -1):
            steps[offsets[row] + state] = _step_best(state, row, graph, scores, frames, sentences.blank, odd_silence)
            best = max(best, _best_score(scores, state))
        while _best_score(scores, low) < best - width:
            _drop_paths(scores, low)
            low += 1
        while _best_score(scores, high) < best - width:
            _drop_paths(scores, high)
            high -= 1
    last = NONE
    best = -math.inf
    for state in graph.finals:
        lacks_silence = sentences.silence != NONE and graph.states[state].word != NONE
        for side in range(2):
            if scores[state, side] + odd_silence * lacks_silence > best:
                best = scores[state, side] + odd_silence * lacks_silence
                last = 2 * state + side
    return _traced_back(last, graph, steps, offsets, frames, sentences.blank)


@helper
def _traced_back(
    last: int, graph: SentenceGraph, steps: NDArray[np.int32], offsets: Ints, frames: Emissions, blank: int
) -> Path:
    """`last` is twice the last state plus its side, or NONE."""
    rows = 0 if last == NONE else len(offsets)
    path = Path(np.full(rows, blank), np.full(rows, NONE), np.zeros(rows), last != NONE)
    current = last
    for row in range(rows - 1, -1, -1):
        index, side = divmod(current, 2)
        token_source, blank_side = divmod(int64(steps[offsets[row] + index]), 2)
        if side == _IN_BLANK:
            current = 2 * index + blank_side
        else:
            path.tokens[row] = graph.states[index].token
            path.words[row] = graph.states[index].word
            if token_source != current:
                path.scores[row] = _entry_score(graph.states[index], row, frames)
            current = token_source
        path.scores[row] += frames.scores[row, path.tokens[row]]
    return path


@inlined
def _best_score(scores: NDArray[np.float64], state: int) -> float:
    score: float = max(scores[state, _IN_TOKEN], scores[state, _IN_BLANK])
    return score


@inlined
def _drop_paths(scores: NDArray[np.float64], state: int) -> None:
    scores[state, _IN_TOKEN] = -math.inf
    scores[state, _IN_BLANK] = -math.inf


@inlined
def _step_best(
    index: int,
    row: int,
    graph: SentenceGraph,
    scores: NDArray[np.float64],
    frames: Emissions,
    blank: int,
    odd_silence: float,
) -> int:
    """Extend the best paths into a state by the frame in `row`, and return where they came from.

    The last bit has the side that the blank came from. The rest is twice the token's source plus its side.
    """
    state = graph.states[index]
    score = scores[index, _IN_TOKEN]
    token_source = 2 * index + _IN_TOKEN
    for position in range(state.first_source, state.source_end):
        source = graph.sources[position]
        entry_score = _entry_score(state, row, frames)
        if state.word == NONE and graph.states[source].word == NONE:
            entry_score = odd_silence
        # The same token twice needs a blank between.
        first_side = _IN_BLANK if graph.states[source].token == state.token else _IN_TOKEN
        for side in range(first_side, 2):
            if scores[source, side] + entry_score > score:
                score = scores[source, side] + entry_score
                token_source = 2 * source + side
    blank_side = _IN_TOKEN if scores[index, _IN_TOKEN] > scores[index, _IN_BLANK] else _IN_BLANK
    scores[index, _IN_BLANK] = scores[index, blank_side] + frames.scores[row, blank]
    scores[index, _IN_TOKEN] = score + frames.scores[row, state.token]
    return 2 * token_source + blank_side


@helper
def _forward(graph: SentenceGraph, frames: Emissions, blank: int, log_add: bool, width: float) -> float:
    states = graph.states
    in_token = np.full(len(states), -math.inf)
    in_blank = np.full(len(states), -math.inf)
    joined = in_blank.copy()
    in_blank[0] = 0.0
    joined[0] = 0.0
    low = 0
    high = 0
    for row in range(len(frames.times)):
        high = states[high].furthest
        best = -math.inf
        # From the last state to the first, so that each reads its sources' scores of the frame before.
        for current in range(high, low - 1, -1):
            state = states[current]
            arriving = -math.inf
            for index in range(state.first_source, state.source_end):
                source = graph.sources[index]
                before = in_blank[source] if states[source].token == state.token else joined[source]
                arriving = _combined(arriving, before, log_add)
            arriving = _combined(in_token[current], arriving + _entry_score(state, row, frames), log_add)
            in_token[current] = arriving + frames.scores[row, state.token]
            in_blank[current] = joined[current] + frames.scores[row, blank]
            joined[current] = _combined(in_token[current], in_blank[current], log_add)
            best = max(best, joined[current])
        while joined[low] < best - width:
            in_token[low] = -math.inf
            in_blank[low] = -math.inf
            joined[low] = -math.inf
            low += 1
        while joined[high] < best - width:
            in_token[high] = -math.inf
            in_blank[high] = -math.inf
            joined[high] = -math.inf
            high -= 1
    total = -math.inf
    for current in graph.finals:
        total = _combined(total, joined[current], log_add)
    return total


@inlined
def _entry_score(state: _State, row: int, frames: Emissions) -> float:
    if state.lacks_silence:
        return float64(frames.missing_silence[row])
    return 0.0


@inlined
def _combined(first: float, second: float, log_add: bool) -> float:
    if log_add and min(first, second) > -math.inf:
        return max(first, second) + log_add_gain(abs(first - second))
    return max(first, second)


@helper
def graph_of(sentences: Sentences, sentence: int) -> SentenceGraph:
    """A word's last token has a second state, for going on without a silence. Every source precedes its state."""
    words = sentences.words[sentences.starts[sentence] : sentences.starts[sentence + 1]]
    size = 2
    for word in words:
        size += 2 * (sentences.first_arcs[word + 1] - sentences.first_arcs[word]) + 1
    states = np.zeros(size, _STATE)
    sources = [0][:0]  # an empty list whose type Numba can tell
    count = 1
    states[0].token = sentences.blank
    states[0].word = NONE
    finals = [0]
    exits = [0]
    for index in range(-1, len(words)):  # the first round adds only the silence before the first word
        if index >= 0:
            arcs = sentences.arcs[sentences.first_arcs[words[index]] : sentences.first_arcs[words[index] + 1]]
            first = count
            finals = [0][:0]
            for arc in arcs:
                state = states[count]
                state.token = arc[TOKEN]
                state.word = index
                state.first_source = len(sources)
                if arc[SOURCE] == 0:
                    for source in exits:
                        sources.append(source)
                for earlier in range(count - first):
                    if arcs[earlier, TARGET] == arc[SOURCE]:
                        sources.append(first + earlier)
                state.source_end = len(sources)
                if arc[TARGET] == NONE:
                    finals.append(count)
                count += 1
            exits = finals.copy()
            if sentences.silence != NONE:
                for position in range(len(finals)):
                    states[count] = states[finals[position]]
                    states[count].lacks_silence = True
                    exits[position] = count
                    count += 1
        if sentences.silence != NONE:
            finals.append(count)
            exits.append(count)
            states[count].token = sentences.silence
            states[count].word = NONE
            states[count].first_source = len(sources)
            sources.extend(finals)
            states[count].source_end = len(sources)
            count += 1
    for index in range(count):
        states[index].furthest = index
        for position in range(states[index].first_source, states[index].source_end):
            states[sources[position]].furthest = index
    for index in range(1, count):
        states[index].furthest = max(states[index].furthest, states[index - 1].furthest)
    return SentenceGraph(states[:count], np.array(sources), np.array(finals))
