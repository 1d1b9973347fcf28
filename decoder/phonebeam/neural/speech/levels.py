"""Audio centred on zero and at its true scale. The voice detector takes any other for silence."""

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float64]  # [samples, channels]

_OFFSET_SECONDS = 0.25
_STEPS = 2.0**31  # of 32-bit PCM, from zero to full scale
_NARROW_WIDTHS = (16, 24)  # bits
_MIN_EVIDENCE = 32  # samples, since a few floats can be whole steps by chance


class OffsetRemover:
    """Takes each channel's recent mean off it. How the audio is chunked changes nothing."""

    def __init__(self, rate: float, channels: int) -> None:
        self._recent = np.zeros((round(rate * _OFFSET_SECONDS), channels))
        self._sums = np.zeros((1, channels))
        self._count = 0

    def push(self, samples: Samples) -> Samples:
        size = len(self._recent)
        joined = np.concatenate([self._recent, samples])
        sums = np.cumsum(np.concatenate([self._sums, samples - joined[: len(samples)]]), axis=0)
        counts = np.minimum(self._count + np.arange(1, len(samples) + 1), size)
        self._recent = joined[-size:].copy()
        self._sums = sums[-1:].copy()
        self._count += len(samples)
        return np.asarray(samples - sums[1:] / counts[:, None])


class NarrowPcm:
    """Recognises 16 or 24-bit values in the low bits of 32-bit PCM, where they are far too quiet to be heard.

    Other quiet audio differs: floats are not whole steps, and 16 or 24-bit PCM leaves the low byte empty.
    """

    def __init__(self) -> None:
        self._lowest = np.inf
        self._highest = -np.inf
        self._evidence = 0
        self._is_ruled_out = False

    def gain(self, samples: Samples) -> float:
        """The factor that brings these samples to full scale, judged by them and all earlier ones."""
        if self._is_ruled_out or not len(samples):
            return 1.0
        steps = samples * _STEPS
        self._lowest = min(self._lowest, steps.min())
        self._highest = max(self._highest, steps.max())
        widths = [width for width in _NARROW_WIDTHS if self._highest - self._lowest < 2**width]
        self._is_ruled_out = not widths or bool((steps % 1).any())
        self._evidence += int(np.count_nonzero(steps % 256))
        if self._is_ruled_out or self._evidence < _MIN_EVIDENCE:
            return 1.0
        return 2.0 ** (32 - widths[0])
