"""Pronunciations as a trie in flat arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phonebeam.compiled.jit import NONE
from phonebeam.ctc.engines.graph.piece_graph import piece_nodes
from phonebeam.ctc.engines.graph.trie_nodes import fill_nodes
from phonebeam.ctc.kernel.graph import token_bits
from phonebeam.ctc.kernel.records import LABEL, NODE, RARE_CHILD_GAP, Label, TrieNode
from phonebeam.ctc.model.model import Model
from phonebeam.ctc.model.units import Runs

_LOWEST_ESTIMATE = -300.0


class Trie(NamedTuple):
    """Nodes, and the words that end at them."""

    nodes: NDArray[TrieNode]
    labels: NDArray[Label]


def lexicon_trie(model: Model) -> Trie:
    """Every word of the lexicon, with its unigram score as its estimate."""
    return model.cache.get("trie", lambda: _lexicon_trie(model))


def _lexicon_trie(model: Model) -> Trie:
    words = np.repeat(np.arange(len(model.lexicon)), model.lexicon.flat.counts)
    labels = np.zeros(len(words), LABEL)
    labels["word"] = words
    labels["lm_word"] = model.ngram.word_ids[words]
    labels["estimate"] = model.ngram.unigrams[words]
    roots = len(model.tokens)
    trie = build_trie(model.word_units, labels, roots, model)
    if len(labels):
        trie.nodes[0]["lookahead"] = _log10(_probabilities(labels).sum())
    _mark_rare_children(trie.nodes)
    trie.nodes[:roots] = trie.nodes[0]
    trie.nodes["token"][:roots] = np.arange(roots)
    return trie


def build_trie(words: Runs, labels: NDArray[Label], reserved: int, model: Model) -> Trie:
    """A trie with one label for each word. Node 0 is the root; the other `reserved` nodes are left empty."""
    if model.units.letters is None:
        return _unit_trie(words, labels, reserved, model.tokens.silence)
    letters, labels = _unit_trie(words, labels, reserved, None)
    return Trie(piece_nodes(letters, reserved, model.units), labels)


def _unit_trie(words: Runs, labels: NDArray[Label], reserved: int, silence: int | None) -> Trie:
    nodes = np.zeros(reserved + len(words.units), NODE)
    nodes["parent"][:reserved] = NONE
    reached = np.zeros(len(labels), np.int64)
    tokens, lengths = (np.array(part, np.int64) for part in words)
    end_token = NONE if silence is None else silence
    count = fill_nodes(tokens, words.starts, lengths, _probabilities(labels), reserved, end_token, nodes, reached)
    labels = labels.copy()
    labels["token_count"] = lengths
    return Trie(nodes[:count], labels.take(np.lexsort((labels["word"], -labels["estimate"], reached))))


def _mark_rare_children(nodes: NDArray[TrieNode]) -> None:
    """Most children are rare, and the search then need not read them."""
    children = np.flatnonzero(nodes["parent"] != NONE)
    parents = nodes["parent"][children]
    nodes["rare_tokens"][parents] = nodes["child_tokens"][parents]
    is_likely = nodes["lookahead"][children] > nodes["lookahead"][parents] - RARE_CHILD_GAP
    np.bitwise_and.at(nodes["rare_tokens"], parents[is_likely], ~token_bits(nodes["token"][children[is_likely]]))


def _probabilities(labels: NDArray[Label]) -> NDArray[np.float64]:
    return 10 ** np.maximum(labels["estimate"].astype(np.float64), _LOWEST_ESTIMATE)


def _log10(probabilities: ArrayLike) -> NDArray[np.float32]:
    return np.log10(probabilities).astype(np.float32)
