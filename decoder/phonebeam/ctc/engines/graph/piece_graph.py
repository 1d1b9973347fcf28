"""A trie of letters as a graph of word pieces, in which every way to cut a word leads to it."""

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import NONE, Records
from phonebeam.ctc.kernel.graph import token_bits
from phonebeam.ctc.kernel.records import NODE
from phonebeam.ctc.model.units import Units

Ints = NDArray[np.int64]


def piece_nodes(letters: Records, reserved: int, units: Units) -> Records:
    """A node for each piece that spells a stretch of the trie. Those that end at one letter share their children."""
    sources, tokens, targets = _stretches(letters, reserved, units)
    order = np.lexsort((tokens, -letters["lookahead"][targets], sources))
    sources, tokens, targets = sources[order], tokens[order], targets[order]
    counts = np.bincount(sources, minlength=len(letters))
    bits, way_in = np.zeros(len(letters), np.int64), np.full(len(letters), NONE)
    np.bitwise_or.at(bits, sources, token_bits(tokens))
    way_in[targets] = reserved + np.arange(len(targets))

    places = np.concatenate([np.arange(reserved), targets])
    nodes = np.array(letters[places], NODE)
    nodes["token"][reserved:], nodes["parent"][reserved:] = tokens, way_in[sources]
    nodes["child_end"] = (reserved + np.cumsum(counts))[places]
    nodes["first_child"], nodes["child_tokens"] = nodes["child_end"] - counts[places], bits[places]
    return nodes


def _stretches(letters: Records, reserved: int, units: Units) -> tuple[Ints, Ints, Ints]:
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

    targets = above = np.arange(reserved, len(letters))
    found, read = [(targets[:0],) * 3], np.zeros(len(targets), np.int64)
    while len(targets):
        wanted = read * units.count + letters["token"][above]
        places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        goes_on = keys[places] == wanted
        targets, read = targets[goes_on], numbers[places[goes_on]]
        above = np.maximum(letters["parent"][above[goes_on]], 0).astype(np.int64)
        is_piece = pieces[read] != NONE
        found.append((above[is_piece], pieces[read[is_piece]], targets[is_piece]))
        targets, read, above = targets[above > 0], read[above > 0], above[above > 0]
    sources, tokens, ends = map(np.concatenate, zip(*found, strict=True))
    return sources, tokens, ends
