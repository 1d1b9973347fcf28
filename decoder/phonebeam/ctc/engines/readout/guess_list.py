"""An n-best list that has guessed words. Spelling one takes a while, so the list is made only when it is read."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from phonebeam.core.result import Hypothesis
from phonebeam.ctc.engines.readout.word_writer import Choices, WordWriter
from phonebeam.ctc.kernel.lattice import Ints
from phonebeam.ctc.kernel.sentence_table import SentenceList

_RESPELLED_ROWS = 8  # only these best sentences come in other spellings too
_SPELLING_WEIGHT = 0.5  # of `lm_weight`
# How much likelier a known word is than a guess, in log10. One that is offered for a guess gains this in its n-gram
# part and loses it in its unknown part. So it keeps its rank, but an LLM, which replaces some of the n-gram's score,
# does not reward it again for being a word.
_KNOWN_WORD_GAIN = 12.0


class SpelledSentence(NamedTuple):
    """A hypothesis, its row of word ids, and the spellings that its guesses were given."""

    hypothesis: Hypothesis
    row: int
    choices: Choices


class GuessList(Sequence[Hypothesis]):
    """Hypotheses with their guesses spelled. The best few come in other spellings too."""

    def __init__(
        self, writer: WordWriter, beginning: str, words: Ints, unspelled: SentenceList, lm_weight: float, length: int
    ) -> None:
        """`words` has a row of ids for each of `unspelled`, best first. `beginning` goes before each."""
        self._writer = writer
        self._beginning = beginning
        self._words = words
        self._unspelled = unspelled
        self._lm_weight = lm_weight
        self._length = length
        self._texts: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self._all)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self)[index]
        return self.spelled(index).hypothesis

    def __iter__(self) -> Iterator[Hypothesis]:
        return (sentence.hypothesis for sentence in self._all)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)

    def spelled(self, index: int) -> SpelledSentence:
        """The first sentence is cheap to read, since it does not need the others."""
        return self._first if index == 0 else self._all[index]

    @cached_property
    def _first(self) -> SpelledSentence:
        hypothesis = self._unspelled[0]
        if self._words[0].max() >= self._writer.first_letter:
            hypothesis = hypothesis._replace(text=self._text(0, {}))
        return SpelledSentence(hypothesis, 0, {})

    @cached_property
    def _all(self) -> list[SpelledSentence]:
        """Different sounds can have one spelling, and then the better sentence stands for both."""
        sentences = [SpelledSentence(hypothesis, row, {}) for row, hypothesis in enumerate(self._unspelled)]
        respellings: list[SpelledSentence] = []
        for row in np.flatnonzero(self._words.max(axis=1) >= self._writer.first_letter).tolist():
            hypothesis = Hypothesis(self._text(row, {}), *sentences[row].hypothesis[1:])
            sentences[row] = SpelledSentence(hypothesis, row, {})
            if row < _RESPELLED_ROWS:
                respellings += self._respelled(hypothesis, row)
        if respellings:
            sentences[1:] = sorted(sentences[1:] + respellings, key=lambda other: -round(other.hypothesis.score, 9))
        distinct: dict[str, SpelledSentence] = {}
        for sentence in sentences:
            distinct.setdefault(sentence.hypothesis.text, sentence)
        return list(distinct.values())[: self._length]

    def _respelled(self, hypothesis: Hypothesis, row: int) -> Iterator[SpelledSentence]:
        threshold = -math.inf
        if len(self._unspelled) == self._length:
            threshold = self._unspelled[-1].score
        for word in filter(self._writer.is_guess, dict.fromkeys(self._words[row].tolist())):
            (_, best), *others = self._writer.spellings(word)
            offers = self._writer.offers(word) if row == 0 else []
            for index, (_, share) in enumerate(others + offers, 1):
                loss = _SPELLING_WEIGHT * self._lm_weight * math.log10(share / best)
                if hypothesis.score + loss > threshold:
                    gain = 0.0
                    if index > len(others):
                        gain = self._lm_weight * _KNOWN_WORD_GAIN
                    parts = hypothesis.parts
                    parts = parts._replace(ngram=parts.ngram + loss + gain, unknown=parts.unknown - gain)
                    choices = {word: index}
                    respelled = Hypothesis(self._text(row, choices), hypothesis.score + loss, parts)
                    yield SpelledSentence(respelled, row, choices)

    def _text(self, row: int, choices: Choices) -> str:
        writer = self._writer
        texts = self._texts
        ids = [word for word in self._words[row].tolist() if word >= 0]
        if choices or not writer.are_plain(ids):
            words = writer.words(ids, choices)
        else:
            words = [texts.get(word) or texts.setdefault(word, writer.word(word)) for word in ids]
        return " ".join([self._beginning, *words]).strip()
