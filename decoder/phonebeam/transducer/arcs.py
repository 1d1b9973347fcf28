"""Scores for the arcs that leave a path: the joint's logits, fused with the bonuses of the LMs and the hotwords.

label k: ln p(k) + lm_alpha * (ln(1 - p(blank)) + ln p_LM(k)) - lm_beta * ln p_ILM(k) + hotwords
blank:   (1 + lm_alpha) * ln p(blank)
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import Record, Records, helper, inlined, record_type
from phonebeam.core.errors import ModelError
from phonebeam.transducer.paths import merged

GREEDY, ALSD, AES = range(3)
LOWEST = -1e4  # keeps differences of log-probabilities finite

_NEGLIGIBLE = 20.0  # a label this far below the best adds nothing to a float32 sum
NOT_NUMBERS = "The transducer or its LM gave scores that are not numbers."

RULES = record_type(
    search=np.int64,
    blank=np.int64,
    token_count=np.int64,
    beam_size=np.int64,
    labels_tried=np.int64,  # from each path
    beam_threshold=np.float64,
    aes_margin=np.float64,
    blank_weight=np.float64,
    log_add=np.bool_,
    prunes_early=np.bool_,
)
_ROW = record_type(
    blank=np.float64,
    any_label=np.float64,
    label_mass=np.float64,  # the logarithm of the sum over the labels' logits
    best=np.float64,  # the score of the blank or of the best label
    label_count=np.int64,
    blank_wins_unaided=np.bool_,
)


class ModelScores(NamedTuple):
    """What the models made of the active paths. Row r's bonuses are `bonuses[slots[r]]`."""

    logits: NDArray[np.float32]
    bonuses: NDArray[np.float32]
    slots: NDArray[np.int64]


class ScoredArcs(NamedTuple):
    """For each active path: totals, its best labels in order, and a score for each duration."""

    rows: Records
    labels: NDArray[np.int64]
    durations: NDArray[np.float64]


@helper
def scored_arcs(heard: ModelScores, rules: Record, duration_count: int) -> ScoredArcs:
    count = len(heard.logits)
    labels, durations = np.empty((count, rules.labels_tried), np.int64), np.zeros((count, duration_count))
    arcs, ranks = ScoredArcs(np.empty(count, _ROW), labels, durations), np.empty(rules.labels_tried)
    for row in range(count):
        _score_totals(heard.logits[row], rules, arcs.rows[row])
        _choose_labels(heard, row, rules, arcs, ranks)
        _score_durations(heard.logits[row, rules.token_count :], durations[row])
    return arcs


@inlined
def own_score(heard: ModelScores, arcs: ScoredArcs, row: int, token: int) -> float:
    """The label's log-probability among the labels, by the transducer alone."""
    score: float = max(heard.logits[row, token], LOWEST) - arcs.rows[row].label_mass
    return score


@inlined
def label_score(heard: ModelScores, arcs: ScoredArcs, row: int, token: int) -> float:
    bonus = heard.bonuses[heard.slots[row], token]
    score: float = arcs.rows[row].any_label + own_score(heard, arcs, row, token) + bonus
    return score


@inlined
def _score_totals(logits: NDArray[np.float32], rules: Record, totals: Record) -> None:
    blank, top = rules.blank, np.float32(LOWEST)
    for token in range(rules.token_count):
        if logits[token] > top and token != blank:
            top = logits[token]
    least, mass = top - np.float32(_NEGLIGIBLE), 0.0
    for token in range(rules.token_count):
        if not logits[token] < least and token != blank:  # so written that NaN gets in
            mass += math.exp(logits[token] - top)
    if math.isnan(mass + logits[blank]) or logits[blank] == math.inf:
        raise ModelError(NOT_NUMBERS)
    blank_logit = max(logits[blank], LOWEST)
    totals.label_mass = top + math.log(max(mass, 1.0))
    either = merged(blank_logit, totals.label_mass, True)
    totals.blank = (blank_logit - either) * (1 + rules.blank_weight)
    totals.any_label = (totals.label_mass - either) * (1 + rules.blank_weight)
    totals.blank_wins_unaided = blank_logit > top


@inlined
def _choose_labels(heard: ModelScores, row: int, rules: Record, arcs: ScoredArcs, ranks: NDArray[np.float64]) -> None:
    """Keep the best few in order. One that the blank beats by the beam's threshold could not survive."""
    logits, bonuses, totals, labels = (
        heard.logits[row],
        heard.bonuses[heard.slots[row]],
        arcs.rows[row],
        arcs.labels[row],
    )
    bonus_weight, least = np.float32(not rules.prunes_early), np.float32(-math.inf)
    if rules.search != GREEDY and not rules.prunes_early:
        least = np.float32(totals.blank - rules.beam_threshold - totals.any_label + totals.label_mass)
    found = 0
    for token in range(rules.token_count):
        rank = logits[token] + bonus_weight * bonuses[token]
        if rank > least and token != rules.blank:
            found = min(found + 1, len(labels))
            place = found - 1
            while place and ranks[place - 1] < rank:
                ranks[place], labels[place] = ranks[place - 1], labels[place - 1]
                place -= 1
            ranks[place], labels[place] = rank, token
            if found == len(labels):
                least = np.float32(ranks[found - 1])
    totals.label_count, totals.best = found, totals.blank
    for place in range(found):
        totals.best = max(totals.best, label_score(heard, arcs, row, labels[place]))


@inlined
def _score_durations(logits: NDArray[np.float32], scores: NDArray[np.float64]) -> None:
    total = -math.inf
    for logit in logits:
        if not logit < math.inf:
            raise ModelError(NOT_NUMBERS)
        total = merged(total, max(logit, LOWEST), True)
    for place in range(len(logits)):
        scores[place] = max(logits[place], LOWEST) - total
