"""Silence around a word that was recorded without any."""

import numpy as np

from phonebeam.core.frames import Frames
from phonebeam.neural.speech.acoustic import FrameStream
from phonebeam.neural.speech.gate import MIN_WHOLE_BURST
from phonebeam.neural.speech.samples import Wave

_PADDING = 3840  # samples: a whole number of either bundled model's frames
_NOISE_SHARE = 0.02  # of the word's level, since no room is wholly silent


class PaddedBurst:
    """The models have only heard speech with a pause around it, and miss a word that fills its whole clip.

    A burst is held back until it is known to be long enough. Of the frames before a padded one, only
    `early_frames` are kept, for a model that gives a sound before it begins.
    """

    def __init__(self, stream: FrameStream, samples_per_frame: int, early_frames: int = 0) -> None:
        self._stream = stream
        self._dropped_frames = _PADDING // samples_per_frame - early_frames
        self._held = np.zeros(0, np.float32)
        self._sample_count = 0

    def push(self, wave: Wave, last: bool) -> Frames:
        self._sample_count += len(wave)
        wave = np.concatenate([self._held, wave])
        self._held = wave[:0]
        if self._sample_count >= MIN_WHOLE_BURST:
            return self._stream.push(wave, last)
        if not last:
            self._held = wave
            return self._stream.push(wave[:0], last)
        noise = np.random.default_rng(0).normal(0, _NOISE_SHARE * wave.std(), len(wave) + 2 * _PADDING)
        return self._stream.push(np.pad(wave, _PADDING) + noise.astype(np.float32), last)[self._dropped_frames :]
