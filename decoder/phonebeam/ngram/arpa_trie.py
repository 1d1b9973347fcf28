"""Turn an ARPA's n-grams into a packed trie in memory."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import Records, compiled_in_place
from phonebeam.ngram.arpa import Arpa, Ngrams
from phonebeam.ngram.packed_trie import LEVEL, NO_WORD, UNIGRAM, PackedTrie, unigram_level
from phonebeam.ngram.word_hashes import hashes_of, ids_of

_ENTRY = np.dtype([("word", "<i4"), ("score", "<f4"), ("backoff", "<f4"), ("pointer", "<u4")])
_SPARE_ENTRIES = 2  # one for the last pointer, and one because every read takes eight bytes
_UNLISTED_SCORE = -100.0  # KenLM's for <unk>


class _Places(NamedTuple):
    """For some n-grams, the entries of the two n-grams that are a word shorter. `NO_WORD` if there is none."""

    context: NDArray[np.int32]  # without the last word
    suffix: NDArray[np.int32]  # without the first


def pack(arpa: Arpa) -> PackedTrie:
    orders = list(arpa.orders)
    while len(orders) > 1 and not len(orders[-1].scores):
        orders.pop()
    levels = [_unigram_entries(arpa)]
    while len(levels) < len(orders):
        depth = len(levels)
        words = orders[depth].words
        places = _Places(_entries_of(words[:, :-1], levels), _entries_of(words[:, 1:], levels))
        lacking = np.concatenate([words[places.context == NO_WORD, :-1], words[places.suffix == NO_WORD, 1:]])
        if len(lacking):
            # Pruning has dropped shorter n-grams that lead to these. Add them, and build their level again.
            orders[depth - 1] = _with_unscored(orders[depth - 1], lacking)
            levels.pop()
        else:
            levels.append(_next_level(orders[depth], places, levels[-1]))

    unigrams = np.zeros(len(levels[0]), UNIGRAM)
    for name in ("score", "backoff", "pointer"):
        unigrams[name] = levels[0][name]
    described = [unigram_level(unigrams, len(arpa.words)), *map(_described, levels[1:])]
    return PackedTrie(np.concatenate(described, dtype=LEVEL), unigrams, arpa.vocabulary, levels[1:])


def _unigram_entries(arpa: Arpa) -> Records:
    entries, (words, scores, backoffs) = _empty_level(len(arpa.words)), arpa.orders[0]
    entries["score"] = _UNLISTED_SCORE
    entries["score"][ids_of(hashes_of(["</s>"]), arpa.vocabulary)] = 0  # without it, a sentence can end anywhere
    ids, first = np.unique(words[:, 0], return_index=True)
    entries["score"][ids], entries["backoff"][ids] = scores[first], _as_dead_ends(backoffs[first])
    return entries


def _next_level(ngrams: Ngrams, places: _Places, shorter: Records) -> Records:
    """The entries of some n-grams. Their parents among the `shorter` ones get pointers to them."""
    keys = (places.suffix.astype(np.int64) << 32) | ngrams.words[:, 0]
    _, rows = np.unique(keys, return_index=True)  # sorted, and of a repeated n-gram the first
    context, suffix = places.context[rows], places.suffix[rows]
    level = _empty_level(len(rows))
    entries = level[: len(rows)]
    entries["word"], entries["score"] = ngrams.words[rows, 0], ngrams.scores[rows]
    entries["backoff"] = _as_dead_ends(ngrams.backoffs[rows])
    added = np.isnan(entries["score"])
    entries["score"][added] = np.minimum(shorter["backoff"][context[added]] + shorter["score"][suffix[added]], 0)

    shorter["pointer"][1:] = np.cumsum(np.bincount(suffix, minlength=len(shorter) - 1))
    shorter["backoff"][context] += 0.0  # turns minus zero into zero: these are no dead ends
    return level


def _empty_level(size: int) -> Records:
    entries = np.zeros(size + _SPARE_ENTRIES, _ENTRY)
    entries["backoff"] = -0.0
    return entries


def _as_dead_ends(backoffs: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.where(backoffs == 0, np.float32(-0.0), backoffs)


def _with_unscored(ngrams: Ngrams, words: NDArray[np.int32]) -> Ngrams:
    """The added n-grams have NaN for the score that backing off will give them."""
    scores, backoffs = np.full(len(words), np.nan, np.float32), np.zeros(len(words), np.float32)
    return Ngrams(
        np.vstack([ngrams.words, words]), np.append(ngrams.scores, scores), np.append(ngrams.backoffs, backoffs)
    )


def _entries_of(words: NDArray[np.int32], levels: list[Records]) -> NDArray[np.int32]:
    """The entry of each row of words, in the last of the levels."""
    entries = words[:, -1].copy()
    for depth in range(1, len(levels)):
        _descend(levels[depth - 1], levels[depth], np.ascontiguousarray(words[:, -1 - depth]), entries)
    return entries


@compiled_in_place
def _descend(parents: Records, children: Records, words: NDArray[np.int32], entries: NDArray[np.int32]) -> None:
    """Replace each entry by its child for the word."""
    for row in range(len(entries)):
        if entries[row] == NO_WORD:
            continue
        first, end = np.int64(parents[entries[row]].pointer), np.int64(parents[entries[row] + 1].pointer)
        size = end - first
        while size > 1:
            half = size >> 1
            first += half * (children[first + half].word <= words[row])
            size -= half
        entries[row] = first if first < end and children[first].word == words[row] else NO_WORD


def _described(entries: Records) -> Records:
    level = np.zeros(1, LEVEL)
    level["address"], level["entries"] = entries.ctypes.data, len(entries) - _SPARE_ENTRIES
    level["entry_bits"], level["word_mask"] = 8 * _ENTRY.itemsize, 2**32 - 1
    level["score"], level["backoff"], level["pointer"] = (32, 2**31 - 1, 0), (64, 2**32 - 1, 0), (96, 2**32 - 1, 0)
    return level
