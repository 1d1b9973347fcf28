"""A lattice's best sentences as arrays: their words, their scores and the parts of those."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import NONE, Records, compiled, compiled_brief
from phonebeam.core.result import Hypothesis, ScoreParts
from phonebeam.ctc.kernel.lattice import Floats, Ints, leading_to
from phonebeam.ctc.kernel.nbest import ListSettings, best_sentences

TOTALS = 4  # a sentence's n-gram score, hotword bonus, words and unknown words


class SentenceList(Sequence[Hypothesis]):
    """Makes its hypotheses only when they are read.

    Most callers read few, and those of a whole batch would keep the garbage collector busy, which stops all threads.
    """

    def __init__(self, texts: list[str], numbers: Floats) -> None:
        self._texts, self._numbers = texts, numbers

    def __len__(self) -> int:
        return len(self._texts)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return tuple(SentenceList(self._texts[place], self._numbers[place]))
        score, *terms = self._numbers[place].tolist()
        return Hypothesis(self._texts[place], score, ScoreParts(*terms))

    def __iter__(self) -> Iterator[Hypothesis]:
        scores, *terms = self._numbers.T.tolist()
        # A named tuple's own constructor is Python code, and a hundred calls of it show in the profile.
        parts = map(tuple.__new__, repeat(ScoreParts), zip(*terms, repeat(0.0)))
        return map(tuple.__new__, repeat(Hypothesis), zip(self._texts, scores, parts, repeat(None)))


@compiled
def sentence_table(
    lattice: Records,
    end: int,
    score: float,
    weights: Floats,
    earlier: Floats,
    unknown_word: int,
    settings: ListSettings,
) -> tuple[Records, Ints, Ints, Floats]:
    """The part of the lattice that leads to `end`, and a row for each of its best sentences.

    The rows come as word nodes, as word ids, and as numbers: the score, its acoustic part and its weighted totals.
    `score` is that of the path at `end`, and `earlier` has the totals of the words before the lattice.
    """
    lattice = leading_to(lattice, end)
    gaps, nodes = best_sentences(lattice, settings)
    words, numbers = np.empty(nodes.shape, np.int32), np.zeros((len(nodes), 2 + TOTALS))
    for row in range(len(nodes)):
        for column in range(nodes.shape[1]):
            words[row, column] = lattice[nodes[row, column]].word if nodes[row, column] else NONE
        totals = numbers[row, 2:]
        add_totals(lattice, nodes[row], unknown_word, totals)
        numbers[row, 0] = numbers[row, 1] = gaps[row] + score
        for part in range(TOTALS):
            totals[part] = (totals[part] + earlier[part]) * weights[part]
            numbers[row, 1] -= totals[part]
    return lattice, nodes, words, numbers


@compiled_brief
def add_totals(lattice: Records, nodes: Ints, unknown_word: int, totals: NDArray[np.float64]) -> None:
    """Add up a sentence's word nodes, which may be padded with 0."""
    ngram = bonus = words = unknown_words = 0.0
    for index in nodes:
        if index:
            node = lattice[index]
            ngram, bonus = ngram + node.ngram, bonus + node.bonus
            words, unknown_words = words + (node.word >= 0), unknown_words + (node.word == unknown_word)
    for part, value in enumerate((ngram, bonus, words, unknown_words)):
        totals[part] += value
