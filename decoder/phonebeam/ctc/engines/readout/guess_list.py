"""An n-best list that has guessed words. Spelling one takes a while, so the list is made only when it is read."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from phonebeam.core.result import Hypothesis
from phonebeam.ctc.engines.readout.word_writer import Choices, WordWriter
from phonebeam.ctc.kernel.lattice import Ints
from phonebeam.ctc.kernel.sentence_table import SentenceList

_RESPELLED_ROWS = 8  # only these best sentences come in other spellings too
_SPELLING_WEIGHT = 0.5  # of `lm_weight`

Spelled = tuple[Hypothesis, int, Choices]  # with its row of `words`


class GuessList(Sequence[Hypothesis]):
    def __init__(
        self, writer: WordWriter, beginning: str, words: Ints, unspelled: SentenceList, lm_weight: float, length: int
    ) -> None:
        """`words` has a row of ids for each of `unspelled`, best first. `beginning` goes before each."""
        self._writer, self._beginning, self._words, self._unspelled = writer, beginning, words, unspelled
        self._lm_weight, self._length = lm_weight, length
        self._texts: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self._all)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, place: Any) -> Any:
        return tuple(self)[place] if isinstance(place, slice) else self.spelled(place)[0]

    def __iter__(self) -> Iterator[Hypothesis]:
        return (entry for entry, _, _ in self._all)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)

    def spelled(self, place: int) -> Spelled:
        return self._first if place == 0 else self._all[place]

    @cached_property
    def _first(self) -> Spelled:
        entry = self._unspelled[0]
        return (
            entry._replace(text=self._text(0, {})) if self._words[0].max() >= self._writer.first_letter else entry,
            0,
            {},
        )

    @cached_property
    def _all(self) -> list[Spelled]:
        """Different sounds can have one spelling, and then the better sentence stands for both."""
        found: list[Spelled] = [(entry, row, {}) for row, entry in enumerate(self._unspelled)]
        rows = np.flatnonzero(self._words.max(axis=1) >= self._writer.first_letter).tolist()
        for row in rows:
            found[row] = Hypothesis(self._text(row, {}), *found[row][0][1:]), row, {}
        others = [other for row in rows if row < _RESPELLED_ROWS for other in self._respelled(found[row][0], row)]
        if others:
            found[1:] = sorted(found[1:] + others, key=lambda one: -round(one[0].score, 9))
        distinct: dict[str, Spelled] = {}
        for one in found:
            distinct.setdefault(one[0].text, one)
        return list(distinct.values())[: self._length]

    def _respelled(self, entry: Hypothesis, row: int) -> Iterator[Spelled]:
        least = self._unspelled[-1].score if len(self._unspelled) == self._length else -math.inf
        for word in filter(self._writer.is_guess, dict.fromkeys(self._words[row].tolist())):
            (_, best), *others = self._writer.spellings(word)
            for place, (_, share) in enumerate(others, 1):
                loss = _SPELLING_WEIGHT * self._lm_weight * math.log10(share / best)
                if entry.score + loss > least:
                    parts = entry.parts._replace(ngram=entry.parts.ngram + loss)
                    yield Hypothesis(self._text(row, {word: place}), entry.score + loss, parts), row, {word: place}

    def _text(self, row: int, choices: Choices) -> str:
        writer, texts = self._writer, self._texts
        ids = [word for word in self._words[row].tolist() if word >= 0]
        if choices or not writer.are_plain(ids):
            words = writer.words(ids, choices)
        else:
            words = [texts.get(word) or texts.setdefault(word, writer.word(word)) for word in ids]
        return " ".join([self._beginning, *words]).strip()
