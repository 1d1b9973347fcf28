"""Word scores for compiled code: one model or a mixture, with numbered states and a memo of earlier answers."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import pair, scramble
from phonebeam.compiled.jit import Record, Records, compiled_in_place, inlined, record_type
from phonebeam.ngram.packed_trie import prefetch_bigram, score_word
from phonebeam.ngram.word_hashes import UNKNOWN_ID

MISSING, SENTENCE_END = 0, 1  # word ids of a mixture; the lexicon's words come after them
EMPTY = -1
SCORE_LIMIT = 1000.0  # log10; a lower score counts as this, and a higher one shows that a file is damaged
NO_PROBABILITY = 1e-300

# One model of a mixture. A hash binary has no levels, and its state is a single number that Python gives it.
PART = record_type(
    first_level="i8",
    level_end="i8",
    first_column="i8",  # of its state, within the mixture's
    column_end="i8",
    weight="f8",
    missing_score="f8",  # of a word that it lacks, before back-off
    missing_offset="f8",  # from its <unk> to that score
    scores_missing="?",  # the part with the most words also scores those that no part has
)

MEMO_ENTRY = record_type(key="i8", score="f4", next_state="i4")
ANSWER = record_type(score="f4", next_state="i4")
STATUS = record_type(states="i8", damaged_part="i8")


class NgramTables(NamedTuple):
    """A mixture's read-only arrays."""

    parts: Records
    levels: Records
    own_ids: NDArray[np.int32]  # [word, part]


class NgramMemory(NamedTuple):
    """One thread's changing arrays. What they hold changes the speed, never a score."""

    status: Records
    states: NDArray[np.int32]  # a row for each state's number
    slots: NDArray[np.int32]  # a hash table of those numbers
    memo: Records
    answers: Records  # [query, part], from the hash binaries


@inlined
def memo_entry(memory: NgramMemory, state: int, word: int) -> Record:
    """The place of an answer in the memo. The answer is there if the entry's key is `pair(state, word)`."""
    return memory.memo[scramble(pair(state, word)) & (len(memory.memo) - 1)]


@inlined
def has_room_for_states(memory: NgramMemory, count: int) -> bool:
    return bool(memory.status[0].states + count < len(memory.states))


@inlined
def prefetch_words(tables: NgramTables, memory: NgramMemory, queries: NDArray[np.int32]) -> None:
    """Start the first reads for rows of a state and a word. They mostly miss the cache, and here they overlap."""
    for place in range(len(tables.parts)):
        part = tables.parts[place]
        for query in range(len(queries) if part.level_end - part.first_level > 1 else 0):
            last_word = memory.states[queries[query, 0], part.first_column] + 0
            prefetch_bigram(tables.levels[part.first_level :], last_word, tables.own_ids[queries[query, 1], place] + 0)


@inlined
def score_anew(tables: NgramTables, memory: NgramMemory, state: int, word: int, query: int) -> Record:
    """Score a word and return its memo entry. Row `query` of the answers must hold those of any hash binaries."""
    status = memory.status[0]
    before, after = memory.states[state], memory.states[status.states]
    score, probability = 0.0, NO_PROBABILITY
    for place in range(len(tables.parts)):
        part, own_id = tables.parts[place], tables.own_ids[word, place] + 0
        first, end = part.first_column, part.column_end
        if part.first_level < part.level_end:
            levels = tables.levels[part.first_level : part.level_end]
            score = score_word(levels, before[first:end], own_id, after[first:end])
        else:
            score, after[first] = memory.answers[query, place].score, memory.answers[query, place].next_state
        if not score < SCORE_LIMIT:
            status.damaged_part, score = place, 0.0
        score = max(score, -SCORE_LIMIT)
        if own_id == UNKNOWN_ID:
            # Only the back-off cost counts: n-grams that hold <unk> must not make every missing word likely.
            score = min(score + part.missing_offset, part.missing_score)
        if len(tables.parts) > 1 and (own_id != UNKNOWN_ID or (word == MISSING and part.scores_missing)):
            probability += part.weight * math.exp(min(score, 100.0) * math.log(10))
    entry = memo_entry(memory, state, word)
    entry.key, entry.next_state = pair(state, word), _number_newest(memory)
    entry.score = score if len(tables.parts) == 1 else math.log10(probability)
    return entry


@compiled_in_place
def score_all(tables: NgramTables, memory: NgramMemory, queries: NDArray[np.int32], results: Records) -> None:
    """Write an `ANSWER` for each row of a state and a word."""
    for query in range(len(queries)):
        entry = score_anew(tables, memory, queries[query, 0] + 0, queries[query, 1] + 0, query)
        results[query].score, results[query].next_state = entry.score, entry.next_state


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
    status, states, slots = memory.status[0], memory.states, memory.slots
    newest: int = status.states
    key = 0
    for column in range(states.shape[1]):
        key = key * 1_000_003 + states[newest, column]
    slot = scramble(key) & (len(slots) - 1)
    while slots[slot] != EMPTY:
        known, differences = slots[slot] + 0, 0
        for column in range(states.shape[1]):
            differences |= states[known, column] ^ states[newest, column]
        if not differences:
            return int(known)
        slot = (slot + 1) & (len(slots) - 1)
    slots[slot] = newest
    status.states += 1
    return newest
