"""Word confidence for a pooled sentence: a logistic model over what each decoder made of the word."""

import math
from collections.abc import Sequence
from operator import mul

from phonebeam.core.result import Hypothesis, Word
from phonebeam.ctc.engines.readout.confidence import WordEvidence
from phonebeam.decoding.agreement import nbest_agreement

# One weight for each column of `features`, from `benchmarks/audio.py DATA confidence --split dev --sets everyday`.
_WEIGHTS = (-1.01, 0.38, 0.21, 0.25, -0.23, -0.7)
_SCORE_SCALE = 0.2
_MAX_SHARE = 0.999


def words_with_confidence(
    evidence: Sequence[WordEvidence], pooled: Sequence[Hypothesis], heard: Sequence[Hypothesis]
) -> tuple[Word, ...]:
    """The words of `pooled[0]`, each with its confidence. `heard` is the phoneme search's own list."""
    odds = (sum(map(mul, row, _WEIGHTS)) for row in features(evidence, pooled, heard))
    return tuple(
        Word(word.text, word.start, word.end, 1 / (1 + math.exp(-log_odds)), word.guessed)
        for word, log_odds in zip(evidence, odds, strict=True)
    )


def features(
    evidence: Sequence[WordEvidence], pooled: Sequence[Hypothesis], heard: Sequence[Hypothesis]
) -> list[tuple[float, ...]]:
    """For each word: 1, the log-odds of each list's agreement and of a neighbour's, its fit, and if it is new."""
    pooled_odds = list(map(_log_odds, nbest_agreement(pooled, 0, _SCORE_SCALE)))
    # With no weight of its own, the chosen sentence only names the words that the others agree on.
    chosen = pooled[0]._replace(score=-math.inf)
    heard_odds = list(map(_log_odds, nbest_agreement([chosen, *heard], 0)))
    neighbour_odds = map(min, [pooled_odds[0], *pooled_odds[:-1]], [*pooled_odds[1:], pooled_odds[-1]])
    return [
        (1.0, *odds, math.log1p(max(word.mismatch, 0)), float(word.guessed))
        for word, *odds in zip(evidence, pooled_odds, heard_odds, neighbour_odds, strict=True)
    ]


def _log_odds(share: float) -> float:
    clipped = min(max(share, 1 - _MAX_SHARE), _MAX_SHARE)
    return math.log(clipped / (1 - clipped))
