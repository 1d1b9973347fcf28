"""One frame as logits, whether it came as those, as probabilities or as the outputs of sigmoids."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.dtypes import float64
from phonebeam.compiled.intrinsics import choose
from phonebeam.compiled.jit import compiled, inlined
from phonebeam.core.frames import as_array, checked_frames

_LOWEST_PROBABILITY = 1e-45
_PROBABILITY_SUM_TOLERANCE = 0.02
_MIN_SIGMOIDS = 16  # fewer logits can all lie between 0 and 1 by chance
_BELOW_ONE = 1 - 3e-8  # a sigmoid that rounded to 1


@inlined
def to_logits(frame: NDArray[np.float32], row: NDArray[np.float64]) -> bool:
    """Write the frame's logits, the highest as 0. Returns False if all its values are equal, as padding's are."""
    lowest = frame[0]
    highest = frame[0]
    total = np.float32(0)
    for value in frame:
        lowest = choose(value < lowest, value, lowest)
        highest = choose(value > highest, value, highest)
        total += value
    if lowest >= 0 and abs(total - 1) < _PROBABILITY_SUM_TOLERANCE:
        for token in range(len(frame)):
            row[token] = math.log(max(frame[token], _LOWEST_PROBABILITY) / highest)
    elif lowest >= 0 and highest <= 1 and len(frame) >= _MIN_SIGMOIDS:
        for token in range(len(frame)):
            row[token] = _log_odds(float64(frame[token])) - _log_odds(float64(highest))
    else:
        for token in range(len(frame)):
            row[token] = np.float64(frame[token]) - highest
    return bool(lowest < highest)


@inlined
def _log_odds(probability: float) -> float:
    clipped = min(max(probability, _LOWEST_PROBABILITY), _BELOW_ONE)
    return math.log(clipped / (1 - clipped))


def frame_probabilities(logits: Any) -> NDArray[np.float64]:
    """Return each frame's probabilities, as the decoder reads it before adapting.

    Args:
        logits: [frames, tokens] logits, log-probabilities, probabilities or the outputs of sigmoids.
    """
    array = as_array(logits)
    frames = checked_frames(array, array.shape[-1] if array.ndim else 0)
    probabilities = np.exp(frames_to_logits(frames))
    return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))


@compiled
def frames_to_logits(frames: NDArray[np.float32]) -> NDArray[np.float64]:
    rows = np.empty(frames.shape)
    for index in range(len(frames)):
        to_logits(frames[index], rows[index])
    return rows
