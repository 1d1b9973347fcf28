"""Follows the frames' best tokens through the lexicon, to learn where they spell its words exactly.

Such words were said clearly. No bonus is paid for a word that contradicts them, and they never gain or lose a negation.
"""

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.arithmetic import argmax
from phonebeam.compiled.jit import NONE, inlined
from phonebeam.ctc.kernel.graph import child_of
from phonebeam.ctc.kernel.paths import load
from phonebeam.ctc.kernel.records import (
    END_OF_SENTENCE,
    NEGATION,
    Alignment,
    Beam,
    Graph,
    SearchSettings,
    TrieNode,
    WordEnd,
)

_NEVER = 2**31 - 1


@inlined
def follow_best_token(
    scores: NDArray[np.float32], time: int, graph: Graph, beam: Beam, settings: SearchSettings
) -> None:
    """Take one frame into `progress.exact`. Taking the same frame again changes nothing."""
    exact = beam.progress[0].exact
    token = argmax(scores)
    is_repeat = token == exact.token
    exact.token = token
    if is_repeat or token == settings.blank or settings.silence == NONE:
        return
    if token == settings.silence:
        if exact.start == _NEVER:
            exact.closed_start = time
        exact.start = exact.closed_start
        exact.closed_negation_end = exact.negation_end
        exact.node = 0
        return
    if exact.node == 0:
        exact.clear_sound_end = 0
    if not exact.clear_sound_end and -scores[settings.blank] > settings.clear_mismatch:
        exact.clear_sound_end = time + 1
    if exact.node != NONE:
        exact.node = child_of(graph.nodes[exact.node], token, graph, settings)
    exact.start = _NEVER
    exact.negation_end = exact.closed_negation_end
    if exact.node != NONE and graph.nodes[exact.node].silence_child:
        exact.start = exact.closed_start
        if _ends_a_negation(graph.nodes[graph.nodes[exact.node].silence_child], graph):
            exact.negation_end = time + 1


@inlined
def contradicts_exact_words(path: Alignment, beam: Beam, settings: SearchSettings) -> bool:
    """Whether the word that this path ends takes the frames of exact words, and has other sounds."""
    return bool(path.start >= beam.progress[0].exact.start and _has_other_sounds(path, beam, settings))


@inlined
def changes_negation(end: WordEnd, graph: Graph, beam: Beam, settings: SearchSettings) -> bool:
    """Whether this word end adds a negation to exact words that have none, or drops an exact negation."""
    exact = beam.progress[0].exact
    path = load(end.path)
    negation_was_said = exact.negation_end > beam.lattice[path.history].end
    if end.word < 0:
        return bool(negation_was_said and end.word == END_OF_SENTENCE)
    if end.word < len(graph.word_kinds) and graph.word_kinds[end.word] == NEGATION:
        return bool(not negation_was_said and contradicts_exact_words(path, beam, settings))
    return bool(negation_was_said and (path.start >= exact.negation_end or _has_other_sounds(path, beam, settings)))


@inlined
def _has_other_sounds(path: Alignment, beam: Beam, settings: SearchSettings) -> bool:
    # What a path passes over between words is not part of its mismatch.
    begins_late = beam.lattice[path.history].end < beam.progress[0].exact.clear_sound_end <= path.start
    return bool(begins_late or path.mismatch > settings.clear_mismatch)


@inlined
def _ends_a_negation(node: TrieNode, graph: Graph) -> bool:
    negations = 0
    for label in range(node.first_label, node.label_end):
        negations += graph.word_kinds[graph.labels[label].word] == NEGATION
    return negations > 0
