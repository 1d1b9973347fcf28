"""Audio of any rate and channel count as one channel, centred on zero, at a model's rate."""

from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

from phonebeam.core.errors import AudioError
from phonebeam.core.frames import without_tensors
from phonebeam.neural.speech.channels import ChannelMixer
from phonebeam.neural.speech.levels import NarrowPcm, OffsetRemover, Samples

Wave = NDArray[np.float32]

SAMPLE_RATE = 16_000  # of the bundled models and the voice detector
MIN_RATE = 4_000
MAX_RATE = 768_000
MAX_CHANNELS = 128
_MAX_SAMPLE = 2.0**31  # floats that hold integer sample values are common, and level does not matter


class Resampler:
    """Turns a stream of audio into one channel at `target_rate`, centred on zero."""

    def __init__(self, rate: float, target_rate: int) -> None:
        if not MIN_RATE <= rate <= MAX_RATE:
            raise AudioError(f"The sample rate must be from {MIN_RATE:,} to {MAX_RATE:,} Hz, not {rate}.")
        self._stream = None if rate == target_rate else soxr.ResampleStream(rate, target_rate, 1)
        self._rate = rate
        self._narrow = NarrowPcm()
        self._start_channels(1)

    def push(self, samples: Any, last: bool = False) -> Wave:
        """[samples] or [samples, channels], as floats or as 8 to 32-bit PCM. A refused chunk changes nothing."""
        audio = _as_floats(samples)
        before = np.zeros(0, np.float32)
        if audio.shape[1] != self._mixer.channels:
            empty = np.zeros((0, self._mixer.channels), np.float32)
            if len(audio):
                before = self._mixer.push(empty, True)
                self._start_channels(audio.shape[1])
            else:
                audio = empty.astype(np.float64)
        centred = self._offsets.push(audio) * self._narrow.gain(audio)
        wave = np.concatenate([before, self._mixer.push(centred.astype(np.float32), last)])
        if self._stream is None:
            return wave
        return np.asarray(self._stream.resample_chunk(wave, last))

    def _start_channels(self, count: int) -> None:
        self._offsets = OffsetRemover(self._rate, count)
        self._mixer = ChannelMixer(self._rate, count)


def _as_floats(samples: Any) -> Samples:
    array = np.asarray(without_tensors(samples))
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
        raise AudioError(
            f"Audio must be numbers of shape [samples] or [samples, channels], not {array.dtype} {list(array.shape)}."
        )
    if array.ndim == 2 and not 0 < array.shape[1] <= MAX_CHANNELS:
        raise AudioError(f"Audio of shape {list(array.shape)} has {array.shape[1]:,} channels. Is it transposed?")
    if not (np.abs(array, dtype=np.float64) <= _MAX_SAMPLE).all():
        raise AudioError("The audio holds NaN, infinite or impossibly large samples.")
    wave = array.astype(np.float64)
    if array.dtype.kind != "f":
        bits = 8 * array.itemsize
        if bits > 32:  # a list of 16-bit samples becomes 64-bit
            bits = 16
        wave /= 2.0 ** (bits - 1)
    if array.dtype.kind == "u":
        wave -= 1
    return wave if wave.ndim == 2 else wave[:, None]
