"""Audio of any length through a model that attends to all of its input."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from phonebeam.core.frames import Frames
from phonebeam.neural.speech.acoustic import FrameStream
from phonebeam.neural.speech.gated_stream import GatedStream
from phonebeam.neural.speech.samples import Wave

_MIN_SECONDS = 0.1


class Window(NamedTuple):
    """Seconds of context before, of frames kept, and of context after."""

    before: float
    hop: float
    after: float


class FrameModel(NamedTuple):
    """`run` turns a wave into [frames, width] outputs. A model with a `quiet` frame is to hear only speech."""

    run: Callable[[Wave], Frames]
    sample_rate: int
    samples_per_frame: int
    width: int
    quiet: Frames | None = None


def stream_of(model: FrameModel, window: Window) -> FrameStream:
    """A stream that runs the model on these windows, behind the speech gate if the model has a `quiet` frame."""
    new_stream = partial(WindowedStream, model, window)
    if model.quiet is None:
        return new_stream()
    return GatedStream(new_stream, model.samples_per_frame, model.quiet)


class WindowedStream:
    """Windows start on frame boundaries, so the frames kept from one go straight on in the next."""

    def __init__(self, model: FrameModel, window: Window) -> None:
        self._model = model
        frames_per_second = model.sample_rate / model.samples_per_frame
        self._before, self._hop, self._after = (round(seconds * frames_per_second) for seconds in window)
        self._wave = np.zeros(0, np.float32)
        self._emitted = 0  # frames of `_wave`

    def push(self, wave: Wave, last: bool) -> Frames:
        model = self._model
        stride = self._model.samples_per_frame
        self._wave = np.concatenate([self._wave, wave])
        blocks = [np.zeros((0, model.width), np.float32)]
        while len(self._wave) // stride >= self._emitted + self._hop + self._after:
            end = self._emitted + self._hop
            needed = (end + self._after) * stride
            blocks.append(model.run(self._wave[:needed])[self._emitted : end])
            self._emitted = min(end, self._before)
            self._wave = self._wave[(end - self._emitted) * stride :]
        if last and len(self._wave) >= _MIN_SECONDS * model.sample_rate:
            blocks.append(model.run(self._wave)[self._emitted :])
        return np.concatenate(blocks)
