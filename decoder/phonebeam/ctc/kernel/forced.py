"""The CTC score of a given sentence, over all its pronunciations and alignments, as the search would have it.

A sentence is a graph of states. Each has a token, and two scores: of the paths that end in it, and of those that
have gone on to a blank.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import log_add_gain
from phonebeam.compiled.dtypes import Bool, Float64, Int64, Struct, dtype_of, float64
from phonebeam.compiled.jit import NONE, compiled, helper, inlined
from phonebeam.ctc.inputs.emissions import Emissions

Ints = NDArray[np.int64]

TOKEN, SOURCE, TARGET = range(3)  # the columns of a word's arcs, which lead from node 0 to node NONE
_IN_TOKEN, _IN_BLANK = range(2)  # the two paths of a state


class _State(Struct):
    token: Int64
    first_source: Int64  # the stretch of `sources` that lists the states before it
    source_end: Int64
    furthest: Int64  # the last state that can follow this one or an earlier one
    opens_word: Bool
    lacks_silence: Bool


class _WordStart(Struct):
    """A word's beginning on some path, with the end of the word before it."""

    earlier: Int64
    start: Int64
    earlier_end: Int64
    score: Float64


class _Path(Struct):
    score: Float64
    mark: Int64
    end: Int64


_STATE = dtype_of(_State)
_WORD_START = dtype_of(_WordStart)
_PATH = dtype_of(_Path)


class Sentences(NamedTuple):
    """Sentence n has the words `words[starts[n] : starts[n + 1]]`, and word m likewise the arcs from `first_arcs`."""

    arcs: Ints
    first_arcs: Ints
    words: Ints
    starts: Ints
    blank: int
    silence: int


class _Graph(NamedTuple):
    states: NDArray[_State]
    sources: Ints
    finals: Ints


@compiled
def sentence_scores(sentences: Sentences, frames: Emissions, log_add: bool, width: float) -> NDArray[np.float64]:
    """Each sentence's score. Paths over `width` below a frame's best are dropped, unless no other reaches the end."""
    scores = np.empty(len(sentences.starts) - 1)
    for sentence in range(len(scores)):
        graph = _graph_of(sentences, sentence)
        scores[sentence] = _forward(graph, frames, sentences.blank, log_add, width)
        if scores[sentence] == -math.inf and width < math.inf:
            scores[sentence] = _forward(graph, frames, sentences.blank, log_add, math.inf)
    return scores


@compiled
def word_times(sentences: Sentences, sentence: int, frames: Emissions, width: float) -> NDArray[np.float64]:
    """A row of start, end and score for each word, on the best path. No rows if no path reaches the end."""
    graph = _graph_of(sentences, sentence)
    marks = np.zeros(1024, _WORD_START)
    count = 1
    paths = np.zeros((len(graph.states), 2), _PATH)
    for state in range(len(paths)):
        _drop_paths(paths, state)
    paths[0, _IN_BLANK].score = 0.0
    low = 0
    high = 0
    for row in range(len(frames.times)):
        high = graph.states[high].furthest
        best = -math.inf
        if count + high - low >= len(marks):
            marks = np.concatenate((marks, np.zeros(len(marks) + high - low, _WORD_START)))
        for state in range(high, low - 1, -1):
            count = _step_best(state, row, count, graph, paths, marks, frames, sentences)
            best = max(best, _best_score(paths, state))
        while low < high and _best_score(paths, low) < best - width:
            _drop_paths(paths, low)
            low += 1
        while _best_score(paths, high) < best - width:
            _drop_paths(paths, high)
            high -= 1
    last = paths[graph.finals[0], _IN_TOKEN]
    for state in graph.finals:
        for side in range(2):
            if paths[state, side].score > last.score:
                last = paths[state, side]
    word_count = 0
    if last.score > -math.inf:
        word_count = sentences.starts[sentence + 1] - sentences.starts[sentence]
    rows = np.empty((word_count, 3))
    mark = last.mark
    end = last.end
    score = last.score
    for word in range(word_count - 1, -1, -1):
        beginning = marks[mark]
        rows[word, 0] = beginning.start
        rows[word, 1] = end
        rows[word, 2] = score - beginning.score
        mark = beginning.earlier
        end = beginning.earlier_end
        score = beginning.score
    return rows


@inlined
def _best_score(paths: NDArray[_Path], state: int) -> float:
    score: float = max(paths[state, _IN_TOKEN].score, paths[state, _IN_BLANK].score)
    return score


@inlined
def _drop_paths(paths: NDArray[_Path], state: int) -> None:
    paths[state, _IN_TOKEN].score = -math.inf
    paths[state, _IN_BLANK].score = -math.inf


@inlined
def _step_best(
    index: int,
    row: int,
    mark_count: int,
    graph: _Graph,
    paths: NDArray[_Path],
    marks: NDArray[_WordStart],
    frames: Emissions,
    sentences: Sentences,
) -> int:
    """Extend the best paths into a state by the frame in `row`. Returns the new count of marks."""
    state = graph.states[index]
    in_token = paths[index, _IN_TOKEN]
    in_blank = paths[index, _IN_BLANK]
    staying = in_token.score
    score = staying
    mark = in_token.mark
    end = in_token.end
    entry_score = _entry_score(state, row, frames)
    for source in graph.sources[state.first_source : state.source_end]:
        # The same token twice needs a blank between.
        first_side = _IN_BLANK if graph.states[source].token == state.token else _IN_TOKEN
        for side in range(first_side, 2):
            before = paths[source, side]
            if before.score + entry_score > score:
                score = before.score + entry_score
                mark = before.mark
                end = before.end
    if state.opens_word and score > staying:
        beginning = marks[mark_count]
        beginning.earlier = mark
        beginning.start = frames.times[row]
        beginning.earlier_end = end
        beginning.score = score - entry_score
        mark = mark_count
        mark_count += 1
    if staying > in_blank.score:
        paths[index, _IN_BLANK] = in_token
    in_blank.score += frames.scores[row, sentences.blank]
    in_token.score = score + frames.scores[row, state.token]
    in_token.mark = mark
    in_token.end = end if state.token == sentences.silence else frames.times[row] + 1
    return mark_count


@helper
def _forward(graph: _Graph, frames: Emissions, blank: int, log_add: bool, width: float) -> float:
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
def _graph_of(sentences: Sentences, sentence: int) -> _Graph:
    """A word's last token has a second state, for going on without a silence. Every source precedes its state."""
    words = sentences.words[sentences.starts[sentence] : sentences.starts[sentence + 1]]
    size = 2
    for word in words:
        size += 2 * (sentences.first_arcs[word + 1] - sentences.first_arcs[word]) + 1
    states = np.zeros(size, _STATE)
    sources = [0][:0]  # an empty list whose type Numba can tell
    count = 1
    states[0].token = sentences.blank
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
                state.opens_word = arc[SOURCE] == 0
                state.first_source = len(sources)
                if state.opens_word:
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
    return _Graph(states[:count], np.array(sources), np.array(finals))
