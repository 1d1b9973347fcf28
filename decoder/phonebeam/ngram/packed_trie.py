"""An n-gram as a trie of bit-packed entries, which compiled code searches wherever they lie.

The trie runs backwards: an n-gram is filed under its last word, then the word before, and so on. Level k holds
the n-grams of k + 1 words. An entry points to its first child, and the next entry's pointer ends its children.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.dtypes import Float32, Int64, Struct, UInt64, dtype_of, int64
from phonebeam.compiled.intrinsics import eight_bytes_at, float_from_bits, prefetch
from phonebeam.compiled.jit import inlined
from phonebeam.ngram.word_hashes import hashes_of, ids_of

NO_WORD = -1
# A back-off of minus zero says that no longer n-gram begins with this one, so a state can forget it.
DEAD_END_BITS = 0x80000000


class BitField(Struct):
    """Where a value lies in an entry. If `table` is not 0, the value is an index into the floats at that address."""

    offset: Int64
    mask: Int64
    table: Int64


class TrieLevel(Struct):
    """Where the entries of one order lie in memory, and how they are packed."""

    address: Int64
    entries: Int64  # after them comes one more, which holds only a pointer, and then eight spare bytes
    entry_bits: Int64
    word_mask: Int64
    score: BitField
    backoff: BitField
    pointer: BitField  # its table, if any, lists the first entry with each value of the pointer's high bits
    pointer_table_size: Int64


class Unigram(Struct):
    """A word's entry in the first level, as KenLM's files have it."""

    score: Float32
    backoff: Float32
    pointer: UInt64


LEVEL = dtype_of(TrieLevel)
UNIGRAM = dtype_of(Unigram)


class PackedTrie(NamedTuple):
    """A trie and its vocabulary. `levels` holds addresses inside `memory`, and so must never outlive it."""

    levels: NDArray[TrieLevel]
    unigrams: NDArray[Unigram]  # by word id
    vocabulary: NDArray[np.uint64]
    memory: Any

    @property
    def state_width(self) -> int:
        return len(self.levels) - 1

    def find(self, words: Sequence[str]) -> NDArray[np.int32]:
        """The id of each word exactly as it is written."""
        return ids_of(hashes_of(words), self.vocabulary)

    def unigram_scores(self, ids: NDArray[np.int32]) -> NDArray[np.float64]:
        return -np.abs(self.unigrams["score"][ids].astype(np.float64))

    def start_state(self) -> NDArray[np.int32]:
        """The state after <s>: its words, latest first, and then the bits of their back-off weights."""
        state = np.full(2 * self.state_width, NO_WORD, np.int32)
        if self.state_width:
            [start] = self.find(["<s>"])
            state[0] = start
            state[self.state_width] = self.unigrams["backoff"][start].view(np.int32)
        return state


def unigram_level(unigrams: NDArray[Unigram], words: int) -> NDArray[TrieLevel]:
    """The level for an array of unigrams that has a row more than there are words."""
    level = np.zeros(1, LEVEL)
    level["address"] = unigrams.ctypes.data
    level["entries"] = words
    level["entry_bits"] = 8 * UNIGRAM.itemsize
    level["score"] = (0, 2**31 - 1, 0)
    level["backoff"] = (32, 2**32 - 1, 0)
    level["pointer"] = (64, 2**56 - 1, 0)
    return level


@inlined
def score_word(levels: NDArray[TrieLevel], state: NDArray[np.int32], word: int, next_state: NDArray[np.int32]) -> float:
    """Return the word's log10 probability after `state`, or NaN if the trie is damaged, and fill in `next_state`."""
    width = len(levels) - 1
    level = levels[0]
    entry = word
    score = _score_of(level, entry)
    matched = 0  # words of the state that are part of the longest n-gram
    next_length = 0  # words that the next state needs
    while matched < width:
        backoff = _value_bits(level, level.backoff, entry)
        next_state[width + matched] = backoff
        if backoff != DEAD_END_BITS:
            next_length = matched + 1
        if state[matched] == NO_WORD:
            break
        first, end = _children(level, entry)
        level = levels[matched + 1]
        if not 0 <= first <= end <= level.entries:
            return math.nan
        entry = _find(level, first, end, int64(state[matched]), levels[0].entries)
        if entry == NO_WORD:
            break
        score = _score_of(level, entry)
        matched += 1

    for index in range(matched, width):
        if state[index] != NO_WORD:
            score += float_from_bits(int64(state[width + index]))
    for index in range(width):
        if index >= next_length:
            next_state[index] = NO_WORD
            next_state[width + index] = NO_WORD
        elif index == 0:
            next_state[index] = word
        else:
            next_state[index] = state[index - 1]
    return score


