"""The CTC score of a given sentence, over all its pronunciations and alignments, as the search would have it.

A sentence is a graph of states. Each has a token, and two scores: of the paths that end in it, and of those that
have gone on to a blank.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import log_add_gain
from phonebeam.compiled.jit import NONE, Record, Records, compiled, helper, inlined, record_type
from phonebeam.ctc.inputs.emissions import Emissions

Ints = NDArray[np.int64]

TOKEN, SOURCE, TARGET = range(3)  # the columns of a word's arcs, which lead from node 0 to node NONE

_STATE = record_type(
    token="i8",
    first_source="i8",  # the stretch of `sources` that lists the states before it
    source_end="i8",
    furthest="i8",  # the last state that can follow this one or an earlier one
    opens_word="?",
    lacks_silence="?",
)
# A word's beginning on some path, with the end of the word before it.
_MARK = record_type(earlier="i8", start="i8", earlier_end="i8", score="f8")
_PATH = record_type(score="f8", mark="i8", end="i8")


class Sentences(NamedTuple):
    """Sentence n has the words `words[starts[n] : starts[n + 1]]`, and word m likewise the arcs from `first_arcs`."""

    arcs: Ints
    first_arcs: Ints
    words: Ints
    starts: Ints
    blank: int
    silence: int


class _Graph(NamedTuple):
    states: Records
    sources: Ints
    finals: Ints


@compiled
def sentence_scores(sentences: Sentences, frames: Emissions, log_add: bool, width: float) -> NDArray[np.float64]:
    """Paths more than `width` below a frame's best are dropped, unless no other reaches the end."""
    scores = np.empty(len(sentences.starts) - 1)
    for place in range(len(scores)):
        graph = _graph_of(sentences, place)
        scores[place] = _forward(graph, frames, sentences.blank, log_add, width)
        if scores[place] == -math.inf and width < math.inf:
            scores[place] = _forward(graph, frames, sentences.blank, log_add, math.inf)
    return scores


@compiled
def word_times(sentences: Sentences, place: int, frames: Emissions, width: float) -> NDArray[np.float64]:
    """A row of start, end and score for each word, on the best path. No rows if no path reaches the end."""
    graph, marks, count = _graph_of(sentences, place), np.zeros(1024, _MARK), 1
    paths = np.zeros((len(graph.states), 2), _PATH)
    for state in range(len(paths)):
        paths[state, 0].score = paths[state, 1].score = -math.inf
    paths[0, 1].score, low, high = 0.0, 0, 0
    for row in range(len(frames.times)):
        high, best = graph.states[high].furthest, -math.inf
        if count + high - low >= len(marks):
            marks = np.concatenate((marks, np.zeros(len(marks) + high - low, _MARK)))
        for state in range(high, low - 1, -1):
            count = _step_best(state, row, count, graph, paths, marks, frames, sentences)
            best = max(best, paths[state, 0].score, paths[state, 1].score)
        while low < high and max(paths[low, 0].score, paths[low, 1].score) < best - width:
            paths[low, 0].score = paths[low, 1].score = -math.inf
            low += 1
        while max(paths[high, 0].score, paths[high, 1].score) < best - width:
            paths[high, 0].score = paths[high, 1].score = -math.inf
            high -= 1
    last = paths[graph.finals[0], 0]
    for state in graph.finals:
        for side in range(2):
            if paths[state, side].score > last.score:
                last = paths[state, side]
    rows = np.empty((sentences.starts[place + 1] - sentences.starts[place] if last.score > -math.inf else 0, 3))
    mark, end, score = last.mark, last.end, last.score
    for word in range(len(rows) - 1, -1, -1):
        rows[word, 0], rows[word, 1], rows[word, 2] = marks[mark].start, end, score - marks[mark].score
        mark, end, score = marks[mark].earlier, marks[mark].earlier_end, marks[mark].score
    return rows


