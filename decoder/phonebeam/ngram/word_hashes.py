"""Words are known to an n-gram by their 64-bit MurmurHash (variant 64A, seed 0), as in KenLM's files."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import compiled
from phonebeam.text.sentences import packed

UNKNOWN_ID = 0  # every other word's id is 1 more than its index among the sorted hashes

_MULTIPLIER = np.uint64(0xC6A4A7935BD1E995)
_SHIFT = np.uint64(47)


def hashes_of(words: Sequence[str]) -> NDArray[np.uint64]:
    """The hash of each word's UTF-8 bytes. No word may hold a newline."""
    return hash_spans(*packed(words))


def ids_of(hashes: NDArray[np.uint64], vocabulary: NDArray[np.uint64]) -> NDArray[np.int32]:
    """Each hash's word id, given a vocabulary's sorted hashes. A word that it lacks gets `UNKNOWN_ID`."""
    if not len(vocabulary):
        return np.full(len(hashes), UNKNOWN_ID, np.int32)
    indices = np.searchsorted(vocabulary, hashes)
    return np.where(vocabulary.take(indices, mode="clip") == hashes, indices + 1, UNKNOWN_ID).astype(np.int32)


@compiled
def hash_spans(text: NDArray[np.uint8], starts: NDArray[np.int64], ends: NDArray[np.int64]) -> NDArray[np.uint64]:
    """The hash of the bytes from each start to its end."""
    hashes = np.empty(len(starts), np.uint64)
    for word in range(len(starts)):
        value = np.uint64(ends[word] - starts[word]) * _MULTIPLIER
        for first in range(starts[word], ends[word], 8):
            size = min(ends[word] - first, 8)
            block = np.uint64(0)
            for byte in range(size):
                block |= np.uint64(text[first + byte]) << np.uint64(8 * byte)
            if size == 8:
                block *= _MULTIPLIER
                block = (block ^ (block >> _SHIFT)) * _MULTIPLIER
            value = (value ^ block) * _MULTIPLIER
        value = (value ^ (value >> _SHIFT)) * _MULTIPLIER
        hashes[word] = value ^ (value >> _SHIFT)
    return hashes
