"""A cache of the predictor's and the LMs' states, so that they read a transcript once however many paths spell it."""

from collections.abc import Callable, Sequence

import numpy as np

from phonebeam.compiled.jit import NONE, with_fixed_types
from phonebeam.transducer import slots
from phonebeam.transducer.boosting import START
from phonebeam.transducer.fusion import Scorer
from phonebeam.transducer.paths import Indices, Paths
from phonebeam.transducer.row_table import Rows, RowTable
from phonebeam.transducer.slots import KEY, PARENT, TOKEN

_MIN_CAPACITY = 128

_look_up = with_fixed_types(slots.look_up)


class StateCache:
    """Tables with one slot for each transcript. The utterances of a batch share them."""

    def __init__(self, scorer: Scorer, zero_frame: Rows) -> None:
        """`zero_frame` is what the joint sees of an encoder frame of zeros."""
        self._scorer = scorer
        self._zero_frame = zero_frame
        self._booster = scorer.booster
        if self._booster and not self._booster.is_active:
            self._booster = None
        outputs, states = scorer.predict(np.array([scorer.model.pieces.blank]), scorer.initial_states())
        self._predictions = RowTable(outputs[0])
        self._states = list(map(RowTable, states))
        self.bonuses = np.zeros((1, len(scorer.model.tokens)), np.float32)
        scorer.add_bonuses(self.bonuses, outputs, zero_frame)
        self._hotword_states = []
        if self._booster:
            self._hotword_states.append(START)
            self.bonuses[0] += self._booster.scores(START)
        self._transcripts = np.zeros((TOKEN + 1, 1), np.int64)
        self._buckets = np.empty(0, np.int64)
        self._used = 1  # slots that have a transcript
        self._filled = 1  # those of them that the models have read
        self._keep(np.array([0]), 0)

    def make_room(self, count: int, live: Callable[[], Sequence[Paths]]) -> None:
        """Have slots free for `count` paths. If need be, transcripts that no live path needs are evicted."""
        if self._used + count > len(self.bonuses):
            needed = np.concatenate([paths[column] for paths in live() for column in ("key", "parent_key")])
            self._keep(np.flatnonzero(np.isin(self._transcripts[KEY, : self._filled], needed)), count)

    def look_up(self, paths: Paths, requests: Indices, first_frame: int) -> int:
        """Give each path its slot, and list those that the joint must score. Returns their number.

        Row 0 of `requests` gets their slots, and row 1 their frames, counted from `first_frame`.
        """
        self._used, count = _look_up(paths, self._transcripts, self._buckets, self._used, requests, first_frame)
        return int(count)

    def predictions(self, wanted: Indices) -> Rows:
        """The predictor's outputs in these slots. The models first read the transcripts that are new."""
        if self._filled < self._used:
            self._fill(slice(self._filled, self._used))
            self._filled = self._used
        return self._predictions.read(wanted)

    def _fill(self, new: slice) -> None:
        parents = self._transcripts[PARENT, new]
        tokens = self._transcripts[TOKEN, new]
        outputs, states = self._scorer.predict(tokens, [table.read(parents) for table in self._states])
        self._predictions.write(new, outputs[0])
        for index, table in enumerate(self._states):
            table.write(new, states[index])
        if self._scorer.has_bonuses or self._booster:
            self.bonuses[new] = 0
            self._scorer.add_bonuses(self.bonuses[new], outputs, self._zero_frame)
        if self._booster:
            for slot, (parent, token) in enumerate(zip(parents.tolist(), tokens.tolist(), strict=True), new.start):
                _, state = self._booster.step(self._hotword_states[parent], token)
                self._hotword_states[slot:] = [state]
                self.bonuses[slot] += self._booster.scores(state)

    def _keep(self, kept: Indices, room: int) -> None:
        """Move these slots to the front, and free the others."""
        self._used = len(kept)
        self._filled = len(kept)
        capacity = max(_MIN_CAPACITY, len(self.bonuses))
        while capacity < 2 * (len(kept) + room):
            capacity *= 2
        for table in (self._predictions, *self._states):
            table.keep(kept, capacity)
        bonuses = RowTable(self.bonuses)
        bonuses.keep(kept, capacity)
        self.bonuses = bonuses.rows
        if self._booster:
            self._hotword_states = [self._hotword_states[slot] for slot in kept]
        keys = self._transcripts[KEY, kept]
        self._transcripts = np.empty((TOKEN + 1, capacity), np.int64)
        self._transcripts[KEY, : len(kept)] = keys
        self._buckets = np.full(2 * capacity, NONE, np.int64)
        slots.fill_buckets(self._transcripts, self._buckets, len(kept))
