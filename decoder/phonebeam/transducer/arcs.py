"""Scores for the arcs that leave a path: the joint's logits, fused with the bonuses of the LMs and the hotwords.

label k: ln p(k) + lm_alpha * (ln(1 - p(blank)) + ln p_LM(k)) - lm_beta * ln p_ILM(k) + hotwords
blank:   (1 + lm_alpha) * ln p(blank)
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.dtypes import Bool, Float64, Int64, Struct, dtype_of, float64
from phonebeam.compiled.jit import helper, inlined
from phonebeam.core.errors import ModelError
from phonebeam.transducer.paths import merge_scores

GREEDY, ALSD, AES = range(3)
MIN_SCORE = -1e4  # keeps differences of log-probabilities finite

_NEGLIGIBLE = 20.0  # a label this far below the best adds nothing to a float32 sum
NAN_MESSAGE = "The transducer or its LM gave scores that are not numbers."


class SearchSettings(Struct):
    """The options, as compiled code reads them."""

    search: Int64  # GREEDY, ALSD or AES
    blank: Int64
    token_count: Int64
    beam_size: Int64
    labels_tried: Int64  # from each path
    beam_threshold: Float64
    aes_margin: Float64
    blank_weight: Float64
    log_add: Bool
    prunes_early: Bool  # labels are ranked before their bonuses are added


class ArcTotals(Struct):
    """What the arcs that leave one path have in common."""

    blank: Float64  # the blank's score
    any_label: Float64  # the score of emitting a label, whichever it is
    label_mass: Float64  # the log-sum-exp of the labels' logits
    best: Float64  # the score of the blank or of the best label
    label_count: Int64  # the labels that are worth trying
    blank_wins_unfused: Bool  # by the transducer's logits alone


SETTINGS = dtype_of(SearchSettings)
_TOTALS = dtype_of(ArcTotals)


class ModelScores(NamedTuple):
    """The models' outputs for the active paths. Row r's bonuses are `bonuses[slots[r]]`."""

    logits: NDArray[np.float32]
    bonuses: NDArray[np.float32]
    slots: NDArray[np.int64]


class ScoredArcs(NamedTuple):
    """For each active path: totals, its best labels in order, and a score for each duration."""

    totals: NDArray[ArcTotals]
    labels: NDArray[np.int64]
    durations: NDArray[np.float64]


@helper
def scored_arcs(scores: ModelScores, settings: SearchSettings, duration_count: int) -> ScoredArcs:
    count = len(scores.logits)
    labels = np.empty((count, settings.labels_tried), np.int64)
    durations = np.zeros((count, duration_count))
    arcs = ScoredArcs(np.empty(count, _TOTALS), labels, durations)
    ranks = np.empty(settings.labels_tried)
    for row in range(count):
        _score_totals(scores.logits[row], settings, arcs.totals[row])
        _choose_labels(scores, row, settings, arcs, ranks)
        _score_durations(scores.logits[row, settings.token_count :], durations[row])
    return arcs


@inlined
def label_log_probability(scores: ModelScores, arcs: ScoredArcs, row: int, token: int) -> float:
    """The label's log-probability among the labels, by the transducer alone."""
    score: float = max(scores.logits[row, token], MIN_SCORE) - arcs.totals[row].label_mass
    return score


@inlined
def label_score(scores: ModelScores, arcs: ScoredArcs, row: int, token: int) -> float:
    """The label's fused score, without that of a duration."""
    bonus = scores.bonuses[scores.slots[row], token]
    score: float = arcs.totals[row].any_label + label_log_probability(scores, arcs, row, token) + bonus
    return score


@inlined
def _score_totals(logits: NDArray[np.float32], settings: SearchSettings, totals: ArcTotals) -> None:
    blank = settings.blank
    top = np.float32(MIN_SCORE)
    for token in range(settings.token_count):
        if logits[token] > top and token != blank:
            top = logits[token]
    threshold = top - np.float32(_NEGLIGIBLE)
    mass = 0.0
    for token in range(settings.token_count):
        if not logits[token] < threshold and token != blank:  # so written that NaN gets in
            mass += math.exp(logits[token] - top)
    if math.isnan(mass + logits[blank]) or logits[blank] == math.inf:
        raise ModelError(NAN_MESSAGE)
    blank_logit = max(logits[blank], MIN_SCORE)
    totals.label_mass = float64(top) + math.log(max(mass, 1.0))
    total = merge_scores(blank_logit, totals.label_mass, True)
    totals.blank = (blank_logit - total) * (1 + settings.blank_weight)
    totals.any_label = (totals.label_mass - total) * (1 + settings.blank_weight)
    totals.blank_wins_unfused = bool(blank_logit > top)


@inlined
def _choose_labels(
    scores: ModelScores, row: int, settings: SearchSettings, arcs: ScoredArcs, ranks: NDArray[np.float64]
) -> None:
    """Keep the best few in order. One that the blank beats by the beam's threshold could not survive."""
    logits = scores.logits[row]
    bonuses = scores.bonuses[scores.slots[row]]
    totals = arcs.totals[row]
    labels = arcs.labels[row]
    bonus_weight = np.float32(0 if settings.prunes_early else 1)
    threshold = np.float32(-math.inf)
    if settings.search != GREEDY and not settings.prunes_early:
        threshold = np.float32(totals.blank - settings.beam_threshold - totals.any_label + totals.label_mass)
    count = 0
    for token in range(settings.token_count):
        rank = logits[token] + bonus_weight * bonuses[token]
        if rank > threshold and token != settings.blank:
            count = min(count + 1, len(labels))
            index = count - 1
            while index and ranks[index - 1] < rank:
                ranks[index] = ranks[index - 1]
                labels[index] = labels[index - 1]
                index -= 1
            ranks[index] = rank
            labels[index] = token
            if count == len(labels):
                threshold = np.float32(ranks[count - 1])
    totals.label_count = count
    totals.best = totals.blank
    for index in range(count):
        totals.best = max(totals.best, label_score(scores, arcs, row, labels[index]))


@inlined
def _score_durations(logits: NDArray[np.float32], scores: NDArray[np.float64]) -> None:
    total = -math.inf
    for logit in logits:
        if not logit < math.inf:
            raise ModelError(NAN_MESSAGE)
        total = merge_scores(total, max(logit, MIN_SCORE), True)
    for index in range(len(logits)):
        scores[index] = max(logits[index], MIN_SCORE) - total
