"""An n-gram as a trie of bit-packed entries, which compiled code searches wherever they lie.

The trie runs backwards: an n-gram is filed under its last word, then the word before, and so on. Level k holds
the n-grams of k + 1 words. An entry points to its first child, and the next entry's pointer ends its children.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.intrinsics import eight_bytes_at, float_from_bits, prefetch
from phonebeam.compiled.jit import Record, Records, inlined, record_type
from phonebeam.ngram.word_hashes import hashes_of, ids_of

NO_WORD = -1
# A back-off of minus zero says that no longer n-gram begins with this one, so a state can forget it.
DEAD_END_BITS = 0x80000000

# Where a value lies in an entry. If `table` is not 0, the value is a place among the floats at that address.
FIELD = record_type(offset="i8", mask="i8", table="i8")

LEVEL = record_type(
    address="i8",
    entries="i8",  # after them comes one more, which holds only a pointer, and then eight spare bytes
    entry_bits="i8",
    word_mask="i8",
    score=FIELD,
    backoff=FIELD,
    pointer=FIELD,  # its table, if any, lists the first entry with each value of the pointer's high bits
    pointer_table_size="i8",
)

UNIGRAM = np.dtype([("score", "<f4"), ("backoff", "<f4"), ("pointer", "<u8")])


class PackedTrie(NamedTuple):
    """`levels` holds addresses inside `memory`, and so must never outlive it."""

    levels: Records
    unigrams: Records  # by word id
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
            state[0], state[self.state_width] = start, self.unigrams["backoff"][start].view(np.int32)
        return state


def unigram_level(unigrams: Records, words: int) -> Records:
    """The level for an array of `UNIGRAM` that has a row more than there are words."""
    level = np.zeros(1, LEVEL)
    level["address"], level["entries"], level["entry_bits"] = unigrams.ctypes.data, words, 8 * UNIGRAM.itemsize
    level["score"], level["backoff"], level["pointer"] = (0, 2**31 - 1, 0), (32, 2**32 - 1, 0), (64, 2**56 - 1, 0)
    return level


@inlined
def score_word(levels: Records, state: NDArray[np.int32], word: int, next_state: NDArray[np.int32]) -> float:
    """Return the word's log10 probability after `state`, or NaN if the trie is damaged, and fill in `next_state`."""
    width = len(levels) - 1
    level, entry = levels[0], word
    score = _score_of(level, entry)
    matched = kept = 0  # words of the state that are part of the longest n-gram; words that the next state needs
    while matched < width:
        backoff = _value_bits(level, level.backoff, entry)
        next_state[width + matched] = backoff
        if backoff != DEAD_END_BITS:
            kept = matched + 1
        if state[matched] == NO_WORD:
            break
        first, end = _children(level, entry)
        level = levels[matched + 1]
        if not 0 <= first <= end <= level.entries:
            return math.nan
        entry = _find(level, first, end, state[matched] + 0, levels[0].entries)
        if entry == NO_WORD:
            break
        score = _score_of(level, entry)
        matched += 1

    for place in range(matched, width):
        if state[place] != NO_WORD:
            score += float_from_bits(state[width + place] + 0)
    for place in range(width):
        if place >= kept:
            next_state[place] = next_state[width + place] = NO_WORD
        else:
            next_state[place] = state[place - 1] if place else word
    return score


@inlined
def prefetch_bigram(levels: Records, first_word: int, second_word: int) -> None:
    """Start to fetch the place where `score_word` will look for this bigram."""
    first, end = _pointer_low(levels[0], second_word), _pointer_low(levels[0], second_word + 1)
    entry = first + int(first_word / levels[0].entries * (end - first))
    prefetch(levels[1].address + (entry * levels[1].entry_bits >> 3))


@inlined
def pointer_at(level: Record, entry: int) -> int:
    """The place of an entry's first child in the next level."""
    return _pointer_low(level, entry) + _pointer_high(level, entry) * (level.pointer.mask + 1)  # type: ignore[no-any-return]


@inlined
def _children(level: Record, entry: int) -> tuple[int, int]:
    table, high = level.pointer.table, _pointer_high(level, entry)
    next_high = high
    while table and next_high + 1 < level.pointer_table_size and eight_bytes_at(table + 8 * next_high + 8) <= entry + 1:
        next_high += 1
    unit = level.pointer.mask + 1
    return _pointer_low(level, entry) + high * unit, _pointer_low(level, entry + 1) + next_high * unit


@inlined
def _pointer_low(level: Record, entry: int) -> int:
    return _bits(level, entry, level.pointer.offset, level.pointer.mask)


@inlined
def _pointer_high(level: Record, entry: int) -> int:
    """The last row of the pointer's table that does not lie beyond the entry."""
    row, rows = 0, level.pointer_table_size
    while rows > 1:
        half = rows >> 1
        row += half * (eight_bytes_at(level.pointer.table + 8 * (row + half)) <= entry)
        rows -= half
    return row


@inlined
def _find(level: Record, first: int, end: int, word: int, words: int) -> int:
    """The entry of a word among some children. Ids are spread evenly, so interpolating takes few reads."""
    lowest, beyond = 0, words
    while first < end:
        # Bounded, so that even the ids of a damaged file cannot lead outside the children.
        share = (word - lowest) / max(beyond - lowest, 1)
        entry = min(first + int(share * (end - first)), end - 1)
        found = _bits(level, entry, 0, level.word_mask)
        if found == word:
            return entry
        if found < word:
            first, lowest = entry + 1, found + 1
        else:
            end, beyond = entry, found
    return NO_WORD


@inlined
def _score_of(level: Record, entry: int) -> float:
    # A score is never positive, so its sign is not stored.
    return -abs(float_from_bits(_value_bits(level, level.score, entry)))


@inlined
def _value_bits(level: Record, field: Record, entry: int) -> int:
    bits = _bits(level, entry, field.offset, field.mask)
    return eight_bytes_at(field.table + 4 * bits) & 0xFFFFFFFF if field.table else bits


@inlined
def _bits(level: Record, entry: int, offset: int, mask: int) -> int:
    bit: int = entry * level.entry_bits + offset
    return (eight_bytes_at(level.address + (bit >> 3)) >> (bit & 7)) & mask
