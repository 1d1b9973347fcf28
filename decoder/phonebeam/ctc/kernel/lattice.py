"""Reading and trimming the lattice. Nodes come after their parents and rivals; node 0 is the start."""

import math

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import NONE, Records, compiled, compiled_brief, helper, inlined
from phonebeam.ctc.kernel.records import LATTICE_NODE

Ints = NDArray[np.int32]
Floats = NDArray[np.float64]


@inlined
def _last_word(lattice: Records, node: int) -> int:
    while node > 0 and lattice[node].rival != NONE:
        node = lattice[node].parent
    return node


@compiled
def live_histories(hypotheses: Records) -> Ints:
    histories, count = np.empty(2 * len(hypotheses), np.int32), 0
    for hypothesis in hypotheses:
        for path in (hypothesis.in_blank, hypothesis.in_token):
            if path.score > -math.inf:
                histories[count] = path.history
                count += 1
    return histories[:count]


@compiled_brief
def best_words(lattice: Records, hypotheses: Records, leading: int) -> tuple[Ints, int]:
    """The word nodes of one hypothesis's best sentence, and how many of them every live history begins with."""
    in_blank, in_token = hypotheses[leading].in_blank, hypotheses[leading].in_token
    leader = in_token.history + 0 if in_token.score > in_blank.score else in_blank.history + 0
    base = lattice[0].length
    words = np.empty(lattice[leader].length - base, np.int32)
    node = _last_word(lattice, leader)
    while node > 0:
        words[lattice[node].length - base - 1] = node
        node = _last_word(lattice, lattice[node].parent + 0)

    settled = len(words)
    for history in live_histories(hypotheses):
        node = history + 0
        while node > 0:
            length = lattice[node].length - base
            if length == 0 or (length <= settled and lattice[node].sentence == lattice[words[length - 1]].sentence):
                break
            node = lattice[node].parent + 0
        settled = min(settled, lattice[node].length - base)
    return words, settled


@helper
def shortfalls(lattice: Records, ends: Ints) -> Floats:
    """For each node, the least that a path through it loses on its way to one of `ends`."""
    loss = np.full(len(lattice), math.inf)
    for end in ends:
        loss[end] = 0.0
    for index in range(len(lattice) - 1, 0, -1):
        if loss[index] < math.inf:
            node = lattice[index]
            loss[node.parent] = min(loss[node.parent], loss[index])
            if node.rival != NONE:
                loss[node.rival] = min(loss[node.rival], loss[index] + node.gap)
    return loss


@compiled
def compact(lattice: Records, live: Ints, width: float, start: int) -> tuple[Ints, int]:
    """Keep the paths that lose less than `width`, and make the sentence of node `start` the new beginning.

    Works in place. Returns each node's new number, and the count of nodes kept.
    """
    loss = shortfalls(lattice, live)
    moved = np.full(len(lattice), NONE, np.int32)
    origin = lattice[0]
    origin.sentence, origin.length, origin.end = (
        lattice[start].sentence,
        lattice[start].length,
        lattice[start].end,
    )
    moved[0] = 0 if start == 0 else NONE
    count = 1
    for index in range(1, len(lattice)):
        node = lattice[index]
        if node.sentence == origin.sentence and start != 0:
            moved[index] = 0
        elif (loss[index] < width or loss[index] == 0) and moved[node.parent] != NONE:
            node.parent = moved[node.parent]
            if node.rival != NONE:
                node.rival = moved[node.rival] if loss[index] + node.gap < width else NONE
                if node.rival == NONE or node.rival == node.parent:
                    moved[index] = node.parent
                    continue
            moved[index] = count
            lattice[count] = node
            count += 1
    return moved, count


@helper
def leading_to(lattice: Records, end: int) -> Records:
    """A copy with only the nodes that lead to `end`, which becomes the last."""
    loss = shortfalls(lattice, np.full(1, end, np.int32))
    kept, moved, count = np.empty(end + 1, LATTICE_NODE), np.zeros(end + 1, np.int32), 1
    kept[0] = lattice[0]
    for index in range(1, end + 1):
        if loss[index] < math.inf:
            kept[count] = lattice[index]
            node = kept[count]
            node.parent, node.rival = moved[node.parent], NONE if node.rival == NONE else moved[node.rival]
            moved[index], count = count, count + 1
    return kept[:count]
