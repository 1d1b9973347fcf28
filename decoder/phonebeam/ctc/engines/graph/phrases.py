"""The automaton that follows phrases of several words (Aho-Corasick, over word ids)."""

from collections.abc import Sequence, Set

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import Records
from phonebeam.ctc.kernel.records import PHRASE_STATE
from phonebeam.ctc.model.hotwords import Phrase


def build_automaton(
    phrases: Sequence[Phrase], rare_words: Set[int], most_credit: float
) -> tuple[Records, NDArray[np.int64]]:
    """States, and their sorted arcs. A phrase under way gets its rare words' part of its bonus as look-ahead."""
    beginnings = {phrase.words[:length] for phrase in phrases for length in range(len(phrase.words) + 1)}
    # In this order, the arcs that lead to the states come out sorted.
    ordered = sorted(beginnings | {()}, key=lambda words: (len(words), words))
    number = {words: index for index, words in enumerate(ordered)}
    bonus, credit, suppresses = [0.0] * len(ordered), [0.0] * len(ordered), [False] * len(ordered)
    for phrase in phrases:
        bonus[number[phrase.words]] = phrase.bonus
        for length in range(1, len(phrase.words) + 1):
            state = number[phrase.words[:length]]
            suppresses[state] |= phrase.bonus < 0
            if length < len(phrase.words):
                share = sum(word in rare_words for word in phrase.words[:length]) / len(phrase.words)
                credit[state] = max(credit[state], min(phrase.bonus * share, most_credit))

    fallback = [0] * len(ordered)
    for state, words in enumerate(ordered[1:], 1):
        shorter = fallback[state] = next(
            number[words[cut:]] for cut in range(1, len(words) + 1) if words[cut:] in number
        )
        bonus[state] += bonus[shorter]
        credit[state] = max(credit[state], credit[shorter])
        suppresses[state] |= suppresses[shorter]

    states = np.zeros(len(ordered), PHRASE_STATE)
    states["fallback"], states["bonus"], states["credit"], states["suppresses"] = fallback, bonus, credit, suppresses
    return states, np.array([(number[words[:-1]] << 32) | words[-1] for words in ordered[1:]], np.int64)
