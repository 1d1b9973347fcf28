"""Word confidence: a logistic model over what the search and the LLM saw."""

import math
from collections.abc import Sequence
from operator import mul
from typing import NamedTuple

from phonebeam.core.result import Hypothesis, Word
from phonebeam.decoding.agreement import nbest_agreement

# One weight for each column of `features`, from `benchmarks/confidence.py --fit`.
_SEARCH_WEIGHTS = (0.81, 0.59, 0.0, 0.13, -0.32, 0.14)
_LLM_WEIGHTS = (0.05, 0.14, 0.44, 0.16, -0.36, 0.11)
_SOUNDS_RIGHT = (0.1, 0.65)  # for a guess: the chance of that at a posterior of 0, and what one of 1 adds
_EVEN_MISMATCH = 26.0  # a word that falls this far below its frames' best is at most as likely right as wrong
_MISMATCH_SLOPE = 4.0
_SUREST = 0.999
_LONG_UTTERANCE = 50  # words


class WordEvidence(NamedTuple):
    """A word and what speaks for it. The defaults are typical values, for an engine that cannot tell."""

    text: str
    start: int
    end: int
    posterior: float  # its share of the search's probability
    mismatch: float = 1.0  # how far its tokens fall below their frames' best
    ngram: float = -2.5  # log10, with any hotword bonus
    spelling: float | None = None  # if it was spelled from its sounds, the chance that they are written so
    guessed: bool = False


def words_with_confidence(evidence: Sequence[WordEvidence], rescored: Sequence[Hypothesis] = ()) -> tuple[Word, ...]:
    """`rescored` is the final list, if an LLM ranked it; `evidence` is for its first sentence."""
    if not evidence:
        return ()
    evidence = one_for_each_word(evidence)
    agreement = nbest_agreement(rescored, 0) if rescored else None
    weights = _LLM_WEIGHTS if rescored else _SEARCH_WEIGHTS
    odds = (sum(map(mul, row, weights)) for row in features(evidence, agreement))
    return tuple(map(_word, evidence, odds))


def _word(word: WordEvidence, odds: float) -> Word:
    # A word without rivals has a high posterior however badly it fits, as happens with a small lexicon.
    odds = min(odds, _MISMATCH_SLOPE * math.log(_EVEN_MISMATCH / max(word.mismatch, 1)))
    if word.spelling is None:
        return Word(*word[:3], 1 / (1 + math.exp(-odds)))
    return Word(*word[:3], word.spelling * (_SOUNDS_RIGHT[0] + _SOUNDS_RIGHT[1] * word.posterior), word.guessed)


def features(evidence: Sequence[WordEvidence], agreement: Sequence[float] | None) -> list[tuple[float, ...]]:
    """For each word: 1, the log-odds of its posterior and of its agreement, its weaker neighbour's, and its fit."""
    searched = final = [_log_odds(word.posterior) for word in evidence]
    agreed = [0.0] * len(evidence)
    if agreement is not None:
        # In a long utterance the list varies only a few places, and its silence on the others is no support.
        is_long = len(evidence) > _LONG_UTTERANCE
        agreed = final = [
            own if is_long and share > _SUREST else _log_odds(share)
            for own, share in zip(searched, agreement, strict=True)
        ]
    neighbours = map(min, [final[0], *final[:-1]], [*final[1:], final[-1]])
    return [
        (1.0, own, shared, neighbour, math.log1p(max(word.mismatch, 0)), min(max(word.ngram, -10), 0))
        for word, own, shared, neighbour in zip(evidence, searched, agreed, neighbours, strict=True)
    ]


def one_for_each_word(evidence: Sequence[WordEvidence]) -> Sequence[WordEvidence]:
    """The words of a lexicon entry such as "plan b" share its time."""
    if not any(" " in entry.text for entry in evidence):
        return evidence
    return [part for entry in evidence for part in _parts(entry)]


def _parts(entry: WordEvidence) -> list[WordEvidence]:
    texts = entry.text.split()
    edges = [entry.start + (entry.end - entry.start) * place // len(texts) for place in range(len(texts) + 1)]
    return [entry._replace(text=text, start=edges[at], end=edges[at + 1]) for at, text in enumerate(texts)]


def _log_odds(share: float) -> float:
    clipped = min(max(share, 1 - _SUREST), _SUREST)
    return math.log(clipped / (1 - clipped))
