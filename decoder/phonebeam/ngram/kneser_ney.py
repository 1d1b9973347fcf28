"""Interpolated modified Kneser-Ney estimates (Chen and Goodman, 1998)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phonebeam.ngram.arcs import START
from phonebeam.ngram.counts import Level

Floats = NDArray[np.float64]

_SMALL_TEXT_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)


def estimate(levels: Sequence[Level], corpus: int, order: int | None = None) -> list[Floats]:
    """One corpus's p(word | context) for every row, also the rows that only other corpora hold.

    With a lower `order` than the table's, the longer n-grams get the probabilities of their endings.
    """
    probabilities: list[Floats] = []
    lower = np.array([1 / (len(levels[0]) - 1)])  # <s> is never predicted
    for depth, level in enumerate(levels[:order]):
        counts = _adjusted_counts(levels[:order], depth, corpus)
        discount = _discounts(counts)[np.minimum(counts, 3)]
        total = np.bincount(level.context, counts)[level.context]
        freed = np.bincount(level.context, discount)[level.context]
        backed_off = lower[level.suffix]
        interpolated = (counts - discount + freed * backed_off) / np.maximum(total, 1)
        lower = np.where(total > 0, interpolated, backed_off)
        probabilities.append(lower)
    probabilities[0][START] = 0
    for level in levels[len(probabilities) :]:
        probabilities.append(probabilities[-1][level.suffix])
    return probabilities


def _adjusted_counts(levels: Sequence[Level], depth: int, corpus: int) -> NDArray[np.int64]:
    """Below the top order, an n-gram counts once for each different word seen before it."""
    level = levels[depth]
    counts = level.counts[corpus].astype(np.int64)
    if depth + 1 < len(levels):
        longer = levels[depth + 1]
        predecessors = np.bincount(longer.suffix[longer.counts[corpus] > 0], minlength=len(level))
        counts = np.where(level.at_start, counts, predecessors)
    if depth == 0:
        counts[START] = 0
    return counts


def _discounts(counts: NDArray[np.int64]) -> Floats:
    """What is taken from a count of 0, 1, 2, and 3 or more."""
    seen = np.bincount(np.minimum(counts, 5), minlength=6)
    if seen[1:5].all():
        ratio = seen[1] / (seen[1] + 2 * seen[2])
        discounts = np.array([0, *(k - (k + 1) * ratio * seen[k + 1] / seen[k] for k in (1, 2, 3))])
        if (discounts[1:] > 0).all():
            return discounts
    return np.array(_SMALL_TEXT_DISCOUNTS)
