"""How far phoneme strings can be trusted, judged by how many of their words are said as the lexicon has them."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from phonebeam.ctc.model.model import Model

# The chance that a brain-to-text model's word of 0, 1, 2, ... sounds is no word of the lexicon.
_USUAL_MISSES = (0.0, 0.0, 0.01, 0.02, 0.11, 0.3, 0.5, 0.5, 0.6)
_GROWTH = 0.2
_MAX_TRUST = 5.0
# A long run of sounds is rarely a word by accident, even among many mistakes. A word that is the whole answer
# is trusted as much, since no context speaks against it.
_LONG_WORD = 6
_LONG_WORD_TRUST = 2.2


def trust_in(strings: Iterable[Sequence[int]], model: Model) -> float:
    """The factor on the weight of a word that the lexicon has: 1 for a usual model's strings, more for better ones."""
    misses = 1.0
    expected_misses = 1.0
    for tokens in strings:
        for is_silence, run in _runs(tokens, model):
            if not is_silence:
                misses += not model.has_pronunciation(run)
                expected_misses += _USUAL_MISSES[min(len(run), len(_USUAL_MISSES) - 1)]
    return min(1 + _GROWTH * max(math.log(expected_misses / misses), 0) ** 2, _MAX_TRUST)


def token_trust(tokens: Sequence[int], trust: float, model: Model) -> NDArray[np.float64]:
    """The factor for each token of a string. A silence has that of the word before it."""
    factors: list[float] = []
    factor = 1.0
    runs = _runs(tokens, model)
    is_alone = sum(not is_silence for is_silence, _ in runs) == 1
    for is_silence, run in runs:
        if not is_silence:
            factor = _word_trust(run, trust, is_alone, model)
        factors += [factor] * len(run)
    return np.array(factors)


def _word_trust(word: tuple[int, ...], trust: float, is_alone: bool, model: Model) -> float:
    if not model.has_pronunciation(word):
        return 1.0
    if is_alone or len(word) >= _LONG_WORD:
        return max(trust, _LONG_WORD_TRUST)
    return trust


def _runs(tokens: Sequence[int], model: Model) -> list[tuple[bool, tuple[int, ...]]]:
    """The string's words and the silences between them, each with whether it is silence."""
    runs = groupby(tokens, lambda token: token == model.tokens.silence)
    return [(is_silence, tuple(run)) for is_silence, run in runs]
