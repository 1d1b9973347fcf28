"""A cache of the predictor's and the LMs' states, so that they read a transcript once however many paths spell it."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from phonebeam.transducer.boosting import START
from phonebeam.transducer.fusion import Scorer
from phonebeam.transducer.paths import Paths
from phonebeam.transducer.row_table import RowTable

_FIRST_CAPACITY = 64


class StateCache:
    """Tables with one slot for each transcript. The utterances of a batch share them."""

    def __init__(self, scorer: Scorer, zero_frame: Tensor) -> None:
        """`zero_frame` is what the joint sees of an encoder frame of zeros."""
        self._scorer = scorer
        self._zero_frame = zero_frame
        self._booster = scorer.booster
        if self._booster and not self._booster.is_active:
            self._booster = None
        start = scorer.predict(torch.tensor([scorer.model.pieces.blank]), scorer.initial_states(), zero_frame)
        self.predictions = RowTable(start.prediction.detach())
        self._states = [[RowTable(part.detach()) for part in state] for state in start.states]
        self.bonuses = start.bonuses
        self._hotword_states = {0: START}  # by slot
        if self._booster:
            self.bonuses[0] += self._booster.scores(START)
        self._enlarge(_FIRST_CAPACITY)
        self._slots = {0: 0}  # by the transcript's key
        self._free = list(range(1, _FIRST_CAPACITY))

    def slots_of(self, active: Iterable[Paths], live: Callable[[], Iterable[Paths]]) -> NDArray[np.int64]:
        """The slot of each active path. To make room, transcripts that no live path needs are evicted."""
        wanted = [path[:3] for paths in active for path in paths.tolist()]
        new = {key: (parent_key, token) for key, parent_key, token in wanted if key not in self._slots}
        if new:
            if len(new) > len(self._free):
                self._make_room(live())
            self._add(new)
        return np.array([self._slots[key] for key, _, _ in wanted])

    def _add(self, new: dict[int, tuple[int, int]]) -> None:
        rows = [(self._free.pop(), self._slots[parent_key], token) for parent_key, token in new.values()]
        slots, parents, tokens = np.array(rows).T.copy()
        parent_states = [tuple([table.read(parents) for table in state]) for state in self._states]
        predicted = self._scorer.predict(torch.from_numpy(tokens), parent_states, self._zero_frame)
        self.predictions.write(slots, predicted.prediction)
        for tables, state in zip(self._states, predicted.states, strict=True):
            for table, part in zip(tables, state, strict=True):
                table.write(slots, part)
        self.bonuses[slots] = predicted.bonuses
        for key, (slot, parent, token) in zip(new, rows, strict=True):
            self._slots[key] = slot
            if self._booster:
                _, self._hotword_states[slot] = self._booster.step(self._hotword_states[parent], token)
                self.bonuses[slot] += self._booster.scores(self._hotword_states[slot])

    def _make_room(self, live: Iterable[Paths]) -> None:
        needed = {key for paths in live for column in ("key", "parent_key") for key in paths[column].tolist()}
        self._slots = {key: slot for key, slot in self._slots.items() if key in needed}
        if 2 * len(needed) > len(self.bonuses):
            self._enlarge(4 * len(needed))
        self._free = list(set(range(len(self.bonuses))) - set(self._slots.values()))

    def _enlarge(self, capacity: int) -> None:
        self.predictions = RowTable(self.predictions.tensor, capacity)
        self._states = [[RowTable(table.tensor, capacity) for table in state] for state in self._states]
        self.bonuses = RowTable(torch.from_numpy(self.bonuses), capacity).tensor.numpy()
