"""The arrays of a search and its memo of n-gram scores, reused from one utterance to the next."""

import itertools
import struct
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from phonebeam.lm.mixture import WordModel
from phonebeam.lm.ngram import State
from phonebeam.search.records import (
    HYPOTHESIS,
    LATTICE_NODE,
    MEMO_ENTRY,
    NONE,
    PROGRESS,
    WORD_END,
    Beam,
    Records,
)

_MEMO_ENTRIES = 1 << 18
_MAX_LM_STATES = 300_000
_FIRST_CANDIDATES = 1 << 11
_FIRST_LATTICE_NODES = 1 << 15
_SLOTS_PER_CANDIDATE = 4


class Workspace:
    """Used by one utterance at a time. What the memo holds changes the speed, never the result."""

    _states: list[State]
    _state_numbers: dict[State, int]

    def __init__(self, ngram: WordModel, token_count: int) -> None:
        self._ngram = ngram
        self._token_count = token_count
        self._allocate(
            np.zeros(1, PROGRESS),
            np.zeros(_FIRST_CANDIDATES, HYPOTHESIS),
            np.zeros(_MEMO_ENTRIES, MEMO_ENTRY),
            np.zeros(_FIRST_LATTICE_NODES, LATTICE_NODE),
        )
        self.progress = self.beam.progress[0]
        self._forget_scores()

    @property
    def hypotheses(self) -> Records:
        return self.beam.hypotheses[: self.progress["hypotheses"]]

    @property
    def lattice(self) -> Records:
        return self.beam.lattice[: self.progress["lattice_nodes"]]

    def begin(self, root: int, width: float) -> None:
        """Start a sentence."""
        beam = self.beam
        beam.progress[0] = beam.hypotheses[0] = beam.lattice[0] = 0
        beam.hypotheses[0]["node"] = root
        beam.hypotheses[0]["in_token"]["score"] = -np.inf
        self.progress["hypotheses"] = self.progress["lattice_nodes"] = 1
        self.progress["width"] = width
        self.limit_memory()

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Undo whatever frames are run inside. They only add to the lattice, so its count is enough."""
        progress, hypotheses = self.beam.progress.copy(), self.hypotheses.copy()
        try:
            yield
        finally:
            self.beam.progress[:] = progress
            self.hypotheses[:] = hypotheses

    def answer(self, count: int) -> None:
        """Score the kernel's queries."""
        beam, states = self.beam, self._states
        queries = beam.queries[: 2 * count].tolist()
        scores, following = self._ngram.score(map(states.__getitem__, queries[::2]), queries[1::2])
        # A state's number is the place where it first appeared.
        numbers = map(self._state_numbers.setdefault, following, itertools.count(len(states)))
        struct.pack_into(f"{2 * count}d", beam.answers.data, 0, *scores, *numbers)  # faster than NumPy for short lists
        states += following

    def grow(self) -> None:
        """Enlarge the lattice if it may have been what ran out, and otherwise the other arrays."""
        beam = self.beam
        hypotheses, lattice = beam.hypotheses, beam.lattice
        if len(lattice) - len(self.lattice) < 8 * len(hypotheses):
            lattice = _doubled(lattice)
        else:
            hypotheses = _doubled(hypotheses)
        self._allocate(beam.progress, hypotheses, beam.memo, lattice)

    def limit_memory(self) -> None:
        """Between frames, forget old n-gram states once there are many."""
        if len(self._states) > _MAX_LM_STATES:
            live = [self._states[number] for number in self.hypotheses["lm_state"].tolist()]
            self._forget_scores()
            numbers = self._state_numbers
            self.hypotheses["lm_state"] = [numbers.setdefault(state, len(numbers)) for state in live]
            self._states = list(numbers)

    def _forget_scores(self) -> None:
        self._states = [self._ngram.start]
        self._state_numbers = {self._ngram.start: 0}
        self.beam.memo["key"] = NONE

    def _allocate(self, progress: Records, hypotheses: Records, memo: Records, lattice: Records) -> None:
        size = len(hypotheses)
        self.beam = Beam(
            progress=progress,
            hypotheses=hypotheses,
            candidates=np.zeros(size, HYPOTHESIS),
            slots=np.zeros(size * _SLOTS_PER_CANDIDATE, np.int32),
            scratch=np.zeros(max(size, self._token_count)),
            word_ends=np.zeros(size, WORD_END),
            queries=np.zeros(2 * size, np.int32),
            answers=np.zeros(2 * size),
            memo=memo,
            lattice=lattice,
        )


def _doubled(records: Records) -> Records:
    larger = np.zeros(2 * len(records), records.dtype)
    larger[: len(records)] = records
    return larger
