"""An n-best list that has guessed words. Spelling one takes a while, so the list is made only when it is read."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from phonebeam.core.result import Hypothesis, ScoreParts
from phonebeam.ctc.search.lattice import Floats, Ints
from phonebeam.ctc.search.spelling import Speller

_RESPELLED_ROWS = 8  # only these best sentences come in other spellings too
_SPELLING_WEIGHT = 0.5  # of `lm_weight`


class Spelled(NamedTuple):
    """`choices` has, by word id, the place of any spelling that is not the likeliest."""

    hypothesis: Hypothesis
    row: int
    choices: Mapping[int, int]


class GuessList(Sequence[Hypothesis]):
    def __init__(
        self, speller: Speller, beginning: str, words: Ints, numbers: Floats, lm_weight: float, length: int
    ) -> None:
        """`words` and `numbers` are rows of `sentence_table`, best first. `beginning` goes before each."""
        self._speller, self._beginning, self._words, self._numbers = speller, beginning, words, numbers
        self._lm_weight, self._length = lm_weight, length
        self._texts: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self._all)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, place: Any) -> Any:
        return tuple(self)[place] if isinstance(place, slice) else self.spelled(place).hypothesis

    def __iter__(self) -> Iterator[Hypothesis]:
        return (one.hypothesis for one in self._all)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)

    def spelled(self, place: int) -> Spelled:
        return self._first if place == 0 else self._all[place]

    @cached_property
    def _first(self) -> Spelled:
        return self._sentence(0, {}, 0.0)

    @cached_property
    def _all(self) -> list[Spelled]:
        """Different sounds can have one spelling, and then the better sentence stands for both."""
        if self._speller.are_plain(self._words):
            self._texts = {word: self._speller.word(word) for word in np.unique(self._words).tolist()}
        found = [self._sentence(row, {}, 0.0) for row in range(len(self._words))]
        for row, ids in enumerate(self._words[:_RESPELLED_ROWS].tolist()):
            for word in filter(self._speller.is_guess, dict.fromkeys(ids)):
                (_, best), *others = self._speller.spellings(word)
                for place, (_, share) in enumerate(others, 1):
                    loss = _SPELLING_WEIGHT * self._lm_weight * math.log10(share / best)
                    found.append(self._sentence(row, {word: place}, loss))
        distinct: dict[str, Spelled] = {}
        for one in sorted(found, key=lambda one: (one is not found[0], -round(one.hypothesis.score, 9))):
            distinct.setdefault(one.hypothesis.text, one)
        return list(distinct.values())[: self._length]

    def _sentence(self, row: int, choices: Mapping[int, int], loss: float) -> Spelled:
        score, acoustic, ngram, *others = self._numbers[row].tolist()
        ids = [word for word in self._words[row].tolist() if word >= 0]
        words = (
            [self._texts[word] for word in ids] if self._texts and not choices else self._speller.words(ids, choices)
        )
        text = " ".join([self._beginning, *words]).strip()
        return Spelled(Hypothesis(text, score + loss, ScoreParts(acoustic, ngram + loss, *others)), row, choices)
