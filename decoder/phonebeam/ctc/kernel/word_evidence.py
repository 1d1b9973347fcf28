"""What the lattice says about each word of a sentence: when it was said, and how sure that is."""

import math

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.dtypes import Float64, Int64, Struct, dtype_of
from phonebeam.compiled.jit import NONE, compiled_brief, helper
from phonebeam.ctc.kernel.lattice import Floats, Ints, shortfalls
from phonebeam.ctc.kernel.records import LatticeNode

_MAX_MASS = 1e100  # so that a long lattice cannot overflow


class EvidenceRow(Struct):
    """A word id, and then the fields of `WordEvidence` after the text."""

    word: Int64
    start: Int64
    end: Int64
    posterior: Float64
    mismatch: Float64
    ngram: Float64


_EVIDENCE = dtype_of(EvidenceRow)


@compiled_brief
def word_evidence(
    lattice: NDArray[LatticeNode], end: int, nodes: Ints, earliest: int, scale: float
) -> NDArray[EvidenceRow]:
    """A row for each of these nodes that holds a word. No word starts before frame `earliest`."""
    words = np.empty(len(nodes), np.int32)
    count = 0
    for node in nodes:
        words[count] = node
        count += node > 0 and lattice[node].word >= 0
    posteriors = _word_posteriors(lattice, end, words[:count], scale)
    rows = np.empty(count, _EVIDENCE)
    for index in range(count - 1, -1, -1):
        row = rows[index]
        word = lattice[words[index]]
        row.word = word.word
        row.posterior = posteriors[index]
        row.mismatch = word.mismatch
        row.start = word.start
        row.end = word.end
        row.ngram = word.ngram + word.bonus
        # Neighbours can come from different alignments, so trim any overlap, leaving each word a frame.
        if index + 1 < count:
            row.end = min(row.end, rows[index + 1].start)
            row.start = min(row.start, row.end - 1)
    for row in rows:
        row.start = max(row.start, earliest)
        row.end = max(row.end, row.start + 1)
        earliest = row.end
    return rows


@helper
def _word_posteriors(lattice: NDArray[LatticeNode], end: int, words: Ints, scale: float) -> Floats:
    """For each word node, the share of all paths to `end` that have its word at about its time.

    Score gaps between different sentences are multiplied by `scale`.
    """
    reached = shortfalls(lattice, np.full(1, end, np.int32))
    mass = np.ones(end + 1)
    rival_share = np.zeros(end + 1)
    for index in range(1, end + 1):
        if reached[index] < math.inf:
            node = lattice[index]
            mass[index] = mass[node.parent]
            if node.rival != NONE:
                same_sentence = lattice[node.rival].sentence == node.sentence
                gap_scale = 1.0 if same_sentence else scale
                odds = math.exp(-node.gap * gap_scale)
                total = mass[node.parent] + odds * mass[node.rival]
                rival_share[index] = odds * mass[node.rival] / total
                if same_sentence:
                    total /= 1 + odds
                mass[index] = min(total, _MAX_MASS)

    flow = np.zeros(end + 1)
    flow[end] = 1.0
    posteriors = np.zeros(len(words))
    for index in range(end, 0, -1):
        node = lattice[index]
        if flow[index] == 0:
            continue
        flow[node.parent] += flow[index] * (1 - rival_share[index])
        if node.rival != NONE:
            flow[node.rival] += flow[index] * rival_share[index]
            continue
        for position in range(len(words)):
            word = lattice[words[position]]
            if word.word == node.word and word.start < node.end and node.start < word.end:
                posteriors[position] = min(posteriors[position] + flow[index], 1.0)
    return posteriors
