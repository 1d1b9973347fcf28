"""Reading a Graph from compiled code."""

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import pair
from phonebeam.compiled.jit import NONE, Record, compiled_brief, inlined
from phonebeam.ctc.kernel.records import Graph

# Within the overlay. A word that is spelled aloud has a first letter, and later ones that cost less.
HOTWORD_ROOT, UNKNOWN_ROOT, FIRST_LETTER_ROOT, NEXT_LETTER_ROOT = OVERLAY_ROOTS = range(4)
LEAST_LETTERS = 3
TOKEN_BITS = 64


@inlined
def token_bit(token: int) -> int:
    """A token as a member of a set of bits. With more tokens than bits, a set may seem to hold more than it does."""
    return 1 << (token % TOKEN_BITS)


def token_bits(tokens: NDArray[np.integer]) -> NDArray[np.int64]:
    """The `token_bit` of each token."""
    return np.int64(1) << (tokens % TOKEN_BITS).astype(np.int64)


@inlined
def is_in_mid_spelling(graph: Graph, hypothesis: Record) -> bool:
    """For one between words: whether it has spelled too few letters aloud to stop."""
    return bool(0 < hypothesis.phrase - graph.guessing.first_spelling < LEAST_LETTERS)


@inlined
def node_at(graph: Graph, index: int) -> Record:
    return graph.nodes[index] if index < len(graph.nodes) else graph.overlay_nodes[index - len(graph.nodes)]


@inlined
def label_at(graph: Graph, index: int) -> Record:
    return graph.labels[index] if index < len(graph.labels) else graph.overlay_labels[index - len(graph.labels)]


@inlined
def next_phrase_state(graph: Graph, state: int, word: int) -> int:
    """The longest beginning of a phrase that the words now end with."""
    arcs = graph.phrase_arcs
    while True:
        key = pair(state, word)
        low, high = 0, len(arcs)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if arcs[middle] < key else (low, middle)
        if low < len(arcs) and arcs[low] == key:
            return low + 1
        if state == 0:
            return 0
        state = graph.phrase_states[state].fallback


@compiled_brief
def word_in_progress(graph: Graph, index: int, roots: int) -> tuple[int, NDArray[np.int32]]:
    """The likeliest word at or below a node, and the tokens that lead to the node. At a root, NONE."""
    if index < roots:
        return NONE, np.zeros(0, np.int32)
    depth, above = 0, index
    while above != NONE:
        depth, above = depth + 1, node_at(graph, above).parent + 0
    tokens = np.empty(depth, np.int32)
    above = index
    for position in range(depth - 1, -1, -1):
        tokens[position], above = node_at(graph, above).token, node_at(graph, above).parent + 0

    word, best, waiting = NONE, -np.inf, [index]
    while waiting:
        place = waiting.pop()
        node = node_at(graph, place)
        if node.lookahead <= best:  # no word below can be likelier than all of them together
            continue
        if node.first_label < node.label_end and label_at(graph, node.first_label + 0).estimate > best:
            word, best = label_at(graph, node.first_label + 0).word + 0, label_at(graph, node.first_label + 0).estimate
        if node.first_child <= place < node.child_end:  # the loop of unknown words: its last node has the label
            return label_at(graph, node_at(graph, node.child_end - 1).first_label + 0).word + 0, tokens
        for child in range(node.child_end - 1, node.first_child - 1, -1):
            waiting.append(child)
    return word, tokens
