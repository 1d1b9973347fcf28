"""How far an n-best list agrees on each word."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from phonebeam.core.result import Hypothesis

SCORE_SCALE = 0.35  # scores are overconfident as log-probabilities


def nbest_agreement(hypotheses: Sequence[Hypothesis], index: int, scale: float = SCORE_SCALE) -> list[float]:
    """For each word of `hypotheses[index]`, the share of the list's probability that has the word there too."""
    scores = np.array([hypothesis.score for hypothesis in hypotheses])
    weights = np.exp(scale * (scores - scores.max()))
    words = hypotheses[index].text.split()
    support = np.zeros(len(words))
    for hypothesis, weight in zip(hypotheses, weights / weights.sum(), strict=True):
        for block in Levenshtein.editops(words, hypothesis.text.split()).as_matching_blocks():
            support[block.a : block.a + block.size] += weight
    shares: list[float] = support.tolist()
    return shares
