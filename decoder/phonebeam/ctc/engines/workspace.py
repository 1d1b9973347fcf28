"""The arrays of a search and its memo of n-gram scores, reused from one utterance to the next."""

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.dtypes import StructType
from phonebeam.ctc.kernel.graph import TOKEN_BITS
from phonebeam.ctc.kernel.guess_tree import keep_guesses
from phonebeam.ctc.kernel.moves import SOURCES_AT_ONCE
from phonebeam.ctc.kernel.records import (
    ALIGNMENT,
    GUESS,
    HYPOTHESIS,
    LATTICE_NODE,
    MOVE,
    NODE,
    OPENING,
    PROGRESS,
    WORD_END,
    Beam,
    BeamHypothesis,
    GuessNode,
    LatticeNode,
    SearchProgress,
)
from phonebeam.ctc.kernel.tokens import OPENINGS_PER_TOKEN, SCORE_STEPS
from phonebeam.ngram.scorer import NgramScorer
from phonebeam.ngram.word_model import WordModel

_MEMO_ENTRIES = 1 << 18
_MAX_LM_STATES = 300_000
_FIRST_CANDIDATES = 1 << 11
_FIRST_LATTICE_NODES = 1 << 15
_FIRST_GUESSES = 1 << 12
_BUCKETS_PER_CANDIDATE = 4


class Workspace:
    """The search's working memory, for one utterance at a time. Its memo changes the speed, never the result."""

    def __init__(self, ngram: WordModel, token_count: int) -> None:
        self.scorer = NgramScorer(ngram, _MEMO_ENTRIES)
        self._token_count = token_count
        hypotheses = np.zeros(_FIRST_CANDIDATES, HYPOTHESIS)
        lattice = np.zeros(_FIRST_LATTICE_NODES, LATTICE_NODE)
        self._allocate(np.zeros(1, PROGRESS), hypotheses, lattice, np.zeros(_FIRST_GUESSES, GUESS))
        self.progress = self.beam.progress[0]

    @property
    def hypotheses(self) -> NDArray[BeamHypothesis]:
        return self.beam.hypotheses[: self.progress["hypotheses"]]

    @property
    def lattice(self) -> NDArray[LatticeNode]:
        return self.beam.lattice[: self.progress["lattice_nodes"]]

    @property
    def guesses(self) -> NDArray[GuessNode]:
        return self.beam.guesses[: self.progress["guesses"]]

    def begin(self, root: int, width: float, guess_state: int) -> None:
        """Start a sentence."""
        beam = self.beam
        for records in (beam.progress, beam.hypotheses, beam.lattice, beam.guesses):
            records[0] = 0
        beam.guesses[0]["state"] = guess_state
        first = beam.hypotheses[0]
        first["node"] = root
        first["token"] = root
        first["in_token"]["score"] = -np.inf
        self.progress["hypotheses"] = 1
        self.progress["lattice_nodes"] = 1
        self.progress["guesses"] = 1
        self.progress["width"] = width
        self.progress["exact"]["token"] = root
        self.limit_memory()

    def grow(self) -> None:
        """Enlarge whatever may have run out: the n-gram's states, else the guesses or the lattice, else the rest."""
        beam = self.beam
        if self.scorer.make_room(len(beam.word_ends)):
            return
        hypotheses = beam.hypotheses
        lattice = beam.lattice
        guesses = beam.guesses
        if self.progress["needs_guesses"]:
            guesses = _doubled(guesses)
            self.progress["needs_guesses"] = False
        elif len(lattice) - len(self.lattice) < 8 * len(hypotheses):
            lattice = _doubled(lattice)
        else:
            hypotheses = _doubled(hypotheses)
        self._allocate(beam.progress, hypotheses, lattice, guesses)

    def keep_only_guesses(self, *references: tuple[NDArray[np.integer], int]) -> None:
        """Drop the guesses that none of these ids refers to, and renumber the ids. Call it between frames.

        Each array of trie nodes or of words comes with the id from which they refer to guesses.
        """
        moved = np.zeros(len(self.guesses), np.int32)
        for ids, first in references:
            moved[ids[ids >= first] - first] = 1
        self.progress["guesses"] = keep_guesses(self.guesses, moved)
        for ids, first in references:
            ids[ids >= first] = first + moved[ids[ids >= first] - first]

    def limit_memory(self) -> None:
        """Between frames, forget old n-gram states once there are many."""
        if self.scorer.state_count > _MAX_LM_STATES:
            self.hypotheses["lm_state"] = self.scorer.keep_only(self.hypotheses["lm_state"])

    def _allocate(
        self,
        progress: NDArray[SearchProgress],
        hypotheses: NDArray[BeamHypothesis],
        lattice: NDArray[LatticeNode],
        guesses: NDArray[GuessNode],
    ) -> None:
        size = len(hypotheses)
        self.beam = Beam(
            progress=progress,
            hypotheses=hypotheses,
            candidates=np.zeros(size, HYPOTHESIS),
            buckets=np.zeros(size * _BUCKETS_PER_CANDIDATE, np.int32),
            joined=np.zeros(size, ALIGNMENT),
            tokens=np.zeros(self._token_count, np.uint32),
            token_keys=np.zeros(self._token_count, np.int64),
            tokens_within=np.zeros(SCORE_STEPS, np.int64),
            first_with_bit=np.zeros(TOKEN_BITS, np.int32),
            next_with_bit=np.zeros(self._token_count, np.int32),
            openings=np.zeros(OPENINGS_PER_TOKEN * self._token_count, OPENING),
            sources=np.zeros(size, np.uint32),
            moves=np.zeros(SOURCES_AT_ONCE * OPENINGS_PER_TOKEN * self._token_count, MOVE),
            scratch=np.zeros(size),
            word_ends=np.zeros(size, WORD_END),
            queries=np.zeros((size, 2), np.int32),
            lattice=lattice,
            guesses=guesses,
            childless_node=np.zeros(1, NODE),
        )


def _doubled(records: NDArray[StructType]) -> NDArray[StructType]:
    larger = np.zeros(2 * len(records), records.dtype)
    larger[: len(records)] = records
    return larger
