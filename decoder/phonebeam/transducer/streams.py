"""Utterances under way, and the one loop that steps a batch of them together."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from phonebeam.compiled.jit import NONE, with_fixed_types
from phonebeam.core.errors import LogitsError
from phonebeam.transducer import searches
from phonebeam.transducer.arcs import ScoredArcs, empty_arcs
from phonebeam.transducer.fusion import Scorer, Scores
from phonebeam.transducer.paths import EMISSION, Emissions, Indices, Paths, first_path
from phonebeam.transducer.row_table import Rows, RowTable, concatenated
from phonebeam.transducer.searches import ACTIVE, FIRST_FRAME, LAST_FRAME, LIVE, PATHS, SETTLED
from phonebeam.transducer.state_cache import StateCache

_NO_END = 2**62
_FIRST_PATHS = 16  # room for the arcs of the widest beam would be gigabytes, and it seldom fills

_advance = with_fixed_types(searches.advance)
_emitted_between = with_fixed_types(searches.emitted_between)


class Stream:
    """One utterance's beam, and the frames that it may still read."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self.frames = 0
        self.ended = False
        self.cache: StateCache | None = None
        self.zero_frame: Rows = torch.zeros(0)  # what the joint sees of an encoder frame of zeros
        self._paths, self._shares = first_path(scorer.model.pieces.blank, scorer.options.tokens_per_frame)
        self.active_count = 1  # the paths that the next step moves
        self._emissions = np.empty(0, EMISSION)
        self._counts = np.zeros(PATHS + 1, np.int64)
        self._counts[ACTIVE] = 1
        self._counts[LIVE] = 1
        self._counts[PATHS] = 1
        self._counts[SETTLED] = NONE
        self._buffer = RowTable(torch.zeros(0))
        self._buffer_start = 0
        self._longest_arc = max((1, *scorer.model.durations))
        self._width: int | None = None
        self._requests = np.empty((2, scorer.options.beam_size), np.int64)
        self._tables = (scorer.settings, scorer.durations, scorer.model.pieces.plain_tokens)
        self._arcs = self._arcs_for(_FIRST_PATHS)

    @property
    def live(self) -> Paths:
        """Every path that has not reached the end."""
        return self._paths[: self._counts[LIVE]]

    @property
    def finished(self) -> Paths:
        """The paths that have reached the end."""
        return self._paths[self._counts[LIVE] : self._counts[PATHS]]

    @property
    def settled(self) -> int:
        """An emission that every live path has."""
        return int(self._counts[SETTLED])

    def emissions(self, last: int, after: int = NONE) -> Emissions:
        """The emissions of the path that ends in `last`, in order, from the one that follows `after`."""
        emissions: Emissions = self._emissions[_emitted_between(self._emissions, after, int(last))]
        return emissions

    @torch.inference_mode()
    def append(self, outputs: Tensor) -> None:
        """Add encoder outputs, and drop the frames that every path has passed."""
        if not len(outputs):
            return
        if self._width not in (None, outputs.shape[1]):
            raise LogitsError(f"These encoder outputs have {outputs.shape[1]} columns, earlier ones {self._width}.")
        projected = self.scorer.model.project(outputs)
        if self._width is None:
            self._width = outputs.shape[1]
            self._buffer = RowTable(projected[:0])
            self.zero_frame = self.scorer.model.project(torch.zeros_like(outputs[:1]))
        earliest = int(self._counts[FIRST_FRAME])
        needed = self._buffer.rows[earliest - self._buffer_start :]
        self._buffer = RowTable(concatenated([needed, projected]))
        self._buffer_start = earliest
        self.frames += len(outputs)

    def can_step(self) -> bool:
        """Before the end is known, only if no arc could reach it. So chunking never changes a step."""
        if self.ended:
            return self.active_count > 0 and self.frames > 0
        return bool(self._counts[LAST_FRAME] + self._longest_arc < self.frames)

    def request(self, cache: StateCache) -> tuple[Rows, Indices]:
        """The frames and the slots for which the next step needs the joint's logits."""
        count = cache.look_up(self._paths[: self.active_count], self._requests, self._buffer_start)
        return self._buffer.read(self._requests[1, :count]), self._requests[0, :count]

    def step(self, logits: Scores, bonuses: Scores) -> None:
        end = self.frames if self.ended else _NO_END
        grown = _advance(
            self._paths, self._shares, self._emissions, self._counts, self._arcs, *self._tables, logits, bonuses, end
        )
        if grown:
            self._paths, self._shares, self._emissions = grown
        self.active_count = self._counts.item(ACTIVE)
        if 2 * self.active_count > len(self._arcs.totals):
            self._arcs = self._arcs_for(2 * self.active_count)

    def _arcs_for(self, paths: int) -> ScoredArcs:
        labels_tried = self.scorer.settings["labels_tried"][0]
        return empty_arcs(2 * min(paths, self.scorer.options.beam_size), labels_tried, len(self.scorer.durations))


@torch.inference_mode()
def run(streams: Sequence[Stream]) -> None:
    """Step streams that share a scorer as far as their frames allow. Several must be new, and have ended."""
    stepping = [stream for stream in streams if stream.can_step()]
    if not stepping:
        return
    first = stepping[0]
    cache = first.cache or StateCache(first.scorer, first.zero_frame)
    first.cache = cache

    def live() -> list[Paths]:
        return [stream.live for stream in streams]

    joint = first.scorer.joint
    while len(stepping) > 1:
        cache.make_room(sum(stream.active_count for stream in stepping), live)
        frames, slots = zip(*(stream.request(cache) for stream in stepping), strict=True)
        logits = joint(concatenated(frames), cache.predictions(np.concatenate(slots)))
        start = 0
        for stream, count in zip(stepping, map(len, slots), strict=True):
            stream.step(logits[start : start + count], cache.bonuses)
            start += count
        stepping = [stream for stream in stepping if stream.can_step()]
    # For one stream of a small model, joining and splitting rows would be a good part of a step.
    for stream in stepping:
        while stream.can_step():
            cache.make_room(stream.active_count, live)
            own_frames, own_slots = stream.request(cache)
            stream.step(joint(own_frames, cache.predictions(own_slots)), cache.bonuses)
