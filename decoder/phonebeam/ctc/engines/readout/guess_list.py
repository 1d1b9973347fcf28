"""An n-best list that has guessed words. Spelling one takes a while, so the list is made only when it is read."""

import math
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from phonebeam.core.result import Hypothesis
from phonebeam.ctc.engines.readout.word_writer import Choices, WordWriter
from phonebeam.ctc.kernel.lattice import Ints
from phonebeam.ctc.kernel.sentence_table import SentenceList
from phonebeam.vocabulary.lexicon import UNKNOWN_WORD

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
        self._texts: dict[tuple[int, int], str] = {}  # by a guess and the rank of its spelling
        self._spellings = cache(writer.spellings)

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
        texts = list(self._unspelled.texts)
        for row in self._new_words:
            texts[row] = self._text(row, {})
        hypotheses = list(self._unspelled.with_texts(texts))
        sentences = list(map(SpelledSentence, hypotheses, range(len(texts)), repeat({})))
        for row in self._new_words:
            if row < _RESPELLED_ROWS:
                sentences += self._respelled(hypotheses[row], row)
        if len(sentences) > len(texts):
            sentences[1:] = sorted(sentences[1:], key=attrgetter("hypothesis.score"), reverse=True)
        distinct: dict[str, SpelledSentence] = {}
        for sentence in sentences:
            distinct.setdefault(sentence.hypothesis.text, sentence)
        return list(distinct.values())[: self._length]

    @cached_property
    def _new_words(self) -> dict[int, list[int]]:
        """The ids of the guesses and letters in each row that has any."""
        rows, columns = np.nonzero(self._words >= self._writer.first_letter)
        by_row: dict[int, list[int]] = {}
        for row, word in zip(rows.tolist(), self._words[rows, columns].tolist(), strict=True):
            by_row.setdefault(row, []).append(word)
        return by_row

    def _respelled(self, hypothesis: Hypothesis, row: int) -> Iterator[SpelledSentence]:
        threshold = -math.inf
        if len(self._unspelled) == self._length:
            threshold = self._unspelled[-1].score
        for word in filter(self._writer.is_guess, dict.fromkeys(self._new_words[row])):
            (_, best), *others = self._spellings(word)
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
        """The row's text, which has <unk> for each guess, with those spelled."""
        writer = self._writer
        words = self._new_words[row]
        text, *following = self._unspelled.texts[row].split(UNKNOWN_WORD)
        if len(following) != len(words) or not writer.is_guess(min(words)):  # a real <unk>, or letters to join
            ids = [word for word in self._words[row].tolist() if word >= 0]
            return " ".join([self._beginning, *writer.words(ids, choices)]).strip()
        for word, after in zip(words, following, strict=True):
            key = (word, choices.get(word, 0))
            if key not in self._texts:
                self._texts[key] = writer.word(word, choices)
            text += self._texts[key] + after
        return text
