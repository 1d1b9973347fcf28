"""What the lattice says about each word of a sentence: when it was said, and how sure that is."""

import math

import numpy as np

from phonebeam.compiled.jit import NONE, Records, compiled_brief, helper, record_type
from phonebeam.ctc.kernel.lattice import Floats, Ints, shortfalls

_EVIDENCE = record_type(word="i8", start="i8", end="i8", posterior="f8", mismatch="f8", ngram="f8")


@compiled_brief
def word_evidence(lattice: Records, end: int, nodes: Ints, earliest: int, scale: float) -> Records:
    """A row for each of these nodes that holds a word: its id, and then the fields of `Evidence` after the text."""
    words, count = np.empty(len(nodes), np.int32), 0
    for node in nodes:
        words[count] = node
        count += node > 0 and lattice[node].word >= 0
    posteriors = _word_posteriors(lattice, end, words[:count], scale)
    rows = np.empty(count, _EVIDENCE)
    for place in range(count - 1, -1, -1):
        row, word = rows[place], lattice[words[place]]
        row.word, row.posterior, row.mismatch = word.word, posteriors[place], word.mismatch
        row.start, row.end, row.ngram = word.start, word.end, word.ngram + word.bonus
        # Neighbours can come from different alignments, so trim any overlap, leaving each word a frame.
        if place + 1 < count:
            row.end = min(row.end, rows[place + 1].start)
            row.start = min(row.start, row.end - 1)
    for row in rows:
        row.start = max(row.start, earliest)
        earliest = row.end = max(row.end, row.start + 1)
    return rows


@helper
def _word_posteriors(lattice: Records, end: int, words: Ints, scale: float) -> Floats:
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
                odds = math.exp(-node.gap * (1.0 if same_sentence else scale))
                total = mass[node.parent] + odds * mass[node.rival]
                rival_share[index] = odds * mass[node.rival] / total
                mass[index] = min(total / (1 + odds) if same_sentence else total, 1e100)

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
