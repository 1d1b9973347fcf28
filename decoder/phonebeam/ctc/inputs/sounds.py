"""The likeliest sounds of an utterance, with how clear each was, and totals that tell speech from rest and noise."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.dtypes import Float32, Int32, Struct, dtype_of, float64
from phonebeam.compiled.intrinsics import choose
from phonebeam.compiled.jit import compiled_brief, inlined, with_fixed_types
from phonebeam.ctc.inputs.calibration import median_and_spread


class SoundRun(Struct):
    """A run of frames whose best token is one sound or silence. The last three fields are its clearest frame's."""

    token: Int32
    start: Int32
    end: Int32
    blank_cost: Float32  # of taking the whole run for blanks
    lead: Float32  # over the second token
    depth: Float32  # of the median sound
    spread: Float32  # the mean height of the likelier sounds above the median one


SOUND = dtype_of(SoundRun)


_TINY = 1e-6
# Limits, so that no single sound decides.
_MAX_PROMINENCE = 5.0
_MAX_CLARITY = 2.0
_MIN_PAIR_ODDS = -1.5


class SoundTotals(NamedTuple):
    """Sums over the sounds within a sentence, and over the strays before and after it. Silences are neither."""

    sounds: float
    lead: float
    depth: float
    prominence: float  # depth, in spreads; about 2.7 a sound in noise of any scale
    clarity: float  # lead, in spreads
    language: float  # the log-odds of their order in words, against a random order
    word_ends: float  # sounds that a silence follows
    gaps: float  # the logs of the distances from each sound to the next in its word
    strays: float  # each counts 1 if it is as clear as the sentence's sounds
    stray_cost: float  # of taking them for blanks
    longest_pause: float  # in frames, anywhere


@inlined
def copy_sounds(row: NDArray[np.floating], blank: int, silence: int, out: NDArray[np.float64]) -> int:
    """Write a frame's scores without blank and silence, and return their count."""
    count = 0
    for token in range(len(row)):
        if token != blank and token != silence:
            out[count] = row[token]
            count += 1
    return count


@inlined
def begin_sound(sound: SoundRun, token: int, frame: int) -> None:
    """Start a run that has no frames yet."""
    sound.token = token
    sound.start = frame
    sound.end = frame
    sound.blank_cost = 0.0
    sound.lead = -1.0


@inlined
def extend_sound(
    sound: SoundRun, frame: int, scores: NDArray[np.float32], blank: int, silence: int, scratch: NDArray[np.float64]
) -> None:
    """Add a frame whose best token scores 0."""
    sound.end = frame + 1
    sound.blank_cost -= scores[blank]
    second = np.float32(-math.inf)
    for token in range(len(scores)):
        second = choose(token != sound.token and scores[token] > second, scores[token], second)
    if -second > sound.lead:
        median, spread = median_and_spread(scratch[: copy_sounds(scores, blank, silence, scratch)])
        sound.lead = float64(-second)
        sound.depth = max(-median, _TINY)
        sound.spread = max(spread, _TINY)


@with_fixed_types
@compiled_brief
def sound_totals(
    sounds: NDArray[SoundRun], start: int, end: int, frames: int, boundary: int, pair_odds: NDArray[np.float64]
) -> SoundTotals:
    """The totals for a sentence from frame `start` up to `end`.

    `boundary` is the silence, or else the blank. `pair_odds` is from `pair_log_odds`, or empty.
    """
    first = 0
    while first < len(sounds) and sounds[first].end <= start:
        first += 1
    last = first
    while last < len(sounds) and sounds[last].start < end:
        last += 1
    if last < len(sounds) and sounds[last].token == boundary:
        last += 1

    count = 0.0
    lead = 0.0
    depth = 0.0
    prominence = 0.0
    clarity = 0.0
    marked = 0.0
    unmarked = 0.0
    word_ends = 0.0
    gaps = 0.0
    previous = boundary
    for index in range(first, last):
        sound = sounds[index]
        if pair_odds.size:
            marked += max(pair_odds[0, previous, sound.token], _MIN_PAIR_ODDS)
            unmarked += max(pair_odds[1, previous, sound.token], _MIN_PAIR_ODDS)
        if sound.token == boundary:
            word_ends += previous != boundary
        else:
            count += 1
            lead += max(sound.lead, _TINY)
            depth += sound.depth
            prominence += min(sound.depth / sound.spread, _MAX_PROMINENCE)
            clarity += min(sound.lead / sound.spread, _MAX_CLARITY)
            if previous != boundary:
                gaps += math.log(max(sound.start - sounds[index - 1].end, 1))
        previous = sound.token

    strays = 0.0
    stray_cost = 0.0
    longest_pause = 0
    latest_end = 0
    for index in range(len(sounds)):
        sound = sounds[index]
        longest_pause = max(longest_pause, sound.start - latest_end)
        latest_end = sound.end
        if count and sound.token != boundary and not first <= index < last:
            strays += min(sound.lead * count / lead, 1.0) ** 2
            stray_cost += sound.blank_cost
    pause = float(max(longest_pause, frames - latest_end))
    language = max(marked, unmarked)
    return SoundTotals(count, lead, depth, prominence, clarity, language, word_ends, gaps, strays, stray_cost, pause)
