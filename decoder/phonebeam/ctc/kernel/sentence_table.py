"""A lattice's best sentences as arrays: their words, their scores and the parts of those."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import NONE, compiled, compiled_brief
from phonebeam.core.result import Hypothesis, ScoreParts
from phonebeam.ctc.kernel.lattice import Floats, Ints
from phonebeam.ctc.kernel.nbest import ListSettings, best_sentences
from phonebeam.ctc.kernel.records import LatticeNode

TOTALS = 4  # a sentence's n-gram score, hotword bonus, words and unknown words
_SCORE, _ACOUSTIC, _FIRST_TOTAL = range(3)  # the columns of a sentence's numbers


class SentenceList(Sequence[Hypothesis]):
    """An n-best list that makes its hypotheses only when they are read.

    Most callers read few, and those of a whole batch would keep the garbage collector busy, which stops all threads.
    """

    def __init__(self, texts: list[str], numbers: Floats) -> None:
        self.texts = texts
        self._numbers = numbers

    def with_texts(self, texts: list[str]) -> "SentenceList":
        return SentenceList(texts, self._numbers)

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(SentenceList(self.texts[index], self._numbers[index]))
        score, *terms = self._numbers[index].tolist()
        return Hypothesis(self.texts[index], score, ScoreParts(*terms))

    def __iter__(self) -> Iterator[Hypothesis]:
        scores, *terms = self._numbers.T.tolist()
        # A named tuple's own constructor is Python code, and a hundred calls of it show in the profile.
        parts = map(tuple.__new__, repeat(ScoreParts), zip(*terms, repeat(0.0)))
        return map(tuple.__new__, repeat(Hypothesis), zip(self.texts, scores, parts, repeat(None)))


@compiled
def sentence_table(
    lattice: NDArray[LatticeNode],
    score: float,
    weights: Floats,
    earlier: Floats,
    unknown_word: int,
    settings: ListSettings,
) -> tuple[Ints, Ints, Floats]:
    """A row for each of the best sentences of a lattice in which every node leads to the last.

    The rows come as word nodes, as word ids, and as numbers: the score, its acoustic part and its weighted totals.
    `score` is that of the path at that node, and `earlier` has the totals of the words before the lattice.
    """
    gaps, nodes = best_sentences(lattice, settings)
    words = np.empty(nodes.shape, np.int32)
    numbers = np.zeros((len(nodes), _FIRST_TOTAL + TOTALS))
    for row in range(len(nodes)):
        for column in range(nodes.shape[1]):
            node = nodes[row, column]
            words[row, column] = lattice[node].word if node else NONE
        totals = numbers[row, _FIRST_TOTAL:]
        add_totals(lattice, nodes[row], unknown_word, totals)
        numbers[row, _SCORE] = gaps[row] + score
        numbers[row, _ACOUSTIC] = numbers[row, _SCORE]
        for part in range(TOTALS):
            totals[part] = (totals[part] + earlier[part]) * weights[part]
            numbers[row, _ACOUSTIC] -= totals[part]
    return nodes, words, numbers


@compiled_brief
def add_totals(lattice: NDArray[LatticeNode], nodes: Ints, unknown_word: int, totals: NDArray[np.float64]) -> None:
    """Add up a sentence's word nodes, which may be padded with 0."""
    ngram = 0.0
    bonus = 0.0
    words = 0.0
    unknown_words = 0.0
    for index in nodes:
        if index:
            node = lattice[index]
            ngram += node.ngram
            bonus += node.bonus
            words += node.word >= 0
            unknown_words += node.word == unknown_word
    for part, value in enumerate((ngram, bonus, words, unknown_words)):
        totals[part] += value
