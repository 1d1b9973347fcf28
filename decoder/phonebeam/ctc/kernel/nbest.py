"""The best distinct sentences of a lattice.

Each lattice node gets a list of sentences with scores relative to its best path. A word node extends its
parent's list; a join unites two lists, adding up the entries of the same sentence and of no others.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import kth_largest, log_add_gain
from phonebeam.compiled.growing_arrays import with_room
from phonebeam.compiled.jit import NONE, Record, Records, helper, inlined, record_type
from phonebeam.ctc.kernel.lattice import Ints, shortfalls
from phonebeam.ctc.kernel.records import UNSETTLED

# Sentences are nodes of a prefix tree, so that equal ones have equal numbers.
_SENTENCE = record_type(
    prefix="u4",
    first_extension="u4",
    sibling="u4",
    word="i4",
    source="i4",  # the lattice node that gives the last word its times
    source_score="f4",
    place="u4",  # in the list being united
)
_ENTRY = record_type(sentence="u4", score="f8")
# A lattice node's list, as a stretch of one array of entries.
_LIST = record_type(first="u4", end="u4", last_use="u4")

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
def best_sentences(lattice: Records, settings: ListSettings) -> tuple[NDArray[np.float64], Ints]:
    """Scores relative to the best path, and a row of word nodes for each sentence, right-aligned on zeros.

    Every node must lead to the last one.
    """
    loss = shortfalls(lattice, np.full(1, len(lattice) - 1, np.int32))
    lists, deepest = np.zeros(len(lattice), _LIST), 0.0
    for index in range(1, len(lattice)):
        node = lattice[index]
        lists[node.parent].last_use = lists[max(node.rival, 0)].last_use = index
        if node.rival != NONE:
            deepest = max(deepest, loss[index] + node.gap)
    # Work grows steeply with the depth, so a few shallow tries cost less than one that is too deep.
    depth = _FIRST_DEPTH
    while True:
        floor = -depth - settings.margin if depth < 2 * deepest else _NO_FLOOR
        entries, tree = _sentences_above(max(floor, _NO_FLOOR), lattice, loss, lists, settings)
        within_depth = 0
        for entry in entries:
            within_depth += entry.score >= -depth
        if within_depth == settings.wanted or floor <= _NO_FLOOR:
            return _as_rows(entries, tree)
        depth *= _DEEPENING


@helper
def _sentences_above(
    floor: float, lattice: Records, loss: NDArray[np.float64], lists: Records, settings: ListSettings
) -> tuple[Records, Records]:
    """The last node's best entries, and the tree of their sentences."""
    tree, tree_size = np.empty(_FIRST_SIZE, _SENTENCE), 1
    store, scratch = np.empty(_FIRST_SIZE, _ENTRY), np.empty(2 * settings.capacity)
    tree[0].first_extension = tree[0].place = store[0].sentence = store[0].score = 0
    lists[0].first, lists[0].end = 0, 1
    done = 0
    while True:
        done, floor, tree_size = _fill_lists(
            done, floor, tree_size, lattice, loss, lists, store, tree, scratch, settings
        )
        if done == len(lattice) - 1:
            break
        tree = with_room(tree, tree_size, _most_entries(lattice[done + 1], lists))
        store = _without_spent_lists(store, lists, done, _most_entries(lattice[done + 1], lists))
    final = store[lists[done].first : lists[done].end]
    if len(final) > settings.wanted:
        final = final[: _keep_best(final, len(final), settings.wanted, scratch)]
    return final, tree


@inlined
def _fill_lists(
    done: int,
    floor: float,
    tree_size: int,
    lattice: Records,
    loss: NDArray[np.float64],
    lists: Records,
    store: Records,
    tree: Records,
    scratch: NDArray[np.float64],
    settings: ListSettings,
) -> tuple[int, float, int]:
    """Go on after node `done` until the end, or until room runs out. Returns the first three arguments' new values."""
    used = lists[done].end + 0
    for index in range(done + 1, len(lattice)):
        node, count = lattice[index], 0
        if -loss[index] >= floor:
            needed = _most_entries(node, lists)
            if used + needed > len(store) or tree_size + needed > len(tree):
                return index - 1, floor, tree_size
            entries, out = store[lists[node.parent].first : lists[node.parent].end], store[used:]
            own_floor = _lowered_for(entries, floor) if loss[index] == 0 else floor
            if node.word == UNSETTLED:
                count = _unite(entries, entries[:0], 0.0, 0.0, own_floor + loss[index], False, tree, out)
            elif node.rival == NONE:
                count, tree_size = _extend(entries, node.word, index, loss[index], own_floor, tree, tree_size, out)
            else:
                gap, gain = node.gap + 0.0, node.gain + 0.0
                rivals = store[lists[node.rival].first : lists[node.rival].end]
                count = _unite(entries, rivals, gap, gain, own_floor + loss[index], settings.log_add, tree, out)
                if count > settings.wanted:
                    floor = max(floor, _kth_score(out, count, settings.wanted, scratch) - loss[index] - settings.margin)
                if count > settings.capacity:
                    count = _keep_best(out, count, settings.capacity, scratch)
        lists[index].first, lists[index].end = used, used + count
        used += count
    return len(lattice) - 1, floor, tree_size


