"""Scores for the arcs that leave a path: the joint's logits, fused with the bonuses of the LMs and the hotwords.

label k: ln p(k) + lm_alpha * (ln(1 - p(blank)) + ln p_LM(k)) - lm_beta * ln p_ILM(k) + hotwords
blank:   (1 + lm_alpha) * ln p(blank)

As in sherpa-onnx, `<unk>` is a second blank.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.dtypes import Bool, Float64, Int64, Struct, dtype_of, float64
from phonebeam.compiled.jit import inlined
from phonebeam.core.errors import ModelError
from phonebeam.transducer.paths import Paths, merge_scores
from phonebeam.transducer.softmax import BLOCK, log_mass

GREEDY, ALSD, AES = range(3)
MIN_SCORE = -1e4  # keeps differences of log-probabilities finite
NAN_MESSAGE = "The transducer or its LM gave scores that are not numbers."


class SearchSettings(Struct):
    """The options, as compiled code reads them."""

    search: Int64  # GREEDY, ALSD or AES
    blank: Int64
    unknown: Int64  # the blank, if there is no such token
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


class Label(Struct):
    token: Int64
    log_probability: Float64  # among the labels, by the transducer alone
    bonus: Float64


SETTINGS = dtype_of(SearchSettings)
LABEL = dtype_of(Label)
_TOTALS = dtype_of(ArcTotals)


class ScoredArcs(NamedTuple):
    """For each active path: totals, its best labels in order, and a score for each duration."""

    totals: NDArray[ArcTotals]
    labels: NDArray[Label]
    durations: NDArray[np.float64]


def empty_arcs(paths: int, labels_tried: int, duration_count: int) -> ScoredArcs:
    """Room for the arcs of so many paths. Plain RNN-T has one duration, whose score stays 0."""
    labels = np.empty((paths, labels_tried), LABEL)
    return ScoredArcs(np.empty(paths, _TOTALS), labels, np.zeros((paths, duration_count)))


@inlined
def score_arcs(
    paths: Paths,
    logits: NDArray[np.float32],
    bonuses: NDArray[np.float32],
    settings: SearchSettings,
    arcs: ScoredArcs,
    ranks: NDArray[np.float64],
    lanes: NDArray[np.float32],
) -> None:
    """Fill in the arcs of the paths that are not scored yet, for each of which `logits` has a row."""
    scored = 0
    for row in range(len(paths)):
        if not paths[row].is_scored:
            _score_totals(logits[scored], settings, arcs.totals[row], lanes)
            _choose_labels(
                logits[scored], bonuses[paths[row].slot], settings, arcs.totals[row], arcs.labels[row], ranks
            )
            _score_durations(logits[scored, settings.token_count :], arcs.durations[row])
            scored += 1


@inlined
def copy_arcs(arcs: ScoredArcs, source: int, target: int) -> None:
    arcs.totals[target] = arcs.totals[source]
    for index in range(arcs.totals[source].label_count):
        arcs.labels[target, index] = arcs.labels[source, index]
    for index in range(arcs.durations.shape[1]):
        arcs.durations[target, index] = arcs.durations[source, index]


@inlined
def set_label(
    label: Label, token: int, logits: NDArray[np.float32], bonuses: NDArray[np.float32], totals: ArcTotals
) -> None:
    label.token = token
    label.log_probability = max(logits[token], MIN_SCORE) - totals.label_mass
    label.bonus = bonuses[token]


@inlined
def label_score(totals: ArcTotals, label: Label) -> float:
    """The label's fused score, without that of a duration."""
    return totals.any_label + label.log_probability + label.bonus


@inlined
def _score_totals(
    logits: NDArray[np.float32], settings: SearchSettings, totals: ArcTotals, lanes: NDArray[np.float32]
) -> None:
    blanks = (settings.blank, settings.unknown)
    top, totals.label_mass = log_mass(logits[: settings.token_count], MIN_SCORE, blanks, lanes)
    if math.isnan(totals.label_mass) or not (logits[settings.blank] < math.inf and logits[settings.unknown] < math.inf):
        raise ModelError(NAN_MESSAGE)
    blank = max(float64(logits[settings.blank]), MIN_SCORE)
    unknown = -math.inf
    if settings.unknown != settings.blank:
        unknown = float64(logits[settings.unknown])
    total = merge_scores(merge_scores(blank, unknown, True), totals.label_mass, True)
    totals.blank = (merge_scores(blank, unknown, settings.log_add) - total) * (1 + settings.blank_weight)
    totals.any_label = (totals.label_mass - total) * (1 + settings.blank_weight)
    totals.blank_wins_unfused = bool(max(blank, unknown) > top)


@inlined
def _choose_labels(
    logits: NDArray[np.float32],
    bonuses: NDArray[np.float32],
    settings: SearchSettings,
    totals: ArcTotals,
    labels: NDArray[Label],
    ranks: NDArray[np.float64],
) -> None:
    """Keep the best few in order. One that the blank beats by the beam's threshold could not survive."""
    bonus_weight = np.float32(0 if settings.prunes_early else 1)
    threshold = np.float32(-math.inf)
    if settings.search != GREEDY and not settings.prunes_early:
        threshold = np.float32(totals.blank - settings.beam_threshold - totals.any_label + totals.label_mass)
    count = 0
    for start in range(0, settings.token_count, BLOCK):
        end = min(start + BLOCK, settings.token_count)
        if not _any_above(logits[start:end], bonus_weight, bonuses[start:end], threshold):
            continue
        for token in range(start, end):
            rank = logits[token] + bonus_weight * bonuses[token]
            if rank > threshold and token != settings.blank and token != settings.unknown:
                count = min(count + 1, len(labels))
                _insert(labels[:count], ranks, token, rank)
                if count == len(labels):
                    threshold = np.float32(ranks[count - 1])
    totals.label_count = count
    totals.best = totals.blank
    for label in labels[:count]:
        set_label(label, label.token, logits, bonuses, totals)
        totals.best = max(totals.best, label_score(totals, label))


@inlined
def _any_above(
    logits: NDArray[np.float32], bonus_weight: np.float32, bonuses: NDArray[np.float32], threshold: np.float32
) -> bool:
    """Counting, unlike stopping at the first, is vectorised."""
    count = 0
    for index in range(len(logits)):
        count += logits[index] + bonus_weight * bonuses[index] > threshold
    return count > 0


@inlined
def _insert(labels: NDArray[Label], ranks: NDArray[np.float64], token: int, rank: float) -> None:
    """Put a token in order among the labels, the last of which drops out."""
    index = len(labels) - 1
    while index and ranks[index - 1] < rank:
        ranks[index] = ranks[index - 1]
        labels[index].token = labels[index - 1].token
        index -= 1
    ranks[index] = rank
    labels[index].token = token


@inlined
def _score_durations(logits: NDArray[np.float32], scores: NDArray[np.float64]) -> None:
    total = -math.inf
    for logit in logits:
        if not logit < math.inf:
            raise ModelError(NAN_MESSAGE)
        total = merge_scores(total, max(logit, MIN_SCORE), True)
    for index in range(len(logits)):
        scores[index] = max(logits[index], MIN_SCORE) - total
