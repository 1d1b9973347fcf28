"""Reading and trimming the lattice. Nodes come after their parents and rivals; node 0 is the start."""

import math

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.dtypes import int64
from phonebeam.compiled.jit import NONE, compiled, compiled_brief, helper, inlined
from phonebeam.ctc.kernel.records import LATTICE_NODE, BeamHypothesis, LatticeNode

Ints = NDArray[np.int32]
Floats = NDArray[np.float64]


@inlined
def _last_word(lattice: NDArray[LatticeNode], node: int) -> int:
    while node > 0 and lattice[node].rival != NONE:
        node = lattice[node].parent
    return node


@compiled
def live_histories(hypotheses: NDArray[BeamHypothesis]) -> Ints:
    """The lattice node of each path in the beam."""
    histories = np.empty(2 * len(hypotheses), np.int32)
    count = 0
    for hypothesis in hypotheses:
        for path in (hypothesis.in_blank, hypothesis.in_token):
            if path.score > -math.inf:
                histories[count] = path.history
                count += 1
    return histories[:count]


@compiled_brief
def best_words(lattice: NDArray[LatticeNode], hypotheses: NDArray[BeamHypothesis], leading: int) -> tuple[Ints, int]:
    """The word nodes of one hypothesis's best sentence, and how many of them every live history begins with."""
    in_blank = hypotheses[leading].in_blank
    in_token = hypotheses[leading].in_token
    leader = int64(in_blank.history)
    if in_token.score > in_blank.score:
        leader = int64(in_token.history)
    base = lattice[0].length
    words = np.empty(lattice[leader].length - base, np.int32)
    node = _last_word(lattice, leader)
    while node > 0:
        words[lattice[node].length - base - 1] = node
        node = _last_word(lattice, int64(lattice[node].parent))

    settled = len(words)
    for history in live_histories(hypotheses):
        node = int64(history)
        while node > 0:
            length = lattice[node].length - base
            if length == 0 or (length <= settled and lattice[node].sentence == lattice[words[length - 1]].sentence):
                break
            node = int64(lattice[node].parent)
        settled = min(settled, lattice[node].length - base)
    return words, settled


@helper
def shortfalls(lattice: NDArray[LatticeNode], ends: Ints) -> Floats:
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
def compact(lattice: NDArray[LatticeNode], live: Ints, width: float, start: int) -> tuple[Ints, int]:
    """Keep the paths that lose less than `width`, and make the sentence of node `start` the new beginning.

    Works in place. Returns each node's new number, and the count of nodes kept.
    """
    loss = shortfalls(lattice, live)
    moved = np.full(len(lattice), NONE, np.int32)
    origin = lattice[0]
    origin.sentence = lattice[start].sentence
    origin.length = lattice[start].length
    origin.end = lattice[start].end
    if start == 0:
        moved[0] = 0
    count = 1
    for index in range(1, len(lattice)):
        node = lattice[index]
        if node.sentence == origin.sentence and start != 0:
            moved[index] = 0
        elif (loss[index] < width or loss[index] == 0) and moved[node.parent] != NONE:
            node.parent = moved[node.parent]
            if node.rival != NONE:
                is_close = loss[index] + node.gap < width
                node.rival = moved[node.rival] if is_close else NONE
                if node.rival == NONE or node.rival == node.parent:
                    moved[index] = node.parent
                    continue
            moved[index] = count
            lattice[count] = node
            count += 1
    return moved, count


@compiled
def leading_to(lattice: NDArray[LatticeNode], end: int) -> NDArray[LatticeNode]:
    """A copy with only the nodes that lead to `end`, which becomes the last."""
    loss = shortfalls(lattice, np.full(1, end, np.int32))
    copy = np.empty(np.count_nonzero(loss < math.inf), LATTICE_NODE)
    moved = np.zeros(end + 1, np.int32)
    count = 1
    copy[0] = lattice[0]
    for index in range(1, end + 1):
        if loss[index] < math.inf:
            copy[count] = lattice[index]
            node = copy[count]
            node.parent = moved[node.parent]
            if node.rival != NONE:
                node.rival = moved[node.rival]
            moved[index] = count
            count += 1
    return copy
