"""Encoder outputs for audio of any length."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from phonebeam.audio.samples import Resampler, Wave
from phonebeam.audio.windows import FrameModel, Window, WindowedStream

_WINDOW = Window(before=4, hop=24, after=4)


class AudioEncoder(NamedTuple):
    run: Callable[[Wave], Tensor]
    sample_rate: int
    samples_per_frame: int
    width: int

    @torch.inference_mode()
    def encode(self, chunks: Iterable[Any], sample_rate: float) -> Tensor:
        model = FrameModel(lambda wave: self.run(wave).float().cpu().numpy(), *self[1:])
        resampler, stream = Resampler(sample_rate, self.sample_rate), WindowedStream(model, _WINDOW)
        kept = [stream.push(resampler.push(chunk), last=False) for chunk in chunks]
        kept.append(stream.push(resampler.push(np.zeros(0), last=True), last=True))
        return torch.from_numpy(np.concatenate(kept))
