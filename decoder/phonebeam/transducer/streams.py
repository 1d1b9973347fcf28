"""Utterances under way, and the one loop that steps a batch of them together."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from phonebeam.compiled.jit import Records, with_fixed_types
from phonebeam.core.errors import LogitsError
from phonebeam.transducer import searches
from phonebeam.transducer.fusion import Scorer, Scores
from phonebeam.transducer.paths import EMISSION, NONE, first_path
from phonebeam.transducer.row_table import RowTable
from phonebeam.transducer.searches import ACTIVE, FIRST_FRAME, LAST_FRAME, LIVE, SETTLED, Rows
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
        self.memories: StateCache | None = None
        self.zero_frame = torch.zeros(0)  # what the joint sees of an encoder frame of zeros
        self._paths, self._shares = first_path(scorer.model.pieces.blank, scorer.options.tokens_per_frame)
        self._emissions = np.empty(0, EMISSION)
        self._counts = np.zeros(LAST_FRAME + 1, np.int64)
        self._counts[[ACTIVE, LIVE, SETTLED]] = 1, 1, NONE
        self._kept = RowTable(torch.zeros(0))
        self._first_kept = 0
        self._longest_arc = max((1, *scorer.model.durations))
        self._width: int | None = None

    @property
    def active(self) -> Records:
        return self._paths[: self._counts[ACTIVE]]

    @property
    def live(self) -> Records:
        """Every path that has not reached the end."""
        return self._paths[: self._counts[LIVE]]

    @property
    def finished(self) -> Records:
        return self._paths[self._counts[LIVE] :]

    @property
    def settled(self) -> int:
        """An emission that every live path has."""
        return int(self._counts[SETTLED])

    def emissions(self, last: int, after: int = NONE) -> Records:
        """Those of the path that ends in `last`, in order."""
        emissions: Records = self._emissions[_emitted_between(self._emissions, after, int(last))]
        return emissions

    @torch.inference_mode()
    def append(self, outputs: Tensor) -> None:
        if not len(outputs):
            return
        if self._width not in (None, outputs.shape[1]):
            raise LogitsError(f"These encoder outputs have {outputs.shape[1]} columns, earlier ones {self._width}.")
        projected = self.scorer.model.project(outputs)
        if self._width is None:
            self._width, self._kept = outputs.shape[1], RowTable(projected[:0])
            self.zero_frame = self.scorer.model.project(torch.zeros_like(outputs[:1]))
        earliest = int(self._counts[FIRST_FRAME])
        needed = self._kept.tensor[earliest - self._first_kept :]
        self._kept, self._first_kept = RowTable(torch.cat([needed, projected])), earliest
        self.frames += len(outputs)

    def can_step(self) -> bool:
        """Before the end is known, only if no arc could reach it. So chunking never changes a step."""
        if self.ended:
            return bool(self._counts[ACTIVE] and self.frames)
        return bool(self._counts[LAST_FRAME] + self._longest_arc < self.frames)

    def frames_of(self, paths: Records) -> Tensor:
        return self._kept.read(paths["frame"] - self._first_kept)

    def step(self, logits: Scores, bonuses: Scores, slots: Rows) -> None:
        beam = (self._paths, self._shares, self._emissions, self._counts)
        end = self.frames if self.ended else _NO_END
        self._paths, self._shares, self._emissions = _advance(
            *beam, self.scorer.rules, self.scorer.durations, logits, bonuses, slots, end
        )


@torch.inference_mode()
def run(streams: Sequence[Stream]) -> None:
    """Step streams that share a scorer as far as their frames allow. Several must be new, and have ended."""
    stepping = [stream for stream in streams if stream.can_step()]
    if not stepping:
        return
    first = stepping[0]
    memories = first.memories = first.memories or StateCache(first.scorer, first.zero_frame)

    def live() -> list[Records]:
        return [stream.live for stream in streams]

    while stepping:
        active = [stream.active for stream in stepping]
        slots = memories.slots_of(active, live)
        frames = [stream.frames_of(paths) for stream, paths in zip(stepping, active, strict=True)]
        logits = first.scorer.joint(
            torch.cat(frames) if len(frames) > 1 else frames[0], memories.predictions.read(slots)
        )
        start = 0
        for stream, paths in zip(stepping, active, strict=True):
            rows = slice(start, start := start + len(paths))
            stream.step(logits[rows], memories.bonuses, slots[rows])
        stepping = [stream for stream in stepping if stream.can_step()]