@inlined
def _lowered_for(entries: Records, floor: float) -> float:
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
def _most_entries(node: Record, lists: Records) -> int:
    own, rival = lists[node.parent], lists[max(node.rival, 0)]
    return np.int64(own.end + rival.end) - np.int64(own.first + rival.first)  # type: ignore[return-value]


@helper
def _without_spent_lists(store: Records, lists: Records, done: int, spare: int) -> Records:
    """A store with only the lists that nodes after `done` will read, and with room to spare."""
    needed = spare + len(lists)  # so that this is rare however many nodes there are
    for own in lists[: done + 1]:
        if own.last_use > done:
            needed += own.end + 0 - np.int64(own.first)
    smaller, used = np.empty(max(2 * needed, len(store)), _ENTRY), 0
    for own in lists[: done + 1]:
        first = used
        for place in range(own.first + 0, own.end + 0 if own.last_use > done else 0):
            smaller[used] = store[place]
            used += 1
        own.first, own.end = first, used
    return smaller


@inlined
def _extend(
    entries: Records,
    word: int,
    source: int,
    loss: float,
    floor: float,
    tree: Records,
    tree_size: int,
    out: Records,
) -> tuple[int, int]:
    count = 0
    for entry in entries:
        if entry.score - loss < floor:
            continue
        prefix = tree[entry.sentence]
        found = prefix.first_extension + 0
        while found and tree[found].word != word:
            found = tree[found].sibling + 0
        if not found:
            found = tree_size
            tree_size += 1
            made = tree[found]
            made.prefix, made.word, made.source_score = entry.sentence, word, -math.inf
            made.first_extension = made.place = 0
            made.sibling, prefix.first_extension = prefix.first_extension, found
        if entry.score - loss > tree[found].source_score:
            tree[found].source, tree[found].source_score = source, entry.score - loss
        out[count].sentence, out[count].score = found, entry.score
        count += 1
    return count, tree_size


@inlined
def _unite(
    entries: Records, rivals: Records, gap: float, gain: float, floor: float, log_add: bool, tree: Records, out: Records
) -> int:
    count = 0
    for entry in entries:
        tree[entry.sentence].place = count
        out[np.uint32(count)].sentence, out[np.uint32(count)].score = entry.sentence, entry.score - gain
        count += entry.score >= floor
    for entry in rivals:
        score = entry.score - gap - gain
        place = tree[entry.sentence].place
        if place < count and out[place].sentence == entry.sentence:
            added = log_add_gain(abs(out[place].score - score)) if log_add else 0.0
            out[place].score = max(out[place].score, score) + added
        elif score >= floor:
            out[count].sentence, out[count].score = entry.sentence, score
            count += 1
    return count


@inlined
def _kth_score(entries: Records, count: int, k: int, scratch: NDArray[np.float64]) -> float:
    for index in range(count):
        scratch[index] = entries[index].score
    return kth_largest(scratch, count, k)


@inlined
def _keep_best(entries: Records, count: int, limit: int, scratch: NDArray[np.float64]) -> int:
    least = _kth_score(entries, count, limit, scratch)
    room_for_ties = limit
    for index in range(count):
        room_for_ties -= entries[index].score > least
    kept = 0
    for index in range(count):
        score = entries[index].score
        if score > least or (score == least and room_for_ties > 0):
            room_for_ties -= score == least
            entries[kept] = entries[index]
            kept += 1
    return kept


@helper
def _as_rows(entries: Records, tree: Records) -> tuple[NDArray[np.float64], Ints]:
    longest = 0
    for entry in entries:
        length, sentence = 0, entry.sentence
        while sentence:
            length, sentence = length + 1, tree[sentence].prefix
        longest = max(longest, length)
    scores = np.empty(len(entries))
    rows = np.zeros((len(entries), longest), np.int32)
    for row in range(len(entries)):
        scores[row] = entries[row].score
        column, sentence = longest - 1, entries[row].sentence
        while sentence:
            rows[row, column] = tree[sentence].source
            column, sentence = column - 1, tree[sentence].prefix
    return scores, rows
