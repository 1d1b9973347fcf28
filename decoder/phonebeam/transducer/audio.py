"""Encoder outputs for audio of any length."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from phonebeam.audio.samples import Resampler, Wave

# Encoders attend to all of their input, so long audio goes through in windows.
_HOP_SECONDS = 24
_CONTEXT_SECONDS = 4
_SHORTEST_SECONDS = 0.1


class AudioEncoder(NamedTuple):
    run: Callable[[Wave], Tensor]
    sample_rate: int
    samples_per_frame: int
    width: int

    @torch.inference_mode()
    def encode(self, chunks: Iterable[Any], sample_rate: float) -> Tensor:
        resampler, stride = Resampler(sample_rate, self.sample_rate), self.samples_per_frame
        hop, context = (round(seconds * self.sample_rate / stride) for seconds in (_HOP_SECONDS, _CONTEXT_SECONDS))
        wave, emitted = np.zeros(0, np.float32), 0  # frames of `wave`
        kept = [torch.zeros(0, self.width)]
        for chunk in chunks:
            wave = np.concatenate([wave, resampler.push(chunk)])
            while len(wave) > (needed := (emitted + hop + context) * stride):
                kept.append(self.run(wave[:needed])[emitted : emitted + hop].float().cpu())
                wave, emitted = wave[(emitted + hop - context) * stride :], context
        wave = np.concatenate([wave, resampler.push(wave[:0], last=True)])
        if len(wave) >= _SHORTEST_SECONDS * self.sample_rate:
            kept.append(self.run(wave)[emitted:].float().cpu())
        return torch.cat(kept)
