"""A stream's column order: stated, or worked out from its first frames while they are held for decoding again."""

from typing import NamedTuple, Protocol

import numpy as np

from phonebeam.core.frames import Frames
from phonebeam.ctc.inputs.blank_column import BlankEvidence, blank_order
from phonebeam.ctc.inputs.column_evidence import Candidate, OrderEvidence, OrderTables
from phonebeam.ctc.inputs.column_finder import ColumnFinder
from phonebeam.ctc.inputs.columns import MODEL_ORDER, Columns
from phonebeam.ctc.model.model import Model

_MAX_CHANGES = 400  # of the likeliest column; if the order is not clear by then, the search decides
_MAX_HELD_FRAMES = 100_000
_MAX_BLANK_FRAMES = 3000


class HeldFrames(NamedTuple):
    """Frames to decode again, as they came, because their order has turned out to be another."""

    first_frame: int
    frames: Frames


class ColumnOrder(Protocol):
    """For one utterance. Until it is settled, `order` is a guess, and no word may be called stable."""

    order: Columns
    is_settled: bool

    def see(self, frames: Frames) -> HeldFrames | None:
        """Take the next frames. If that changes the order, return them with the earlier ones."""

    def settle(self) -> HeldFrames | None:
        """Take the best order for the frames so far. If that is another, return them."""

    def for_next_utterance(self) -> "ColumnOrder": ...


class StatedOrder:
    is_settled = True

    def __init__(self, order: Columns) -> None:
        self.order = order

    def see(self, frames: Frames) -> None:
        return None

    def settle(self) -> None:
        return None

    def for_next_utterance(self) -> "StatedOrder":
        return self


class BlankWatch:
    """Works out where a stream of letters or word pieces has its blank."""

    def __init__(self, model: Model, order: Columns = MODEL_ORDER) -> None:
        self._model = model
        self._evidence = BlankEvidence(model)
        self._held: list[Frames] = []
        self.order = order
        self.is_settled = self._evidence.is_enough

    def see(self, frames: Frames) -> HeldFrames | None:
        if self.is_settled or not len(frames):
            return None
        self._held.append(frames.copy())
        self._evidence.see(frames)
        if self._evidence.is_enough or len(self._evidence.path) > _MAX_BLANK_FRAMES:
            return self.settle()
        return None

    def settle(self) -> HeldFrames | None:
        if self.is_settled or not self._held:
            return None
        self.is_settled = True
        before = self.order
        # An utterance that shows nothing keeps the order of the last one.
        if self._evidence.is_enough or before.indices is None:
            self.order = blank_order([self._evidence], self._model)
        held = self._held
        self._held = []
        if self.order.indices == before.indices:
            return None
        return HeldFrames(0, np.concatenate(held))

    def for_next_utterance(self) -> "BlankWatch":
        return BlankWatch(self._model, self.order if self.order.indices else MODEL_ORDER)


class ColumnWatch:
    """Works out a stream's order. `previous` is the order that an earlier utterance showed clearly."""

    def __init__(self, finder: ColumnFinder, tables: OrderTables, previous: Candidate | None = None) -> None:
        self._finder = finder
        self._tables = tables
        self._previous = previous
        self._evidence = OrderEvidence(tables, previous)
        self._held: list[Frames] = []
        self._first_held = 0
        self._frames = 0
        self.order = finder.order_of(self._evidence.leader())
        self.is_settled = False

    def see(self, frames: Frames) -> HeldFrames | None:
        if self.is_settled or not len(frames):
            return None
        if self._frames - self._first_held > _MAX_HELD_FRAMES and self._evidence.changes <= 1:
            self._held = []  # nothing has been said yet
            self._first_held = self._frames
        self._held.append(frames.copy())  # the caller may reuse its buffer
        self._frames += len(frames)
        self._evidence.see(frames, until_clear=True)
        holds_too_much = self._evidence.changes > 1 and self._frames - self._first_held > 2 * _MAX_HELD_FRAMES
        if self._evidence.is_clear or self._evidence.changes > _MAX_CHANGES or holds_too_much:
            return self.settle()
        return self._change_to(self._finder.order_of(self._evidence.leader()))

    def settle(self) -> HeldFrames | None:
        if self.is_settled or not self._held:
            return None
        self.is_settled = True
        if self._evidence.is_clear:
            self._previous = self._evidence.leader()
        return self._change_to(self._finder.choose(self._evidence, [np.concatenate(self._held)]))

    def for_next_utterance(self) -> "ColumnWatch":
        return ColumnWatch(self._finder, self._tables, self._previous)

    def _change_to(self, order: Columns) -> HeldFrames | None:
        is_new = order.indices != self.order.indices
        self.order = order
        if is_new:
            return HeldFrames(self._first_held, np.concatenate(self._held))
        return None
