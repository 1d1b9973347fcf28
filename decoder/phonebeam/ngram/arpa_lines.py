"""The compiled part of reading an ARPA file: its lines of a score, words and a back-off weight."""

import math

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import compiled_in_place, inlined

LOWEST_SCORE = -1000.0  # stands for minus infinity

Text = NDArray[np.uint8]

_SPACE, _TAB, _NEWLINE, _RETURN = b" \t\n\r"
_MINUS, _PLUS, _POINT, _ZERO, _E = b"-+.0e"
_LOWER_CASE = 0x20
_INFINITY = np.frombuffer(b"infinity", np.uint8)
_POWERS_OF_TEN = 10.0 ** np.arange(23)  # these are exact
_HIGHEST_SCORE = 0.1  # IRSTLM's rounding gives probabilities slightly above 1


@compiled_in_place
def parse_entries(
    text: Text, position: int, starts: NDArray[np.int64], ends: NDArray[np.int64], values: NDArray[np.float32]
) -> tuple[int, int]:
    """Read entries until the arrays are full, the text ends, or a line is neither empty nor an entry.

    `text` ends with a line end. Each entry gets a row of its words' `starts` and `ends`, and a row of `values`
    with its score and its back-off weight. Returns the count of entries and the position after them.
    """
    count = 0
    while position < len(text) and count < len(values):
        start, end = _next_field(text, position)
        if start == end:
            position = end + 1
            continue
        score = _number(text, start, end)
        backoff = 0.0
        for word in range(starts.shape[1]):
            start, end = _next_field(text, end)
            starts[count, word] = start
            ends[count, word] = end
        if start == end:
            break
        start, end = _next_field(text, end)
        if start < end:
            backoff = _number(text, start, end)
            start, end = _next_field(text, end)
        if start < end or not (score <= _HIGHEST_SCORE and backoff < -LOWEST_SCORE):
            break
        values[count, 0] = max(min(score, 0.0), LOWEST_SCORE)
        values[count, 1] = max(backoff, LOWEST_SCORE)
        position = end + 1
        count += 1
    return count, position


@inlined
def _next_field(text: Text, start: int) -> tuple[int, int]:
    """The span of the next run of visible bytes. At the end of a line it is empty."""
    while text[start] == _SPACE or text[start] == _TAB:
        start += 1
    end = start
    while not (text[end] == _SPACE or text[end] == _TAB or text[end] == _NEWLINE or text[end] == _RETURN):
        end += 1
    return start, end


@inlined
def _number(text: Text, start: int, end: int) -> float:
    """A decimal number or an infinity. Anything else is NaN."""
    sign, start = _sign(text, start)
    if _is_infinity(text, start, end):
        return sign * math.inf
    digits, position = _digits(text, start, 0.0)
    exponent = 0.0
    count = position - start
    if text[position] == _POINT:
        digits, after = _digits(text, position + 1, digits)
        exponent = position + 1.0 - after
        count += after - position - 1
        position = after
    if text[position] | _LOWER_CASE == _E:
        exponent_sign, first = _sign(text, position + 1)
        written, position = _digits(text, first, 0.0)
        if position == first:
            return math.nan
        exponent += exponent_sign * written
    if position != end or not count:
        return math.nan
    if -len(_POWERS_OF_TEN) < exponent <= 0:
        return float(sign * digits / _POWERS_OF_TEN[int(-exponent)])
    return sign * digits * math.pow(10.0, exponent)


@inlined
def _sign(text: Text, position: int) -> tuple[float, int]:
    if text[position] == _MINUS:
        return -1.0, position + 1
    return 1.0, position + (text[position] == _PLUS)


@inlined
def _digits(text: Text, position: int, value: float) -> tuple[float, int]:
    """`value` with the digits at `position` appended, and the position after them."""
    while _ZERO <= text[position] <= _ZERO + 9:
        value = 10 * value + (text[position] - _ZERO)
        position += 1
    return value, position


@inlined
def _is_infinity(text: Text, start: int, end: int) -> bool:
    matching = 0
    while matching < len(_INFINITY) and text[start + matching] | _LOWER_CASE == _INFINITY[matching]:
        matching += 1
    return matching == end - start and (matching == 3 or matching == len(_INFINITY))
