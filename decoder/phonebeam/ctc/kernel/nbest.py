"""The best distinct sentences of a lattice.

Each lattice node gets a list of sentences with scores relative to its best path. A word node extends its
parent's list; a join unites two lists, adding up the entries of the same sentence and of no others.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import kth_largest, log_add_gain
from phonebeam.compiled.dtypes import Float32, Float64, Int32, Struct, UInt32, dtype_of, float64, int64
from phonebeam.compiled.growing_arrays import with_room
from phonebeam.compiled.jit import NONE, helper, inlined
from phonebeam.ctc.kernel.lattice import Ints, shortfalls
from phonebeam.ctc.kernel.records import UNSETTLED, LatticeNode


class _Sentence(Struct):
    """Sentences are nodes of a prefix tree, so that equal ones have equal numbers."""

    prefix: UInt32
    first_extension: UInt32
    sibling: UInt32
    word: Int32
    source: Int32  # the lattice node that gives the last word its times
    source_score: Float32
    row: UInt32  # in the list being united


class _Entry(Struct):
    sentence: UInt32
    score: Float64


class _Span(Struct):
    """A lattice node's list, as a stretch of one array of entries."""

    first: UInt32
    end: UInt32
    last_use: UInt32


_SENTENCE = dtype_of(_Sentence)
_ENTRY = dtype_of(_Entry)
_SPAN = dtype_of(_Span)


_FIRST_DEPTH = 11.0
_DEEPENING = 1.35
_NO_FLOOR = -1e300
_FIRST_SIZE = 1 << 13


class ListSettings(NamedTuple):
    """Entries are dropped once `wanted` sentences beat them by `margin`, or `capacity` beat them at all."""

    wanted: int
    capacity: int
    margin: float
    log_add: bool


@helper
def best_sentences(lattice: NDArray[LatticeNode], settings: ListSettings) -> tuple[NDArray[np.float64], Ints]:
    """Scores relative to the best path, and a row of word nodes for each sentence, right-aligned on zeros.

    Every node must lead to the last one.
    """
    loss = shortfalls(lattice, np.full(1, len(lattice) - 1, np.int32))
    lists = np.zeros(len(lattice), _SPAN)
    deepest = 0.0
    for index in range(1, len(lattice)):
        node = lattice[index]
        lists[node.parent].last_use = index
        lists[max(node.rival, 0)].last_use = index
        if node.rival != NONE:
            deepest = max(deepest, loss[index] + node.gap)
    # Work grows steeply with the depth, so a few shallow tries cost less than one that is too deep.
    depth = _FIRST_DEPTH
    while True:
        floor = _NO_FLOOR
        if depth < 2 * deepest:
            floor = max(-depth - settings.margin, _NO_FLOOR)
        entries, tree = _sentences_above(floor, lattice, loss, lists, settings)
        within_depth = 0
        for entry in entries:
            within_depth += entry.score >= -depth
        if within_depth == settings.wanted or floor <= _NO_FLOOR:
            return _as_rows(entries, tree)
        depth *= _DEEPENING


@helper
def _sentences_above(
    floor: float,
    lattice: NDArray[LatticeNode],
    loss: NDArray[np.float64],
    lists: NDArray[_Span],
    settings: ListSettings,
) -> tuple[NDArray[_Entry], NDArray[_Sentence]]:
    """The last node's best entries, and the tree of their sentences."""
    tree = np.empty(_FIRST_SIZE, _SENTENCE)
    tree_size = 1
    store = np.empty(_FIRST_SIZE, _ENTRY)
    scratch = np.empty(2 * settings.capacity)
    tree[0].first_extension = 0
    tree[0].row = 0
    store[0].sentence = 0
    store[0].score = 0
    lists[0].first = 0
    lists[0].end = 1
    done = 0
    while True:
        done, floor, tree_size = _fill_lists(
            done, floor, tree_size, lattice, loss, lists, store, tree, scratch, settings
        )
        if done == len(lattice) - 1:
            break
        tree = with_room(tree, tree_size, _max_entries(lattice[done + 1], lists))
        store = _without_spent_lists(store, lists, done, _max_entries(lattice[done + 1], lists))
    final = store[lists[done].first : lists[done].end]
    if len(final) > settings.wanted:
        final = final[: _keep_best(final, len(final), settings.wanted, scratch)]
    return final, tree


@inlined
def _fill_lists(
    done: int,
    floor: float,
    tree_size: int,
    lattice: NDArray[LatticeNode],
    loss: NDArray[np.float64],
    lists: NDArray[_Span],
    store: NDArray[_Entry],
    tree: NDArray[_Sentence],
    scratch: NDArray[np.float64],
    settings: ListSettings,
) -> tuple[int, float, int]:
    """Go on after node `done` until the end, or until room runs out. Returns the first three arguments' new values."""
    used = int64(lists[done].end)
    for index in range(done + 1, len(lattice)):
        node = lattice[index]
        count = 0
        if -loss[index] >= floor:
            needed = _max_entries(node, lists)
            if used + needed > len(store) or tree_size + needed > len(tree):
                return index - 1, floor, tree_size
            entries = store[lists[node.parent].first : lists[node.parent].end]
            out = store[used:]
            node_floor = floor
            if loss[index] == 0:
                node_floor = _lowered_for(entries, floor)
            if node.word == UNSETTLED:
                count = _unite(entries, entries[:0], 0.0, 0.0, node_floor + loss[index], False, tree, out)
            elif node.rival == NONE:
                count, tree_size = _extend(entries, node.word, index, loss[index], node_floor, tree, tree_size, out)
            else:
                gap = float64(node.gap)
                gain = float64(node.gain)
                rivals = store[lists[node.rival].first : lists[node.rival].end]
                count = _unite(entries, rivals, gap, gain, node_floor + loss[index], settings.log_add, tree, out)
                if count > settings.wanted:
                    floor = max(floor, _kth_score(out, count, settings.wanted, scratch) - loss[index] - settings.margin)
                if count > settings.capacity:
                    count = _keep_best(out, count, settings.capacity, scratch)
        lists[index].first = used
        lists[index].end = used + count
        used += count
    return len(lattice) - 1, floor, tree_size


