"""A trie of letters as a graph of word pieces, in which every way to cut a word leads to it."""

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import NONE
from phonebeam.ctc.kernel.graph import token_bits
from phonebeam.ctc.kernel.records import NODE, TrieNode
from phonebeam.ctc.model.units import Units

Ints = NDArray[np.int64]


def piece_nodes(letters: NDArray[TrieNode], reserved: int, units: Units) -> NDArray[TrieNode]:
    """A node for each piece that spells a stretch of the trie. Those that end at one letter share their children."""
    sources, tokens, targets = _stretches(letters, reserved, units)
    order = np.lexsort((tokens, sources))
    sources = sources[order]
    tokens = tokens[order]
    targets = targets[order]
    counts = np.bincount(sources, minlength=len(letters))
    child_tokens = np.zeros(len(letters), np.int64)
    entering_node = np.full(len(letters), NONE)
    np.bitwise_or.at(child_tokens, sources, token_bits(tokens))
    entering_node[targets] = reserved + np.arange(len(targets))

    letter_nodes = np.concatenate([np.arange(reserved), targets])
    nodes = np.array(letters[letter_nodes], NODE)
    nodes["token"][reserved:] = tokens
    nodes["parent"][reserved:] = entering_node[sources]
    nodes["child_end"] = (reserved + np.cumsum(counts))[letter_nodes]
    nodes["first_child"] = nodes["child_end"] - counts[letter_nodes]
    nodes["child_tokens"] = child_tokens[letter_nodes]
    return nodes


def _stretches(letters: NDArray[TrieNode], reserved: int, units: Units) -> tuple[Ints, Ints, Ints]:
    """Read upwards from every node at once, for as long as the letters are the end of some piece."""
    endings: dict[int, int] = {}  # by an ending's number and the letter before it
    token_of = {}
    for token, (start, length) in enumerate(zip(units.by_token.starts, units.by_token.lengths, strict=True)):
        ending = 0
        for unit in units.by_token.units[start : start + length][::-1].tolist():
            ending = endings.setdefault(ending * units.count + unit, len(endings) + 1)
        token_of[ending] = token
    keys, numbers = np.array(sorted(endings.items())).T
    pieces = np.array([token_of.get(number, NONE) for number in range(len(endings) + 1)])

    targets = np.arange(reserved, len(letters))
    ancestors = targets
    arcs = [(targets[:0],) * 3]
    suffixes = np.zeros(len(targets), np.int64)
    while len(targets):
        longer = suffixes * units.count + letters["token"][ancestors]
        indices = np.minimum(np.searchsorted(keys, longer), len(keys) - 1)
        matches = keys[indices] == longer
        targets = targets[matches]
        suffixes = numbers[indices[matches]]
        ancestors = np.maximum(letters["parent"][ancestors[matches]], 0).astype(np.int64)
        is_piece = pieces[suffixes] != NONE
        arcs.append((ancestors[is_piece], pieces[suffixes[is_piece]], targets[is_piece]))
        targets = targets[ancestors > 0]
        suffixes = suffixes[ancestors > 0]
        ancestors = ancestors[ancestors > 0]
    sources, tokens, ends = map(np.concatenate, zip(*arcs, strict=True))
    return sources, tokens, ends
