"""Word scores for compiled code: one model or a mixture, with numbered states and a memo of earlier answers."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import pair, scramble
from phonebeam.compiled.dtypes import Bool, Float32, Float64, Int32, Int64, Struct, dtype_of, int64
from phonebeam.compiled.jit import compiled_in_place, inlined
from phonebeam.ngram.packed_trie import TrieLevel, prefetch_bigram, score_word
from phonebeam.ngram.word_hashes import UNKNOWN_ID

# Word ids of a mixture. The lexicon's words come after these.
MISSING = 0
SENTENCE_END = 1

EMPTY = -1
SCORE_LIMIT = 1000.0  # log10; a lower score counts as this, and a higher one shows that a file is damaged
NO_PROBABILITY = 1e-300


class MixturePart(Struct):
    """One model of a mixture. A hash binary has no levels, and its state is a single number that Python gives it."""

    first_level: Int64
    level_end: Int64
    first_column: Int64  # of its state, within the mixture's
    column_end: Int64
    weight: Float64
    missing_score: Float64  # of a word that it lacks, before back-off
    missing_offset: Float64  # from its <unk> to that score
    scores_missing: Bool  # the part with the most words also scores those that no part has


class MemoEntry(Struct):
    """An earlier answer, under the `pair` of its state and word."""

    key: Int64
    score: Float32
    next_state: Int32


class NgramAnswer(Struct):
    """A word's log10 score after a state, and the state that follows."""

    score: Float32
    next_state: Int32


class NgramStatus(Struct):
    """The count of states in use, and the part that was found to be damaged, or `EMPTY`."""

    states: Int64
    damaged_part: Int64


PART = dtype_of(MixturePart)
MEMO_ENTRY = dtype_of(MemoEntry)
ANSWER = dtype_of(NgramAnswer)
STATUS = dtype_of(NgramStatus)


class NgramTables(NamedTuple):
    """A mixture's read-only arrays."""

    parts: NDArray[MixturePart]
    levels: NDArray[TrieLevel]
    file_ids: NDArray[np.int32]  # [word, part]: the id that each part's file has for a word


class NgramMemory(NamedTuple):
    """One thread's changing arrays. What they hold changes the speed, never a score."""

    status: NDArray[NgramStatus]
    states: NDArray[np.int32]  # a row for each state's number
    slots: NDArray[np.int32]  # a hash table of those numbers
    memo: NDArray[MemoEntry]
    answers: NDArray[NgramAnswer]  # [query, part], from the hash binaries


@inlined
def memo_entry(memory: NgramMemory, state: int, word: int) -> MemoEntry:
    """The memo's entry for a query. The answer is there if the entry's key is `pair(state, word)`."""
    entry: MemoEntry = memory.memo[scramble(pair(state, word)) & (len(memory.memo) - 1)]
    return entry


@inlined
def has_room_for_states(memory: NgramMemory, count: int) -> bool:
    return bool(memory.status[0].states + count < len(memory.states))


@inlined
def prefetch_words(tables: NgramTables, memory: NgramMemory, queries: NDArray[np.int32]) -> None:
    """Start the first reads for rows of a state and a word. They mostly miss the cache, and here they overlap."""
    for part_index in range(len(tables.parts)):
        part = tables.parts[part_index]
        if part.level_end - part.first_level <= 1:
            continue
        for query in range(len(queries)):
            last_word = int64(memory.states[queries[query, 0], part.first_column])
            file_id = int64(tables.file_ids[queries[query, 1], part_index])
            prefetch_bigram(tables.levels[part.first_level :], last_word, file_id)


@inlined
def score_anew(tables: NgramTables, memory: NgramMemory, state: int, word: int, query: int) -> MemoEntry:
    """Score a word and return its memo entry. Row `query` of the answers must hold those of any hash binaries."""
    status = memory.status[0]
    before = memory.states[state]
    after = memory.states[status.states]
    score = 0.0
    probability = NO_PROBABILITY
    for part_index in range(len(tables.parts)):
        part = tables.parts[part_index]
        file_id = int64(tables.file_ids[word, part_index])
        first = part.first_column
        end = part.column_end
        if part.first_level < part.level_end:
            levels = tables.levels[part.first_level : part.level_end]
            score = score_word(levels, before[first:end], file_id, after[first:end])
        else:
            score = memory.answers[query, part_index].score
            after[first] = memory.answers[query, part_index].next_state
        if not score < SCORE_LIMIT:
            status.damaged_part = part_index
            score = 0.0
        score = max(score, -SCORE_LIMIT)
        if file_id == UNKNOWN_ID:
            # Only the back-off cost counts: n-grams that hold <unk> must not make every missing word likely.
            score = min(score + part.missing_offset, part.missing_score)
        if len(tables.parts) > 1 and (file_id != UNKNOWN_ID or (word == MISSING and part.scores_missing)):
            probability += part.weight * math.exp(min(score, 100.0) * math.log(10))
    entry = memo_entry(memory, state, word)
    entry.key = pair(state, word)
    entry.next_state = _number_newest(memory)
    if len(tables.parts) > 1:
        score = math.log10(probability)
    entry.score = score
    return entry


@compiled_in_place
def score_all(
    tables: NgramTables, memory: NgramMemory, queries: NDArray[np.int32], results: NDArray[NgramAnswer]
) -> None:
    """Write a result for each row of a state and a word."""
    for query in range(len(queries)):
        entry = score_anew(tables, memory, int64(queries[query, 0]), int64(queries[query, 1]), query)
        results[query].score = entry.score
        results[query].next_state = entry.next_state


@compiled_in_place
def add_states(memory: NgramMemory, rows: NDArray[np.int32], numbers: NDArray[np.int32]) -> None:
    """Write the number of each of these states, which get new ones in order if they are not known."""
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            memory.states[memory.status[0].states, column] = rows[row, column]
        numbers[row] = _number_newest(memory)


@inlined
def _number_newest(memory: NgramMemory) -> int:
    """The number of the state in the first free row, which stays there only if it is new."""
    status = memory.status[0]
    states = memory.states
    slots = memory.slots
    newest: int = status.states
    key = 0
    for column in range(states.shape[1]):
        key = key * 1_000_003 + states[newest, column]
    slot = scramble(key) & (len(slots) - 1)
    while slots[slot] != EMPTY:
        state = int64(slots[slot])
        differences = 0
        for column in range(states.shape[1]):
            differences |= states[state, column] ^ states[newest, column]
        if not differences:
            return int(state)
        slot = (slot + 1) & (len(slots) - 1)
    slots[slot] = newest
    status.states += 1
    return newest