@inlined
def prefetch_bigram(levels: NDArray[TrieLevel], first_word: int, second_word: int) -> None:
    """Start to fetch the entry where `score_word` will look for this bigram."""
    first = _pointer_low(levels[0], second_word)
    end = _pointer_low(levels[0], second_word + 1)
    entry = first + int(first_word / levels[0].entries * (end - first))
    prefetch(levels[1].address + (entry * levels[1].entry_bits >> 3))


@inlined
def pointer_at(level: TrieLevel, entry: int) -> int:
    """The index of an entry's first child in the next level."""
    return _pointer_low(level, entry) + _pointer_high(level, entry) * (level.pointer.mask + 1)


@inlined
def _children(level: TrieLevel, entry: int) -> tuple[int, int]:
    table = level.pointer.table
    high = _pointer_high(level, entry)
    next_high = high
    while table and next_high + 1 < level.pointer_table_size and eight_bytes_at(table + 8 * next_high + 8) <= entry + 1:
        next_high += 1
    unit = level.pointer.mask + 1
    return _pointer_low(level, entry) + high * unit, _pointer_low(level, entry + 1) + next_high * unit


@inlined
def _pointer_low(level: TrieLevel, entry: int) -> int:
    return _bits(level, entry, level.pointer.offset, level.pointer.mask)


@inlined
def _pointer_high(level: TrieLevel, entry: int) -> int:
    """The last row of the pointer's table that does not lie beyond the entry."""
    row = 0
    rows = level.pointer_table_size
    while rows > 1:
        half = rows >> 1
        row += half * (eight_bytes_at(level.pointer.table + 8 * (row + half)) <= entry)
        rows -= half
    return row


@inlined
def _find(level: TrieLevel, first: int, end: int, word: int, vocabulary_size: int) -> int:
    """The entry of a word among some children. Ids are spread evenly, so interpolating takes few reads."""
    lowest = 0
    beyond = vocabulary_size
    while first < end:
        # Bounded, so that even the ids of a damaged file cannot lead outside the children.
        share = (word - lowest) / max(beyond - lowest, 1)
        entry = min(first + int(share * (end - first)), end - 1)
        entry_word = _bits(level, entry, 0, level.word_mask)
        if entry_word == word:
            return entry
        if entry_word < word:
            first = entry + 1
            lowest = entry_word + 1
        else:
            end = entry
            beyond = entry_word
    return NO_WORD


@inlined
def _score_of(level: TrieLevel, entry: int) -> float:
    # A score is never positive, so its sign is not stored.
    return -abs(float_from_bits(_value_bits(level, level.score, entry)))


@inlined
def _value_bits(level: TrieLevel, field: BitField, entry: int) -> int:
    bits = _bits(level, entry, field.offset, field.mask)
    if field.table:
        return eight_bytes_at(field.table + 4 * bits) & 0xFFFFFFFF
    return bits


@inlined
def _bits(level: TrieLevel, entry: int, offset: int, mask: int) -> int:
    bit: int = entry * level.entry_bits + offset
    return (eight_bytes_at(level.address + (bit >> 3)) >> (bit & 7)) & mask
