"""An acoustic model that hears only speech."""

from collections.abc import Callable

import numpy as np

from phonebeam.core.frames import Frames
from phonebeam.neural.speech.acoustic import FrameStream
from phonebeam.neural.speech.gate import SpeechGate
from phonebeam.neural.speech.samples import Wave


class GatedStream:
    """Each burst of speech gets a new stream of the model, since it does best on audio that starts like an utterance.

    Between bursts the model does not run, and the frame `quiet` stands for the audio, so that times still hold.
    """

    def __init__(self, new_stream: Callable[[], FrameStream], samples_per_frame: int, quiet: Frames) -> None:
        self._new_stream, self._samples_per_frame, self._quiet = new_stream, samples_per_frame, quiet
        self._gate = SpeechGate()
        self._burst: FrameStream | None = None
        self._samples = self._frames = 0

    def push(self, wave: Wave, last: bool) -> Frames:
        blocks = [self._quiet_frames(0)]
        for piece in self._gate.push(wave, last):
            self._samples += len(piece.wave)
            due = self._samples // self._samples_per_frame - self._frames
            if piece.is_speech:
                self._burst = self._burst or self._new_stream()
                blocks.append(self._burst.push(piece.wave, piece.ends_burst)[:due])
                self._frames += len(blocks[-1])
                due -= len(blocks[-1])
            if piece.ends_burst or not piece.is_speech:
                self._burst = None
                blocks.append(self._quiet_frames(due))
                self._frames += due
        return np.concatenate(blocks)

    def _quiet_frames(self, count: int) -> Frames:
        return np.tile(self._quiet, (count, 1))
