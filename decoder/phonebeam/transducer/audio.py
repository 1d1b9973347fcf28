"""Encoder outputs for audio of any length."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from phonebeam.neural.speech.samples import Resampler
from phonebeam.neural.speech.windows import FrameModel, Window, stream_of

_WINDOW = Window(before=4, hop=24, after=4)


@torch.inference_mode()
def encode(encoder: FrameModel, chunks: Iterable[Any], sample_rate: float) -> Tensor:
    resampler = Resampler(sample_rate, encoder.sample_rate)
    stream = stream_of(encoder, _WINDOW)
    blocks = [stream.push(resampler.push(chunk), last=False) for chunk in chunks]
    blocks.append(stream.push(resampler.push(np.zeros(0), last=True), last=True))
    return torch.from_numpy(np.concatenate(blocks))
