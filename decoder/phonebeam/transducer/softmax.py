"""The normaliser of a softmax over thousands of tokens, in loops that the compiler can vectorise.

It will not reorder a sum or a maximum of floats. So each position in a block of tokens has its own, called a lane.
"""

import math

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.dtypes import float64
from phonebeam.compiled.intrinsics import choose
from phonebeam.compiled.jit import inlined

BLOCK = 128

_NEGLIGIBLE = np.float32(-20)  # a score this far from the best adds nothing to a float32 sum
_SQUARINGS = 4
_TAYLOR = tuple(np.float32(2 ** (-_SQUARINGS * power) / math.factorial(power)) for power in range(6, -1, -1))


@inlined
def log_mass(
    scores: NDArray[np.float32], floor: float, skipped: tuple[int, int], lanes: NDArray[np.float32]
) -> tuple[float, float]:
    """The largest score and the log-sum-exp, to within 2e-6, of all but two tokens, which may be the same one.

    Both are at least `floor`. If a score is NaN or infinitely large, the second is NaN. `lanes` is room for a block.
    """
    first = min(skipped)
    second = max(skipped)
    parts = (scores[:first], scores[first + 1 : second], scores[second + 1 :])
    lanes[:] = floor
    for part in parts:
        for start in range(0, len(part), BLOCK):
            block = part[start : start + BLOCK]
            for lane in range(len(block)):
                lanes[lane] = choose(block[lane] > lanes[lane], block[lane], lanes[lane])
    top = lanes[0]
    for value in lanes:
        top = max(top, value)

    lanes[:] = 0
    for part in parts:
        for start in range(0, len(part), BLOCK):
            block = part[start : start + BLOCK]
            for lane in range(len(block)):
                lanes[lane] += _exp(block[lane] - top)
    total = 0.0
    for value in lanes:
        total += value
    if total < 1:  # every score is below the floor
        total = 1.0
    return float64(top), top + math.log(total)


@inlined
def _exp(exponent: np.float32) -> np.float32:
    """For an exponent of at most 0: the series for a sixteenth of it, squared four times."""
    value = np.float32(0)
    for coefficient in _TAYLOR:
        value = value * exponent + coefficient
    for _ in range(_SQUARINGS):
        value *= value
    return choose(bool(exponent < _NEGLIGIBLE), np.float32(0), value)
