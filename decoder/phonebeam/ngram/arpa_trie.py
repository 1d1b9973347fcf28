"""Turn an ARPA's n-grams into a packed trie in memory."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.dtypes import Float32, Int32, Struct, UInt32, dtype_of
from phonebeam.compiled.jit import compiled_in_place
from phonebeam.ngram.arpa import Arpa, Ngrams
from phonebeam.ngram.packed_trie import LEVEL, NO_WORD, UNIGRAM, PackedTrie, TrieLevel, unigram_level
from phonebeam.ngram.word_hashes import hashes_of, ids_of


class _Entry(Struct):
    word: Int32
    score: Float32
    backoff: Float32
    pointer: UInt32


_ENTRY = dtype_of(_Entry)


_SPARE_ENTRIES = 2  # one for the last pointer, and one because every read takes eight bytes
_UNLISTED_SCORE = -100.0  # KenLM's for <unk>


class _ShorterEntries(NamedTuple):
    """For some n-grams, the entries of the two n-grams that are a word shorter. `NO_WORD` if there is none."""

    context: NDArray[np.int32]  # without the last word
    suffix: NDArray[np.int32]  # without the first


def pack(arpa: Arpa) -> PackedTrie:
    """The trie of an ARPA's n-grams, with any shorter ones that they need and the file lacks."""
    orders = list(arpa.orders)
    while len(orders) > 1 and not len(orders[-1].scores):
        orders.pop()
    levels = [_unigram_entries(arpa)]
    while len(levels) < len(orders):
        depth = len(levels)
        words = orders[depth].words
        links = _ShorterEntries(_entries_of(words[:, :-1], levels), _entries_of(words[:, 1:], levels))
        lacking = np.concatenate([words[links.context == NO_WORD, :-1], words[links.suffix == NO_WORD, 1:]])
        if len(lacking):
            # Pruning has dropped shorter n-grams that lead to these. Add them, and build their level again.
            orders[depth - 1] = _with_unscored(orders[depth - 1], lacking)
            levels.pop()
        else:
            levels.append(_next_level(orders[depth], links, levels[-1]))

    unigrams = np.zeros(len(levels[0]), UNIGRAM)
    for name in ("score", "backoff", "pointer"):
        unigrams[name] = levels[0][name]
    described = [unigram_level(unigrams, len(arpa.words)), *map(_described, levels[1:])]
    return PackedTrie(np.concatenate(described, dtype=LEVEL), unigrams, arpa.vocabulary, levels[1:])


def _unigram_entries(arpa: Arpa) -> NDArray[_Entry]:
    entries = _empty_level(len(arpa.words))
    words, scores, backoffs = arpa.orders[0]
    entries["score"] = _UNLISTED_SCORE
    entries["score"][ids_of(hashes_of(["</s>"]), arpa.vocabulary)] = 0  # without it, a sentence can end anywhere
    ids, first = np.unique(words[:, 0], return_index=True)
    entries["score"][ids] = scores[first]
    entries["backoff"][ids] = _as_dead_ends(backoffs[first])
    return entries


def _next_level(ngrams: Ngrams, links: _ShorterEntries, shorter: NDArray[_Entry]) -> NDArray[_Entry]:
    """The entries of some n-grams. Their parents among the `shorter` ones get pointers to them."""
    keys = (links.suffix.astype(np.int64) << 32) | ngrams.words[:, 0]
    _, rows = np.unique(keys, return_index=True)  # sorted, and of a repeated n-gram the first
    context = links.context[rows]
    suffix = links.suffix[rows]
    level = _empty_level(len(rows))
    entries = level[: len(rows)]
    entries["word"] = ngrams.words[rows, 0]
    entries["score"] = ngrams.scores[rows]
    entries["backoff"] = _as_dead_ends(ngrams.backoffs[rows])
    added = np.isnan(entries["score"])
    entries["score"][added] = np.minimum(shorter["backoff"][context[added]] + shorter["score"][suffix[added]], 0)

    shorter["pointer"][1:] = np.cumsum(np.bincount(suffix, minlength=len(shorter) - 1))
    shorter["backoff"][context] += 0.0  # turns minus zero into zero: these are no dead ends
    return level


def _empty_level(size: int) -> NDArray[_Entry]:
    entries = np.zeros(size + _SPARE_ENTRIES, _ENTRY)
    entries["backoff"] = -0.0
    return entries


def _as_dead_ends(backoffs: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.where(backoffs == 0, np.float32(-0.0), backoffs)


def _with_unscored(ngrams: Ngrams, words: NDArray[np.int32]) -> Ngrams:
    """The added n-grams have NaN for the score that backing off will give them."""
    scores = np.full(len(words), np.nan, np.float32)
    backoffs = np.zeros(len(words), np.float32)
    return Ngrams(
        np.vstack([ngrams.words, words]), np.append(ngrams.scores, scores), np.append(ngrams.backoffs, backoffs)
    )


def _entries_of(words: NDArray[np.int32], levels: list[NDArray[_Entry]]) -> NDArray[np.int32]:
    """The entry of each row of words, in the last of the levels."""
    entries = words[:, -1].copy()
    for depth in range(1, len(levels)):
        _descend(levels[depth - 1], levels[depth], np.ascontiguousarray(words[:, -1 - depth]), entries)
    return entries


@compiled_in_place
def _descend(
    parents: NDArray[_Entry], children: NDArray[_Entry], words: NDArray[np.int32], entries: NDArray[np.int32]
) -> None:
    """Replace each entry by its child for the word."""
    for row in range(len(entries)):
        if entries[row] == NO_WORD:
            continue
        first = np.int64(parents[entries[row]].pointer)
        end = np.int64(parents[entries[row] + 1].pointer)
        size = end - first
        while size > 1:
            half = size >> 1
            first += half * (children[first + half].word <= words[row])
            size -= half
        is_child = first < end and children[first].word == words[row]
        entries[row] = first if is_child else NO_WORD


def _described(entries: NDArray[_Entry]) -> NDArray[TrieLevel]:
    level = np.zeros(1, LEVEL)
    level["address"] = entries.ctypes.data
    level["entries"] = len(entries) - _SPARE_ENTRIES
    level["entry_bits"] = 8 * _ENTRY.itemsize
    level["word_mask"] = 2**32 - 1
    level["score"] = (32, 2**31 - 1, 0)
    level["backoff"] = (64, 2**32 - 1, 0)
    level["pointer"] = (96, 2**32 - 1, 0)
    return level
