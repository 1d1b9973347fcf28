"""Encoder outputs for audio of any length."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from phonebeam.audio.acoustic import FrameStream
from phonebeam.audio.gated_stream import GatedStream
from phonebeam.audio.samples import Resampler
from phonebeam.audio.windows import FrameModel, Window, WindowedStream

_WINDOW = Window(before=4, hop=24, after=4)


@torch.inference_mode()
def encode(encoder: FrameModel, chunks: Iterable[Any], sample_rate: float) -> Tensor:
    resampler = Resampler(sample_rate, encoder.sample_rate)
    stream: FrameStream = WindowedStream(encoder, _WINDOW)
    if encoder.quiet is not None:
        stream = GatedStream(partial(WindowedStream, encoder, _WINDOW), encoder.samples_per_frame, encoder.quiet)
    kept = [stream.push(resampler.push(chunk), last=False) for chunk in chunks]
    kept.append(stream.push(resampler.push(np.zeros(0), last=True), last=True))
    return torch.from_numpy(np.concatenate(kept))