@inlined
def _step_best(
    place: int, row: int, count: int, graph: _Graph, paths: Records, marks: Records, frames: Emissions, given: Sentences
) -> int:
    state, in_token, in_blank = graph.states[place], paths[place, 0], paths[place, 1]
    staying = score = in_token.score
    mark, end, entry_score = in_token.mark, in_token.end, _toll(state, row, frames)
    for source in graph.sources[state.first_source : state.source_end]:
        for side in range(1 if graph.states[source].token == state.token else 0, 2):
            if paths[source, side].score + entry_score > score:
                score, mark, end = (
                    paths[source, side].score + entry_score,
                    paths[source, side].mark,
                    paths[source, side].end,
                )
    if state.opens_word and score > staying:
        made = marks[count]
        made.earlier, made.start, made.earlier_end, made.score = mark, frames.times[row], end, score - entry_score
        mark, count = count, count + 1
    if staying > in_blank.score:
        paths[place, 1] = in_token
    in_blank.score += frames.scores[row, given.blank]
    in_token.score, in_token.mark = score + frames.scores[row, state.token], mark
    in_token.end = end if state.token == given.silence else frames.times[row] + 1
    return count


@helper
def _forward(graph: _Graph, frames: Emissions, blank: int, log_add: bool, width: float) -> float:
    states = graph.states
    in_token, in_blank = np.full(len(states), -math.inf), np.full(len(states), -math.inf)
    either = in_blank.copy()
    in_blank[0] = either[0] = 0.0
    low = high = 0
    for row in range(len(frames.times)):
        high, best = states[high].furthest, -math.inf
        # From the last state to the first, so that each reads its sources' scores of the frame before.
        for place in range(high, low - 1, -1):
            state, arriving = states[place], -math.inf
            for index in range(state.first_source, state.source_end):
                source = graph.sources[index]
                before = in_blank[source] if states[source].token == state.token else either[source]
                arriving = _combined(arriving, before, log_add)
            arriving = _combined(in_token[place], arriving + _toll(state, row, frames), log_add)
            in_token[place] = arriving + frames.scores[row, state.token]
            in_blank[place] = either[place] + frames.scores[row, blank]
            either[place] = _combined(in_token[place], in_blank[place], log_add)
            best = max(best, either[place])
        while either[low] < best - width:
            in_token[low] = in_blank[low] = either[low] = -math.inf
            low += 1
        while either[high] < best - width:
            in_token[high] = in_blank[high] = either[high] = -math.inf
            high -= 1
    total = -math.inf
    for place in graph.finals:
        total = _combined(total, either[place], log_add)
    return total


@inlined
def _toll(state: Record, row: int, frames: Emissions) -> float:
    return frames.missing_silence[row] + 0.0 if state.lacks_silence else 0.0


@inlined
def _combined(first: float, second: float, log_add: bool) -> float:
    if log_add and min(first, second) > -math.inf:
        return max(first, second) + log_add_gain(abs(first - second))
    return max(first, second)


@helper
def _graph_of(sentences: Sentences, place: int) -> _Graph:
    """A word's last token has a second state, for going on without a silence. Every source precedes its state."""
    words, size = sentences.words[sentences.starts[place] : sentences.starts[place + 1]], 2
    for word in words:
        size += 2 * (sentences.first_arcs[word + 1] - sentences.first_arcs[word]) + 1
    states, sources, count = np.zeros(size, _STATE), [0][:0], 1
    states[0].token, finals, exits = sentences.blank, [0], [0]
    for index in range(-1, len(words)):
        if index >= 0:
            arcs = sentences.arcs[sentences.first_arcs[words[index]] : sentences.first_arcs[words[index] + 1]]
            first, finals = count, [0][:0]
            for arc in arcs:
                state = states[count]
                state.token, state.opens_word, state.first_source = arc[TOKEN], arc[SOURCE] == 0, len(sources)
                for source in exits if state.opens_word else exits[:0]:
                    sources.append(source)
                for earlier in range(count - first):
                    if arcs[earlier, TARGET] == arc[SOURCE]:
                        sources.append(first + earlier)
                state.source_end = len(sources)
                if arc[TARGET] == NONE:
                    finals.append(count)
                count += 1
            exits = finals.copy()
            for at in range(len(finals) if sentences.silence != NONE else 0):
                states[count] = states[finals[at]]
                states[count].lacks_silence, exits[at], count = True, count, count + 1
        if sentences.silence != NONE:
            finals.append(count)
            exits.append(count)
            states[count].token, states[count].first_source = sentences.silence, len(sources)
            sources.extend(finals)
            states[count].source_end, count = len(sources), count + 1
    for index in range(count):
        states[index].furthest = index
        for at in range(states[index].first_source, states[index].source_end):
            states[sources[at]].furthest = index
    for index in range(1, count):
        states[index].furthest = max(states[index].furthest, states[index - 1].furthest)
    return _Graph(states[:count], np.array(sources), np.array(finals))
