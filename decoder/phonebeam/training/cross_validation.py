"""Whether the best of many tried options would also be better on new utterances."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_FOLDS = 5
_ROUNDS = 20
_STANDARD_ERRORS = 2.0


class Verdict(NamedTuple):
    held_out_errors: float  # with options that were chosen without the utterance that they are measured on
    gain_survives: bool


def cross_validate(errors: NDArray[np.int64], costs: NDArray[np.float64]) -> Verdict:
    """`errors` has a row for each candidate and a column for each utterance. Row 0 is for the present options.

    `costs` are for all utterances together, in word errors, and count in the choice too.
    """
    utterances = errors.shape[1]
    rng = np.random.default_rng(0)
    totals = errors.sum(axis=1)
    held_out = np.zeros(utterances)
    cost = 0.0
    for _ in range(_ROUNDS):
        for fold in np.array_split(rng.permutation(utterances), min(_FOLDS, utterances)):
            share = len(fold) / utterances
            chosen = np.argmin(totals - errors[:, fold].sum(axis=1) + costs * (1 - share))
            held_out[fold] += errors[chosen, fold] / _ROUNDS
            cost += costs[chosen] * share / _ROUNDS
    gains = errors[0] - held_out
    # The 1 stands for an error that so few utterances could not have shown.
    noise = math.sqrt(utterances * gains.var() + 1)
    return Verdict(float(held_out.sum()), bool(gains.sum() + costs[0] - cost > _STANDARD_ERRORS * noise))
