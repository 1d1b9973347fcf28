"""Adapting to a model's frames as they arrive: their scale, their bias towards the blank, and their use of silence.

Each estimate is a running one over the utterance so far, so chunking cannot change it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import kth_largest
from phonebeam.compiled.dtypes import Float64, Int64, Struct
from phonebeam.compiled.intrinsics import choose
from phonebeam.compiled.jit import inlined

MIN_SOUNDS = 12  # tokens; fewer say too little about a frame's scale

_MAX_RIVALS = 20  # of a large vocabulary, only this many of the likeliest sounds are measured


class Estimates(Struct):
    """The running estimates of one utterance."""

    spread: Float64  # the two sums of a mean that forgets
    spread_weight: Float64
    cut_off_scale: Float64  # that of the latest frame that was cut off, or 0
    lead: Float64  # likewise, for the lead of sounds over the blank
    lead_weight: Float64
    sounds_in_word: Int64  # since the last silence
    marks_words: Float64  # evidence that every word ends in a silence


class Targets(NamedTuple):
    """What frames are brought to, in natural logs. `benchmarks/tune_search.py` tries other values."""

    spread: float = 4.15  # the mean height of a frame's likelier sounds above the median one
    spread_memory: float = 0.8
    deepest: float = 18.0  # the most that the median sound may lie below the likeliest
    shallowest: float = 10.0  # and the least, in a frame that is cut off
    usual_scale: float = 0.65  # for such a frame
    lead: float = 6.0  # the mean lead of a sound over the blank, in the frames that it wins
    longest_lead: float = 12.0
    lead_memory: float = 0.995
    lead_doubt: float = 8.0  # the count of frames that it takes to half believe a lead
    lead_gain: float = 1.7  # above 1, since the sounds that a biased blank hides are not counted
    max_shift: float = 3.5
    blank_score: float = -0.4
    sil_score: float = -1.5
    usual_word: float = 7.0  # sounds
    evidence_per_word: float = 7.0
    evidence_per_sound: float = 1.0
    max_evidence: float = 14.0
    missing_sil_score: float = -1.3  # without any such evidence


@inlined
def median_and_spread(sounds: NDArray[np.float64]) -> tuple[float, float]:
    """The median of a frame's sounds, and the mean height of the likelier ones above it. Reorders `sounds`."""
    rivals = min(len(sounds) // 2 + 1, _MAX_RIVALS)
    median = kth_largest(sounds, len(sounds), rivals)
    height = 0.0
    for score in sounds:
        height += max(score - median, 0.0)
    return median, height / (rivals - 1)


@inlined
def scale_for(row: NDArray[np.float64], sounds: NDArray[np.float64], estimates: Estimates, targets: Targets) -> float:
    """The factor for a frame whose best token scores 0. Reorders `sounds`, its scores without blank and silence.

    A biased blank does not move it, and neither do columns that are masked with a huge negative number.
    """
    median, spread = median_and_spread(sounds)
    highest = median
    below = 0
    for score in sounds:
        highest = choose(score > highest, score, highest)
        below += score < median
    if not below:
        estimates.cut_off_scale = _scale_of_cut_off(row, median, targets)
        return float(estimates.cut_off_scale)
    estimates.spread = targets.spread_memory * estimates.spread + spread
    estimates.spread_weight = targets.spread_memory * estimates.spread_weight + 1
    if not estimates.spread > 0:
        return 1.0
    scale: float = min(
        targets.spread * estimates.spread_weight / estimates.spread, targets.deepest / (highest - median)
    )
    # Among frames that are cut off, the few that are not are the flattest, and so are no fair sample.
    if estimates.cut_off_scale:
        return min(scale, estimates.cut_off_scale)
    return scale


@inlined
def _scale_of_cut_off(row: NDArray[np.float64], floor: float, targets: Targets) -> float:
    """For a frame whose lower half has one value: one that is one-hot, clamped, masked or rounded to zero.

    It shows no spread. So that value is brought to a usual depth, and the frame otherwise gets a usual scale.
    """
    lowest_above = 0.0
    for score in row:
        if floor < score < lowest_above:
            lowest_above = score
    if floor == 0:
        return 1.0
    if lowest_above == 0:
        return targets.deepest / -floor
    raised = max(floor, min(1.25 * lowest_above, -targets.deepest))
    for token in range(len(row)):
        row[token] = max(row[token], raised)
    return min(max(targets.usual_scale, targets.shallowest / -raised), targets.deepest / -raised)


@inlined
def blank_score_for(lead: float, estimates: Estimates, targets: Targets) -> float:
    """What to add to the blank, given how far the frame's likeliest sound leads it.

    A model that is biased towards the blank shows it by sounds that only just win.
    """
    if lead > 0:
        estimates.lead = targets.lead_memory * estimates.lead + min(lead, targets.longest_lead) - targets.lead
        estimates.lead_weight = targets.lead_memory * estimates.lead_weight + 1
    excess: float = targets.lead_gain * estimates.lead / (estimates.lead_weight + targets.lead_doubt)
    return targets.blank_score + min(max(excess, -targets.max_shift), targets.max_shift)


@inlined
def note_silence(estimates: Estimates, targets: Targets) -> None:
    """A silence after a word of usual length is evidence that the model marks its words."""
    if 0 < estimates.sounds_in_word <= targets.usual_word:
        estimates.marks_words = min(estimates.marks_words + targets.evidence_per_word, targets.max_evidence)
    estimates.sounds_in_word = 0


@inlined
def note_sound(estimates: Estimates, targets: Targets) -> None:
    """Each sound beyond a word's usual length is evidence that the model does not mark its words."""
    estimates.sounds_in_word += 1
    if estimates.sounds_in_word > targets.usual_word:
        estimates.marks_words = max(estimates.marks_words - targets.evidence_per_sound, -targets.max_evidence)


@inlined
def missing_sil_score(estimates: Estimates, targets: Targets) -> float:
    """The score of a word that ends without a silence: next to nothing, until silences have come after each word."""
    return float(targets.missing_sil_score - max(estimates.marks_words, 0.0))
