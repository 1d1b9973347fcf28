"""Reading a Graph from compiled code."""

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import lower_bound, pair
from phonebeam.compiled.dtypes import int64
from phonebeam.compiled.intrinsics import count_bits
from phonebeam.compiled.jit import NONE, compiled_brief, inlined
from phonebeam.ctc.kernel.records import BeamHypothesis, Graph, Label, SearchSettings, TrieNode

# Within the overlay. A word that is spelled aloud has a first letter, and later ones that cost less.
OVERLAY_ROOTS = range(4)
HOTWORD_ROOT, UNKNOWN_ROOT, FIRST_LETTER_ROOT, NEXT_LETTER_ROOT = OVERLAY_ROOTS
MIN_LETTERS = 3
TOKEN_BITS = 64


@inlined
def token_bit(token: int) -> int:
    """A token as a member of a set of bits. With more tokens than bits, a set may seem to hold more than it does."""
    return 1 << (token % TOKEN_BITS)


def token_bits(tokens: NDArray[np.integer]) -> NDArray[np.int64]:
    """The `token_bit` of each token."""
    return np.int64(1) << (tokens % TOKEN_BITS).astype(np.int64)


@inlined
def is_in_mid_spelling(graph: Graph, hypothesis: BeamHypothesis) -> bool:
    """Whether a hypothesis between words has spelled too few letters aloud to stop."""
    return bool(0 < hypothesis.phrase - graph.guessing.first_spelling < MIN_LETTERS)


@inlined
def node_at(graph: Graph, index: int) -> TrieNode:
    if index < len(graph.nodes):
        node: TrieNode = graph.nodes[index]
    else:
        node = graph.overlay_nodes[index - len(graph.nodes)]
    return node


@inlined
def child_of(node: TrieNode, token: int, graph: Graph, settings: SearchSettings) -> int:
    """The child that a token leads to, or NONE."""
    bit = token_bit(token)
    if not node.child_tokens & bit:
        return NONE
    low = int64(node.first_child)
    if settings.token_count <= TOKEN_BITS:
        return low + count_bits(node.child_tokens & (bit - 1))
    high = int64(node.child_end) - 1
    while low < high:
        middle = (low + high) // 2
        if node_at(graph, middle).token < token:
            low = middle + 1
        else:
            high = middle
    return low if node_at(graph, low).token == token else NONE


@inlined
def label_at(graph: Graph, index: int) -> Label:
    if index < len(graph.labels):
        label: Label = graph.labels[index]
    else:
        label = graph.overlay_labels[index - len(graph.labels)]
    return label


@inlined
def next_phrase_state(graph: Graph, state: int, word: int) -> int:
    """The longest beginning of a phrase that the words now end with."""
    arcs = graph.phrase_arcs
    while True:
        key = pair(state, word)
        arc = lower_bound(arcs, int64(0), len(arcs), key)
        if arc < len(arcs) and arcs[arc] == key:
            return arc + 1
        if state == 0:
            return 0
        state = graph.phrase_states[state].fallback


@compiled_brief
def word_in_progress(graph: Graph, index: int, roots: int) -> tuple[int, NDArray[np.int32]]:
    """The likeliest word at or below a node, and the tokens that lead to the node. At a root, NONE."""
    if index < roots:
        return NONE, np.zeros(0, np.int32)
    depth = 0
    ancestor = index
    while ancestor != NONE:
        depth += 1
        ancestor = int64(node_at(graph, ancestor).parent)
    tokens = np.empty(depth, np.int32)
    ancestor = index
    for position in range(depth - 1, -1, -1):
        tokens[position] = node_at(graph, ancestor).token
        ancestor = int64(node_at(graph, ancestor).parent)

    word = NONE
    best = -np.inf
    stack = [index]
    while stack:
        current = stack.pop()
        node = node_at(graph, current)
        if node.lookahead <= best:  # no word below can be likelier than all of them together
            continue
        if node.first_label < node.label_end:
            label = label_at(graph, int64(node.first_label))
            if label.estimate > best:
                word = int64(label.word)
                best = label.estimate
        if node.first_child <= current < node.child_end:  # the loop of unknown words
            return len(graph.word_kinds), tokens
        for child in range(node.child_end - 1, node.first_child - 1, -1):
            stack.append(child)
    return word, tokens
