"""Building a trie's nodes. It is compiled, since every change to a list of hotwords builds one."""

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import NONE, compiled, helper
from phonebeam.ctc.kernel.graph import token_bit
from phonebeam.ctc.kernel.records import TrieNode

Ints = NDArray[np.int64]


@compiled
def fill_nodes(
    tokens: Ints,
    starts: Ints,
    lengths: Ints,
    probabilities: NDArray[np.float64],
    reserved: int,
    silence: int,
    nodes: NDArray[TrieNode],
    reached: Ints,
) -> int:
    """Fill in zeroed `nodes`, and for each word the node that it has `reached`. Returns the count of nodes.

    The trie grows one depth at a time, so that the children of a node are consecutive.
    """
    totals = np.zeros(len(nodes))
    next_tokens = np.zeros(len(lengths), np.int64)
    growing = np.empty(len(lengths), np.int64)
    growing_count = len(lengths)
    for index in range(len(lengths)):
        growing[index] = index
    count = reserved
    depth = 0
    while growing_count:
        kept = 0
        for word in growing[:growing_count]:
            if lengths[word] > depth:
                next_tokens[word] = tokens[starts[word] + depth]
                growing[kept] = word
                kept += 1
            else:
                nodes[reached[word]].label_end += 1
        growing_count = kept
        growing = _sorted_by(reached, _sorted_by(next_tokens, growing[:kept]))
        last_parent = NONE
        for word in growing:
            parent = int(reached[word])
            token = int(next_tokens[word])
            if parent != last_parent or token != nodes[count - 1].token:
                nodes[count].token = token
                nodes[count].parent = parent
                nodes[parent].child_end += 1
                nodes[parent].child_tokens |= token_bit(token)
                last_parent = parent
                count += 1
            reached[word] = count - 1
            totals[count - 1] += probabilities[word]
        depth += 1
    _link(nodes[:count], totals, reserved, silence)
    return count


@helper
def _link(nodes: NDArray[TrieNode], totals: NDArray[np.float64], reserved: int, silence: int) -> None:
    """Turn each node's counts of children and labels into their ranges."""
    children = reserved
    labels = 0
    for index in range(len(nodes)):
        node = nodes[index]
        if index >= reserved:
            node.lookahead = np.log10(totals[index])
            if node.token == silence and node.label_end:
                nodes[node.parent].silence_child = index
        if node.parent == 0:
            node.parent = NONE
        node.first_child = children
        children += node.child_end
        node.child_end = children
        node.first_label = labels
        labels += node.label_end
        node.label_end = labels


@helper
def _sorted_by(keys: Ints, items: Ints) -> Ints:
    """A stable counting sort of indices into `keys`."""
    highest = 0
    for item in items:
        highest = max(highest, keys[item])
    slots = np.zeros(highest + 2, np.int64)
    for item in items:
        slots[keys[item] + 1] += 1
    for key in range(highest):
        slots[key + 1] += slots[key]
    ordered = np.empty(len(items), np.int64)
    for item in items:
        ordered[slots[keys[item]]] = item
        slots[keys[item]] += 1
    return ordered
