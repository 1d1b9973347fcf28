"""What the models made of each transcript in the beams, so that they read it once however many paths spell it."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from phonebeam.core.jit import Records
from phonebeam.transducer.boosting import START
from phonebeam.transducer.fusion import Reading, Scorer

_FIRST_CAPACITY = 32


class Memories:
    """Tables with one slot for each transcript. The utterances of a batch share them."""

    def __init__(self, scorer: Scorer, zero_frame: Tensor) -> None:
        """`zero_frame` is what the joint sees of an encoder frame of zeros."""
        self._scorer, self._zero_frame = scorer, zero_frame
        self._booster = scorer.booster if scorer.booster and scorer.booster.is_active else None
        start = scorer.read(torch.tensor([scorer.model.pieces.blank]), scorer.initial_states(), zero_frame)
        self._tables = _enlarged(start, _FIRST_CAPACITY)
        self._slots = {0: 0}  # by the transcript's key
        self._free = list(range(1, _FIRST_CAPACITY))
        self._hotword_states = {0: START}  # by slot
        if self._booster:
            self._tables.bonuses[0] += self._booster.scores(START)

    @property
    def bonuses(self) -> NDArray[np.float32]:
        return self._tables.bonuses

    def predictions(self, slots: NDArray[np.int64]) -> Tensor:
        return _rows(self._tables.prediction, torch.from_numpy(slots))

    def slots_of(self, active: Iterable[Records], live: Callable[[], Iterable[Records]]) -> NDArray[np.int64]:
        """The slot of each active path. To make room, transcripts that no live path needs are forgotten."""
        wanted = [path[:3] for paths in active for path in paths.tolist()]
        new = {key: (parent_key, token) for key, parent_key, token in wanted if key not in self._slots}
        if new:
            if len(new) > len(self._free):
                self._make_room(live())
            self._remember(new)
        return np.array([self._slots[key] for key, _, _ in wanted])

    def _remember(self, new: dict[int, tuple[int, int]]) -> None:
        tables, slots = self._tables, [self._free.pop() for _ in new]
        parents, tokens = [self._slots[key] for key, _ in new.values()], [token for _, token in new.values()]
        sources, places, labels = torch.from_numpy(np.array([parents, slots, tokens])).unbind()
        before = [tuple(_rows(table, sources) for table in state) for state in tables.states]
        reading = self._scorer.read(labels, before, self._zero_frame)
        for table, rows in zip(_tensors(tables), _tensors(reading), strict=True):
            table.index_copy_(0, places.to(table.device), rows)
        tables.bonuses[slots] = reading.bonuses
        if self._booster:
            for slot, parent, token in zip(slots, parents, tokens, strict=True):
                _, self._hotword_states[slot] = self._booster.step(self._hotword_states[parent], token)
                tables.bonuses[slot] += self._booster.scores(self._hotword_states[slot])
        self._slots.update(zip(new, slots, strict=True))

    def _make_room(self, live: Iterable[Records]) -> None:
        needed = {key for paths in live for column in ("key", "parent_key") for key in paths[column].tolist()}
        self._slots = {key: slot for key, slot in self._slots.items() if key in needed}
        if 2 * len(needed) > len(self.bonuses):
            self._tables = _enlarged(self._tables, 4 * len(needed))
        self._free = list(set(range(len(self.bonuses))) - set(self._slots.values()))


def _rows(table: Tensor, slots: Tensor) -> Tensor:
    return table.index_select(0, slots.to(table.device))


def _tensors(reading: Reading) -> list[Tensor]:
    return [reading.prediction, *(part for state in reading.states for part in state)]


def _enlarged(tables: Reading, capacity: int) -> Reading:
    def larger(table: Tensor) -> Tensor:
        new = table.new_empty(capacity, *table.shape[1:])
        new[: len(table)] = table
        return new

    states = [tuple(map(larger, state)) for state in tables.states]
    return Reading(larger(tables.prediction), states, larger(torch.from_numpy(tables.bonuses)).numpy())
