"""Weighing each stretch of a merged phoneme string by how many of the models heard the same there.

Models of one person make many of the same mistakes. So a sound that all of them heard is little more evidence than
one model's, while each of several different sounds is news.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from rapidfuzz.distance import Levenshtein

from phonebeam.ctc.inputs.emissions import Emissions

_MIN_MODELS = 3  # two gain nothing
_LONE_FACTOR = 1.35  # on a model's weight, for a sound that no other model heard
_SHARING_POWER = 0.3  # that is divided by the number of models that heard it, to this power


def weighed_by_agreement(models: Sequence[Emissions], blank: int) -> list[Emissions]:
    """Each model's frames, with their scores scaled. Between two sounds, the factor goes from one's to the other's."""
    if len(models) < _MIN_MODELS:
        return list(models)
    first_rows = []
    sounds = []
    for frames in models:
        path = frames.scores.argmax(axis=1)
        first_rows.append(np.flatnonzero((np.diff(path, prepend=-1) != 0) & (path != blank)))
        sounds.append(path[first_rows[-1]].tolist())
    weighed = []
    for frames, rows, counts in zip(models, first_rows, _agreeing_models(sounds), strict=True):
        factors = np.ones(len(frames.scores))
        if len(rows):
            factors = np.interp(np.arange(len(factors)), rows, _LONE_FACTOR * np.power(counts, -_SHARING_POWER))
        weighed.append(frames._replace(scores=frames.scores * factors.astype(np.float32)[:, None]))
    return weighed


def _agreeing_models(sounds: Sequence[Sequence[int]]) -> list[list[int]]:
    """For each sound of each model, the number of models that have it there, with that one."""
    counts = [np.ones(len(own), int) for own in sounds]
    for first, second in combinations(range(len(sounds)), 2):
        for block in Levenshtein.editops(sounds[first], sounds[second]).as_matching_blocks():
            counts[first][block.a : block.a + block.size] += 1
            counts[second][block.b : block.b + block.size] += 1
    return [own.tolist() for own in counts]
