"""One thread's use of a word model: the memory that compiled scoring needs, and the answers of hash binaries."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import with_fixed_types
from phonebeam.ngram import scoring
from phonebeam.ngram.hash_binary import HashBinary
from phonebeam.ngram.kenlm_binary import damaged
from phonebeam.ngram.scoring import ANSWER, EMPTY, MEMO_ENTRY, STATUS, NgramMemory
from phonebeam.ngram.word_model import WordModel

START_STATE = 0

_FIRST_STATES = 1 << 12
_SLOTS_PER_STATE = 2

_score_all = with_fixed_types(scoring.score_all)


class _HashStates:
    """Numbers for the states of one hash binary."""

    def __init__(self, model: HashBinary) -> None:
        self.model = model
        self.states = [model.start]
        self._numbers = {model.start: 0}

    def number(self, state: Hashable) -> int:
        number = self._numbers.setdefault(state, len(self.states))
        if number == len(self.states):
            self.states.append(state)
        return number


class NgramScorer:
    """Scores words after states, which are numbers. A sentence begins in `START_STATE`.

    `memo_entries` must be a power of two.
    """

    memory: NgramMemory

    def __init__(self, model: WordModel, memo_entries: int = 1) -> None:
        self.model = model
        self._status = np.array([(0, EMPTY)], STATUS)
        self._memo = np.zeros(memo_entries, MEMO_ENTRY)
        self._answers = np.zeros((0, len(model.files)), ANSWER)
        self._forget_states()

    @property
    def state_count(self) -> int:
        return int(self.memory.status[0]["states"])

    def score(self, states: Sequence[int], words: Sequence[int]) -> tuple[list[float], list[int]]:
        """Each word's log10 score after its state, and the states that follow."""
        queries = np.array([states, words], np.int32).T.copy()
        results = np.empty(len(queries), ANSWER)
        self.make_room(len(queries))
        self.ask_hash_binaries(queries)
        _score_all(self.model.tables, self.memory, queries, results)
        self.check_for_damage()
        return results["score"].tolist(), results["next_state"].tolist()

    def ask_hash_binaries(self, queries: NDArray[np.int32]) -> None:
        """Fill in the hash binaries' answers for rows of a state and a word."""
        tables = self.model.tables
        if self._hashed and len(queries) > len(self._answers):
            self._answers = np.zeros((2 * len(queries), len(tables.parts)), ANSWER)
            self.memory = self.memory._replace(answers=self._answers)
        for part_index, hash_states in self._hashed.items():
            numbers = self.memory.states[queries[:, 0], self._column_of(part_index)].tolist()
            file_ids = tables.file_ids[queries[:, 1], part_index].tolist()
            scores, following = hash_states.model.score([hash_states.states[number] for number in numbers], file_ids)
            answers = self._answers[: len(queries), part_index]
            answers["score"] = scores
            answers["next_state"] = list(map(hash_states.number, following))

    def check_for_damage(self) -> None:
        """Raise ModelError if scoring has run into a part of a file that cannot be right."""
        part_index = self.memory.status[0]["damaged_part"]
        if part_index != EMPTY:
            raise damaged(self.model.files[part_index].path, "one of its n-grams has an impossible score or pointer")

    def make_room(self, new_states: int) -> bool:
        """Make room for more states, and return whether there was too little. States keep their numbers."""
        rows = self.memory.states[: self.state_count]
        is_full = len(rows) + new_states >= len(self.memory.states)
        if is_full:
            self._allocate(rows, len(rows) + new_states)
        return is_full

    def keep_only(self, states: NDArray[np.int32]) -> NDArray[np.int32]:
        """Forget the memo and all other states. Returns the new numbers of these."""
        rows = self.memory.states[states]
        earlier = self._hashed
        self._forget_states()
        for part_index, hash_states in self._hashed.items():
            numbers = rows[:, self._column_of(part_index)]
            numbers[:] = [hash_states.number(earlier[part_index].states[number]) for number in numbers.tolist()]
        self.make_room(len(rows))
        return self._add(rows)

    def _forget_states(self) -> None:
        self._hashed: dict[int, _HashStates] = {}
        for part_index, file in enumerate(self.model.files):
            if isinstance(file.source, HashBinary):
                self._hashed[part_index] = _HashStates(file.source)
        self._memo["key"] = EMPTY
        self._allocate(self.model.start_state[None], 0)

    def _allocate(self, rows: NDArray[np.int32], needed: int) -> None:
        self._status["states"] = 0
        size = max(1 << needed.bit_length(), _FIRST_STATES)
        states = np.empty((size, rows.shape[1]), np.int32)
        slots = np.full(size * _SLOTS_PER_STATE, EMPTY, np.int32)
        self.memory = NgramMemory(self._status, states, slots, self._memo, self._answers)
        self._add(rows)

    def _add(self, rows: NDArray[np.int32]) -> NDArray[np.int32]:
        numbers = np.empty(len(rows), np.int32)
        scoring.add_states(self.memory, rows, numbers)
        return numbers

    def _column_of(self, part_index: int) -> int:
        return int(self.model.tables.parts[part_index]["first_column"])
