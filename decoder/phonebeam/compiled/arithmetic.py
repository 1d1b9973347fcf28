"""Small numeric routines for compiled code."""

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.dtypes import float64, int64
from phonebeam.compiled.intrinsics import choose
from phonebeam.compiled.jit import inlined

_STEPS_PER_UNIT = 128
_NEGLIGIBLE_GAP = 16
_GAINS = np.zeros(_NEGLIGIBLE_GAP * _STEPS_PER_UNIT + 2, np.float32)
_GAINS[:-2] = np.log1p(np.exp(-np.arange(len(_GAINS) - 2) / _STEPS_PER_UNIT))
_EXPONENTIALS = np.expm1(_GAINS.astype(np.float64)).astype(np.float32)


@inlined
def log_add_gain(gap: float) -> float:
    """ln(1 + exp(-gap)) for a gap of 0 or more, to within 2e-6. NaN gives 0."""
    position = choose(gap < _NEGLIGIBLE_GAP, float64(gap), _NEGLIGIBLE_GAP) * _STEPS_PER_UNIT
    below = np.uint32(np.int32(position))
    gain: float = _GAINS[below] + (position - below) * (_GAINS[below + 1] - _GAINS[below])
    return gain


@inlined
def sum_of_exponentials(values: NDArray[np.float64]) -> float:
    """The sum of exp(value) for values of at most 0. Each term is right to 7 digits, or else below 2e-7."""
    total = 0.0
    for value in values:
        position = choose(value > -_NEGLIGIBLE_GAP, -value, _NEGLIGIBLE_GAP) * _STEPS_PER_UNIT
        below = np.uint32(np.int32(position))
        rest = (below - position) / _STEPS_PER_UNIT
        total += _EXPONENTIALS[below] * (1 + rest * (1 + rest / 2))
    return total


@inlined
def scramble(key: int) -> int:
    """31 well-mixed bits of a key, for hash tables."""
    return int64((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(33))


@inlined
def pair(high: int, low: int) -> int:
    """Two 32-bit numbers as one key."""
    return (high << 32) | low


@inlined
def argmax(values: NDArray[np.floating]) -> int:
    """The first index of the largest value."""
    best_index = 0
    largest = values[0]
    for index in range(1, len(values)):
        is_larger = values[index] > largest
        best_index = choose(is_larger, index, best_index)
        largest = choose(is_larger, values[index], largest)
    return best_index


@inlined
def lower_bound(ordered: NDArray[np.integer], low: int, high: int, value: int) -> int:
    """The first index from `low` whose entry is at least `value`, or else `high`."""
    while low < high:
        middle = (low + high) // 2
        if ordered[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@inlined
def kth_largest(values: NDArray[np.float64], count: int, k: int) -> float:
    """The k-th largest, counting from 1, of the first `count` values. Reorders them."""
    low = 0
    high = count
    while True:
        pivot: float = values[(low + high) // 2]
        larger_end = _move_to_front(values, low, high, pivot, False)
        if k <= larger_end:
            high = larger_end
        else:
            low = _move_to_front(values, larger_end, high, pivot, True)
            if k <= low:
                return pivot


@inlined
def _move_to_front(values: NDArray[np.float64], low: int, high: int, pivot: float, or_equal: bool) -> int:
    # Swapping every value is faster than a branch that the processor cannot predict.
    front = low
    for index in range(low, high):
        value = values[index]
        values[index] = values[front]
        values[front] = value
        front += (value > pivot) | (or_equal & (value == pivot))
    return front
