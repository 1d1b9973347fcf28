"""Several models on one n-gram table, mixed row by row."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from phonebeam.ngram.arcs import START
from phonebeam.ngram.counts import Level
from phonebeam.ngram.kneser_ney import Floats

# At 1 the weights would follow Bayes' rule. Its square root was better on each of five dev texts.
_CONTEXT_POWER = 0.5
_TINY = 1e-300


class Estimate(NamedTuple):
    """For each level of a table: every row's p(word | context), and how often its n-gram occurs in a word of text."""

    probabilities: list[Floats]
    frequencies: list[Floats]  # the top level's rows are no contexts, so it is left out


def mix(levels: Sequence[Level], estimates: Iterable[Estimate], weights: Sequence[float], by_context: bool) -> Estimate:
    """The weighted mean of some estimates, which are asked for one at a time.

    With `by_context`, a model weighs more after the contexts that it finds likely (Allauzen and Riley, 2011).
    """
    sums = [np.zeros(len(level)) for level in levels]
    frequencies = [np.zeros(len(level)) for level in levels[:-1]]
    weight_sums = [np.zeros(1), *(np.zeros(len(level)) for level in levels[:-1])]
    for estimate, weight in zip(estimates, np.divide(weights, sum(weights)), strict=True):
        contexts = [np.ones(1), *chain_probabilities(levels, estimate.probabilities, start=1.0)]
        for depth, level in enumerate(levels):
            context_weights = weight * np.maximum(contexts[depth], _TINY) ** (_CONTEXT_POWER if by_context else 0)
            weight_sums[depth] += context_weights
            sums[depth] += context_weights[level.context] * estimate.probabilities[depth]
        for mixed, own in zip(frequencies, estimate.frequencies, strict=True):
            mixed += weight * own
    for level, level_sums, weight_sum in zip(levels, sums, weight_sums, strict=True):
        level_sums /= weight_sum[level.context]
    return Estimate(sums, frequencies)


def chain_probabilities(levels: Sequence[Level], probabilities: Sequence[Floats], start: float) -> Iterator[Floats]:
    """The probability of each whole n-gram below the top level, by the chain rule. `start` is that of <s>."""
    chain = probabilities[0].copy()
    chain[START] = start
    yield chain
    for level, level_probabilities in zip(levels[1:-1], probabilities[1:], strict=False):
        chain = chain[level.context] * level_probabilities
        yield chain
