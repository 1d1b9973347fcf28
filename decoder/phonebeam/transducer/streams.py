"""Utterances under way, and the one loop that steps a batch of them together."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from phonebeam.compiled.jit import NONE, with_fixed_types
from phonebeam.core.errors import LogitsError
from phonebeam.transducer import searches
from phonebeam.transducer.fusion import Scorer, Scores
from phonebeam.transducer.paths import EMISSION, Emissions, Indices, Paths, first_path
from phonebeam.transducer.row_table import RowTable
from phonebeam.transducer.searches import ACTIVE, FIRST_FRAME, LAST_FRAME, LIVE, SETTLED
from phonebeam.transducer.state_cache import StateCache

_NO_END = 2**62

_advance = with_fixed_types(searches.advance)
_emitted_between = with_fixed_types(searches.emitted_between)


class Stream:
    """One utterance's beam, and the frames that it may still read."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self.frames = 0
        self.ended = False
        self.cache: StateCache | None = None
        self.zero_frame = torch.zeros(0)  # what the joint sees of an encoder frame of zeros
        self._paths, self._shares = first_path(scorer.model.pieces.blank, scorer.options.tokens_per_frame)
        self._emissions = np.empty(0, EMISSION)
        self._counts = np.zeros(LAST_FRAME + 1, np.int64)
        self._counts[ACTIVE] = 1
        self._counts[LIVE] = 1
        self._counts[SETTLED] = NONE
        self._buffer = RowTable(torch.zeros(0))
        self._buffer_start = 0
        self._longest_arc = max((1, *scorer.model.durations))
        self._width: int | None = None

    @property
    def active(self) -> Paths:
        """The paths that the next step scores."""
        return self._paths[: self._counts[ACTIVE]]

    @property
    def live(self) -> Paths:
        """Every path that has not reached the end."""
        return self._paths[: self._counts[LIVE]]

    @property
    def finished(self) -> Paths:
        """The paths that have reached the end."""
        return self._paths[self._counts[LIVE] :]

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
        needed = self._buffer.tensor[earliest - self._buffer_start :]
        self._buffer = RowTable(torch.cat([needed, projected]))
        self._buffer_start = earliest
        self.frames += len(outputs)

    def can_step(self) -> bool:
        """Before the end is known, only if no arc could reach it. So chunking never changes a step."""
        if self.ended:
            return bool(self._counts[ACTIVE] and self.frames)
        return bool(self._counts[LAST_FRAME] + self._longest_arc < self.frames)

    def frames_of(self, paths: Paths) -> Tensor:
        return self._buffer.read(paths["frame"] - self._buffer_start)

    def step(self, logits: Scores, bonuses: Scores, slots: Indices) -> None:
        beam = (self._paths, self._shares, self._emissions, self._counts)
        end = self.frames if self.ended else _NO_END
        tables = (self.scorer.settings, self.scorer.durations, self.scorer.model.pieces.plain_tokens)
        self._paths, self._shares, self._emissions = _advance(*beam, *tables, logits, bonuses, slots, end)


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

    while stepping:
        active = [stream.active for stream in stepping]
        slots = cache.slots_of(active, live)
        frames = [stream.frames_of(paths) for stream, paths in zip(stepping, active, strict=True)]
        batch = torch.cat(frames) if len(frames) > 1 else frames[0]
        logits = first.scorer.joint(batch, cache.predictions.read(slots))
        start = 0
        for stream, paths in zip(stepping, active, strict=True):
            end = start + len(paths)
            stream.step(logits[start:end], cache.bonuses, slots[start:end])
            start = end
        stepping = [stream for stream in stepping if stream.can_step()]
