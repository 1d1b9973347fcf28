"""Extending and joining paths. Whatever a join would forget is written to the lattice."""

import math

import numpy as np

from phonebeam.compiled.arithmetic import log_add_gain
from phonebeam.compiled.dtypes import float64, int64
from phonebeam.compiled.intrinsics import choose
from phonebeam.compiled.jit import NONE, inlined
from phonebeam.ctc.kernel.records import Alignment, Beam, SearchSettings, StoredAlignment, WordEnd

# A weaker alignment of the same sentence rarely brings new alternatives. Beyond this share of the beam
# threshold it gets no lattice node.
_ALIGNMENT_SHARE = 0.1


@inlined
def no_path() -> Alignment:
    return Alignment(-math.inf, 0, 0, 0, 0.0)


@inlined
def load(record: StoredAlignment) -> Alignment:
    return Alignment(
        record.score, int64(record.history), int64(record.start), int64(record.end), float64(record.mismatch)
    )


@inlined
def store(record: StoredAlignment, path: Alignment) -> None:
    record.score = path.score
    record.history = path.history
    record.start = path.start
    record.end = path.end
    record.mismatch = path.mismatch


@inlined
def with_blank(path: Alignment, score: float) -> Alignment:
    return Alignment(path.score + score, path.history, path.start, path.end, path.mismatch - score)


@inlined
def with_token(path: Alignment, token: int, score: float, time: int, settings: SearchSettings) -> Alignment:
    """The path after a frame of this token. A word's time ends with its last sound, so silence does not move it."""
    end = choose(token == settings.silence, path.end, time + 1)
    return Alignment(path.score + score, path.history, path.start, end, path.mismatch - score)


@inlined
def join(first: Alignment, second: Alignment, beam: Beam, settings: SearchSettings) -> Alignment:
    """Two paths that can go on in the same ways, as one. Only alignments of the same sentence add up."""
    second_wins = second.score > first.score
    history = choose(second_wins, second.history, first.history)
    rival = choose(second_wins, first.history, second.history)
    gap = abs(first.score - second.score)
    is_close = gap < settings.beam_threshold
    gain = log_add_gain(choose(is_close & settings.log_add, gap, math.inf))
    if is_close & (history != rival):
        same_sentence = beam.lattice[history].sentence == beam.lattice[rival].sentence
        gain = choose(same_sentence, gain, 0.0)
        if not (same_sentence and gap > _ALIGNMENT_SHARE * settings.beam_threshold):
            history = _new_node(beam, history)
            node = beam.lattice[history]
            node.rival = rival
            node.gap = gap
            node.gain = gain
    return Alignment(
        choose(second_wins, second.score, first.score) + gain,
        history,
        choose(second_wins, second.start, first.start),
        choose(second_wins, second.end, first.end),
        choose(second_wins, second.mismatch, first.mismatch),
    )


@inlined
def append_word(end: WordEnd, score: float, beam: Beam) -> Alignment:
    """The path after a scored word end."""
    history = _new_node(beam, end.path.history)
    node = beam.lattice[history]
    mixed = (node.sentence + end.identity) * np.uint64(0x9E3779B97F4A7C15)
    node.sentence = mixed ^ (mixed >> np.uint64(29))
    node.length += 1
    node.word = end.word
    node.ngram = end.ngram
    node.bonus = end.bonus
    node.boundary = end.boundary
    node.start = end.path.start
    node.end = end.path.end
    node.mismatch = end.path.mismatch
    return Alignment(score, history, 0, 0, 0.0)


@inlined
def _new_node(beam: Beam, parent: int) -> int:
    progress = beam.progress[0]
    index: int = progress.lattice_nodes
    progress.lattice_nodes += 1
    node = beam.lattice[index]
    node.sentence = beam.lattice[parent].sentence
    node.length = beam.lattice[parent].length
    node.parent = parent
    node.rival = NONE
    node.word = NONE
    node.boundary = beam.lattice[parent].boundary
    node.end = beam.lattice[parent].end
    return index