@inlined
def _lowered_for(entries: NDArray[_Entry], floor: float) -> float:
    """A floor that one of the entries reaches.

    When thousands of sentences tie, the lists that meet at a join hold different ones, and so all their scores sink.
    """
    best = -math.inf
    for entry in entries:
        best = max(best, entry.score)
        if best >= floor:
            break
    return min(floor, best)


@inlined
def _max_entries(node: LatticeNode, lists: NDArray[_Span]) -> int:
    parent = lists[node.parent]
    rival = lists[max(node.rival, 0)]
    return int64(parent.end + rival.end) - int64(parent.first + rival.first)


@helper
def _without_spent_lists(store: NDArray[_Entry], lists: NDArray[_Span], done: int, spare: int) -> NDArray[_Entry]:
    """A store with only the lists that nodes after `done` will read, and with room to spare."""
    needed = spare + len(lists)  # so that this is rare however many nodes there are
    for span in lists[: done + 1]:
        if span.last_use > done:
            needed += int64(span.end) - int64(span.first)
    smaller = np.empty(max(2 * needed, len(store)), _ENTRY)
    used = 0
    for span in lists[: done + 1]:
        first = used
        if span.last_use > done:
            for index in range(int64(span.first), int64(span.end)):
                smaller[used] = store[index]
                used += 1
        span.first = first
        span.end = used
    return smaller


@inlined
def _extend(
    entries: NDArray[_Entry],
    word: int,
    source: int,
    loss: float,
    floor: float,
    tree: NDArray[_Sentence],
    tree_size: int,
    out: NDArray[_Entry],
) -> tuple[int, int]:
    count = 0
    for entry in entries:
        if entry.score - loss < floor:
            continue
        prefix = tree[entry.sentence]
        extension = int64(prefix.first_extension)
        while extension and tree[extension].word != word:
            extension = int64(tree[extension].sibling)
        if not extension:
            extension = tree_size
            tree_size += 1
            added = tree[extension]
            added.prefix = entry.sentence
            added.word = word
            added.source_score = -math.inf
            added.first_extension = 0
            added.row = 0
            added.sibling = prefix.first_extension
            prefix.first_extension = extension
        if entry.score - loss > tree[extension].source_score:
            tree[extension].source = source
            tree[extension].source_score = entry.score - loss
        out[count].sentence = extension
        out[count].score = entry.score
        count += 1
    return count, tree_size


@inlined
def _unite(
    entries: NDArray[_Entry],
    rivals: NDArray[_Entry],
    gap: float,
    gain: float,
    floor: float,
    log_add: bool,
    tree: NDArray[_Sentence],
    out: NDArray[_Entry],
) -> int:
    count = 0
    for entry in entries:
        tree[entry.sentence].row = count
        out[np.uint32(count)].sentence = entry.sentence
        out[np.uint32(count)].score = entry.score - gain
        count += entry.score >= floor
    for entry in rivals:
        score = entry.score - gap - gain
        row = tree[entry.sentence].row
        if row < count and out[row].sentence == entry.sentence:
            total = max(out[row].score, score)
            if log_add:
                total += log_add_gain(abs(out[row].score - score))
            out[row].score = total
        elif score >= floor:
            out[count].sentence = entry.sentence
            out[count].score = score
            count += 1
    return count


@inlined
def _kth_score(entries: NDArray[_Entry], count: int, k: int, scratch: NDArray[np.float64]) -> float:
    for index in range(count):
        scratch[index] = entries[index].score
    return kth_largest(scratch, count, k)


@inlined
def _keep_best(entries: NDArray[_Entry], count: int, limit: int, scratch: NDArray[np.float64]) -> int:
    threshold = _kth_score(entries, count, limit, scratch)
    room_for_ties = limit
    for index in range(count):
        room_for_ties -= entries[index].score > threshold
    size = 0
    for index in range(count):
        score = entries[index].score
        if score > threshold or (score == threshold and room_for_ties > 0):
            room_for_ties -= score == threshold
            entries[size] = entries[index]
            size += 1
    return size


@helper
def _as_rows(entries: NDArray[_Entry], tree: NDArray[_Sentence]) -> tuple[NDArray[np.float64], Ints]:
    longest = 0
    for entry in entries:
        length = 0
        sentence = entry.sentence
        while sentence:
            length += 1
            sentence = tree[sentence].prefix
        longest = max(longest, length)
    scores = np.empty(len(entries))
    rows = np.zeros((len(entries), longest), np.int32)
    for row in range(len(entries)):
        scores[row] = entries[row].score
        column = longest - 1
        sentence = entries[row].sentence
        while sentence:
            rows[row, column] = tree[sentence].source
            column -= 1
            sentence = tree[sentence].prefix
    return scores, rows
