"""The automaton that follows phrases of several words (Aho-Corasick, over word ids)."""

from collections.abc import Sequence, Set

import numpy as np
from numpy.typing import NDArray

from phonebeam.ctc.kernel.records import PHRASE_STATE, PhraseState
from phonebeam.ctc.model.hotwords import Phrase


def build_automaton(
    phrases: Sequence[Phrase], rare_words: Set[int], max_credit: float
) -> tuple[NDArray[PhraseState], NDArray[np.int64]]:
    """States, and their sorted arcs. A phrase under way gets its rare words' part of its bonus as look-ahead."""
    prefixes = {phrase.words[:length] for phrase in phrases for length in range(len(phrase.words) + 1)}
    # In this order, the arcs that lead to the states come out sorted.
    ordered = sorted(prefixes | {()}, key=lambda words: (len(words), words))
    state_of = {words: index for index, words in enumerate(ordered)}
    bonus = [0.0] * len(ordered)
    credit = [0.0] * len(ordered)
    suppresses = [False] * len(ordered)
    for phrase in phrases:
        bonus[state_of[phrase.words]] = phrase.bonus
        for length in range(1, len(phrase.words) + 1):
            state = state_of[phrase.words[:length]]
            suppresses[state] |= phrase.bonus < 0
            if length < len(phrase.words):
                share = sum(word in rare_words for word in phrase.words[:length]) / len(phrase.words)
                credit[state] = max(credit[state], min(phrase.bonus * share, max_credit))

    fallback = [0] * len(ordered)
    for state, words in enumerate(ordered[1:], 1):
        suffixes = (words[cut:] for cut in range(1, len(words) + 1))
        shorter = next(state_of[suffix] for suffix in suffixes if suffix in state_of)
        fallback[state] = shorter
        bonus[state] += bonus[shorter]
        credit[state] = max(credit[state], credit[shorter])
        suppresses[state] |= suppresses[shorter]

    states = np.zeros(len(ordered), PHRASE_STATE)
    states["fallback"] = fallback
    states["bonus"] = bonus
    states["credit"] = credit
    states["suppresses"] = suppresses
    return states, np.array([(state_of[words[:-1]] << 32) | words[-1] for words in ordered[1:]], np.int64)
