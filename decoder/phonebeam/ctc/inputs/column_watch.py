"""A stream's column order, worked out from its first frames while they are held for decoding again."""

import numpy as np

from phonebeam.core.frames import Frames
from phonebeam.ctc.inputs.column_evidence import Candidate, OrderEvidence, OrderTables
from phonebeam.ctc.inputs.column_finder import ColumnFinder
from phonebeam.ctc.inputs.columns import Columns

_MOST_CHANGES = 400  # of the likeliest column; if the order is not clear by then, the search decides
_MOST_HELD_FRAMES = 100_000


class ColumnWatch:
    """For one utterance. Until it is settled, `order` is a guess, and no word may be promised."""

    def __init__(self, finder: ColumnFinder, tables: OrderTables, favourite: Candidate | None) -> None:
        self._finder, self._evidence = finder, OrderEvidence(tables, favourite)
        self.favourite, self.is_settled = favourite, False
        self.order: Columns = finder.order_of(self._evidence.leader())
        self.first_held = self._frames = 0
        self._held: list[Frames] = []

    def held(self) -> Frames:
        """The frames from `first_held` on, as they came."""
        return np.concatenate(self._held)

    def see(self, frames: Frames) -> None:
        if self._frames - self.first_held > _MOST_HELD_FRAMES and self._evidence.changes <= 1:
            self._held, self.first_held = [], self._frames  # nothing has been said yet
        self._held.append(frames.copy())  # the caller may reuse its buffer
        self._frames += len(frames)
        self._evidence.see(frames, until_clear=True)
        self.order = self._finder.order_of(self._evidence.leader())
        is_overdue = self._evidence.changes > _MOST_CHANGES or (
            self._evidence.changes > 1 and self._frames - self.first_held > 2 * _MOST_HELD_FRAMES
        )
        if self._evidence.is_clear or is_overdue:
            self.settle()

    def settle(self) -> None:
        """Take the best order for the frames so far."""
        self.order, self.is_settled = self._finder.choose(self._evidence, [self.held()]), True
        if self._evidence.is_clear:
            self.favourite = self._evidence.leader()
