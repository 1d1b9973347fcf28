"""The chance that a whole sentence is right: a logistic model over its words' confidences."""

import math
from collections.abc import Sequence
from operator import mul

# One weight for each of `features`, from `benchmarks/confidence.py DATA --fit`.
_WEIGHTS = (-0.62, 0.4, 0.72)
_MARGIN = 1e-6


def sentence_chance(confidences: Sequence[float]) -> float:
    if not confidences:
        return 0.0
    chance = 1 / (1 + math.exp(-sum(map(mul, features(confidences), _WEIGHTS))))
    return min(chance, *confidences)


def features(confidences: Sequence[float]) -> tuple[float, ...]:
    """Errors come in groups, so the product of the confidences is too low, as the lowest of them is too high."""
    return 1.0, _log_odds(math.prod(confidences)), _log_odds(min(confidences))


def _log_odds(chance: float) -> float:
    clipped = min(max(chance, _MARGIN), 1 - _MARGIN)
    return math.log(clipped / (1 - clipped))
