"""Word confidence: a logistic model over what the search and the LLM saw."""

import math
from collections.abc import Sequence
from operator import mul
from typing import NamedTuple

from phonebeam.core.result import Hypothesis, Word
from phonebeam.decoding.agreement import nbest_agreement

# One weight for each column of `features`, from `benchmarks/confidence.py DATA --fit`, and with `--llm`.
_SEARCH_WEIGHTS = (0.57, 0.62, 0.0, 0.12, -0.18, 0.08)
_LLM_WEIGHTS = (0.74, 0.25, 0.26, 0.22, -0.21, 0.15)
# The chance that a guess has the right sounds at a posterior of 0, and what a posterior of 1 adds.
_GUESS_BASE = 0.1
_GUESS_SLOPE = 0.65
_EVEN_MISMATCH = 26.0  # a word that falls this far below its frames' best is at most as likely right as wrong
_MISMATCH_SLOPE = 4.0
_MAX_SHARE = 0.999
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
    """The best sentence's words, each with its confidence. `rescored` is the final list, if an LLM ranked it."""
    if not evidence:
        return ()
    evidence = one_for_each_word(evidence)
    agreement = nbest_agreement(rescored, 0) if rescored else None
    weights = _LLM_WEIGHTS if rescored else _SEARCH_WEIGHTS
    rows = features(evidence, agreement)
    return tuple(_word(word, sum(map(mul, row, weights))) for word, row in zip(evidence, rows, strict=True))


def _word(word: WordEvidence, log_odds: float) -> Word:
    # A word without rivals has a high posterior however badly it fits, as happens with a small lexicon.
    log_odds = min(log_odds, _MISMATCH_SLOPE * math.log(_EVEN_MISMATCH / max(word.mismatch, 1)))
    if word.spelling is None:
        return Word(word.text, word.start, word.end, 1 / (1 + math.exp(-log_odds)))
    confidence = word.spelling * (_GUESS_BASE + _GUESS_SLOPE * word.posterior)
    return Word(word.text, word.start, word.end, confidence, word.guessed)


def features(evidence: Sequence[WordEvidence], agreement: Sequence[float] | None) -> list[tuple[float, ...]]:
    """For each word: 1, the log-odds of its posterior and of its agreement, its weaker neighbour's, and its fit."""
    posterior_odds = [_log_odds(word.posterior) for word in evidence]
    agreement_odds = [0.0] * len(evidence)
    final_odds = posterior_odds
    if agreement is not None:
        # In a long utterance the list varies only a few words, so its agreement on the others is no support.
        is_long = len(evidence) > _LONG_UTTERANCE
        agreement_odds = [
            odds if is_long and share > _MAX_SHARE else _log_odds(share)
            for odds, share in zip(posterior_odds, agreement, strict=True)
        ]
        final_odds = agreement_odds
    neighbour_odds = map(min, [final_odds[0], *final_odds[:-1]], [*final_odds[1:], final_odds[-1]])
    return [
        (1.0, *odds, math.log1p(max(word.mismatch, 0)), min(max(word.ngram, -10), 0))
        for word, *odds in zip(evidence, posterior_odds, agreement_odds, neighbour_odds, strict=True)
    ]


def one_for_each_word(evidence: Sequence[WordEvidence]) -> Sequence[WordEvidence]:
    """Split each lexicon entry of several words, such as "plan b", into words that share its time."""
    if not any(" " in entry.text for entry in evidence):
        return evidence
    return [part for entry in evidence for part in _parts(entry)]


def _parts(entry: WordEvidence) -> list[WordEvidence]:
    texts = entry.text.split()
    edges = [entry.start + (entry.end - entry.start) * index // len(texts) for index in range(len(texts) + 1)]
    return [entry._replace(text=text, start=edges[index], end=edges[index + 1]) for index, text in enumerate(texts)]


def _log_odds(share: float) -> float:
    clipped = min(max(share, 1 - _MAX_SHARE), _MAX_SHARE)
    return math.log(clipped / (1 - clipped))
