"""What words are made of in the search, and how likely a run of those is as a new word.

A unit is a token, or for a model of word pieces a letter: there a word must match however it is cut.
"""

import re
from array import array
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.scripts import UNSPACED_LETTERS, has_unspaced
from phonebeam.vocabulary.alphabet import Alphabet
from phonebeam.vocabulary.lexicon import WordList
from phonebeam.vocabulary.tokens import Pronunciation

HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)

_END_OF_RUN = -1
_MAX_CELLS = 3_500_000
_MAX_ORDER = 4
_DISCOUNT = 0.85
_FOREIGN_SHARE = 1e-4
_FOREIGN_SCORE = -1.0  # log10, for a letter that the known words say nothing about, such as a digit
_UNSPACED_SCORE = -3.5  # with no space to end it, a cheaper guess would run on over known words
_UNSPACED_LETTER = re.compile(f"[{UNSPACED_LETTERS}]")


class Runs(NamedTuple):
    """Several runs of units, one after another."""

    units: NDArray[np.int64]
    lengths: NDArray[np.int64]

    @classmethod
    def of(cls, runs: Sequence[Sequence[int]]) -> Self:
        return cls(np.fromiter(chain.from_iterable(runs), np.int64), np.fromiter(map(len, runs), np.int64))

    @staticmethod
    def packed(runs: Sequence[Sequence[int]]) -> bytes:
        """For runs that are joined with others again and again, which is much quicker as bytes."""
        return array("i", [unit for run in runs for unit in (*run, _END_OF_RUN)]).tobytes()

    @classmethod
    def joined(cls, packed: Iterable[bytes]) -> Self:
        marked = np.frombuffer(b"".join(packed), np.intc)
        is_end = marked == _END_OF_RUN
        return cls(marked[~is_end].astype(np.int64), np.diff(np.flatnonzero(is_end), prepend=-1) - 1)

    @property
    def starts(self) -> NDArray[np.int64]:
        return np.cumsum(self.lengths) - self.lengths

    def without(self, unit: int | None) -> Self:
        is_kept = self.units != unit
        return type(self)(self.units[is_kept], self._sums(is_kept))

    def hashes(self) -> NDArray[np.uint64]:
        """Sorted. The search works out the same, a unit at a time."""
        ends = self.lengths.cumsum()
        following = ends.repeat(self.lengths) - np.arange(1, len(self.units) + 1)
        factors = np.full(self.lengths.max(initial=0), HASH_FACTOR).cumprod()
        totals = np.zeros(len(self.units) + 1, np.uint64)
        totals[1:] = ((self.units.astype(np.uint64) + 1) * factors[following]).cumsum()
        return np.sort(totals[ends] - totals[ends - self.lengths])

    def texts(self) -> list[str]:
        """Each run with a character for each unit, which rapidfuzz compares fastest."""
        text = self.units.astype("<u4").tobytes().decode("utf-32-le")
        return [text[start:end] for start, end in pairwise([0, *self.lengths.cumsum().tolist()])]

    def selected(self, is_kept: NDArray[np.bool_]) -> Self:
        return type(self)(self.units[is_kept.repeat(self.lengths)], self.lengths[is_kept])

    def _sums(self, values: NDArray[np.bool_] | NDArray[np.int64]) -> NDArray[np.int64]:
        totals = np.concatenate([[0], np.cumsum(values)])
        return np.asarray(totals[self.starts + self.lengths] - totals[self.starts])


class Units:
    """`edge` is the unit at a word's edge: the silence, or the space that a word's first piece has.

    `opens` and `goes_on` tell for each token whether it can begin a word, and whether it can continue one.
    """

    def __init__(self, model: WordList) -> None:
        tokens = model.tokens
        alphabet = model.alphabet
        self._alphabet = alphabet
        self.letters: list[str] | None = None
        if alphabet and alphabet.has_pieces:
            self.letters = sorted({" ", *"".join(alphabet.texts)})
            ids = {letter: unit for unit, letter in enumerate(self.letters)}
            self.by_token = Runs.of([[ids[letter] for letter in text] for text in alphabet.texts])
            self.count = len(ids)
            self.edge = ids[" "]
            self.opens = np.array([text.startswith(" ") for text in alphabet.texts])
            self.goes_on = (self.by_token.lengths > 0) & ~self.opens
            if model.lexicon:
                self.goes_on |= [_may_also_go_on(text, alphabet) for text in alphabet.texts]
        else:
            self.by_token = Runs.of([[token] for token in range(len(tokens))])
            self.count = len(tokens)
            self.edge = tokens.blank if tokens.silence is None else tokens.silence
            if alphabet:
                is_sound = np.array([bool(text) for text in alphabet.texts])
            else:
                is_sound = np.array([name[0] not in "<[" for name in tokens.names])
            is_sound[[tokens.blank, self.edge]] = False
            self.opens = is_sound
            self.goes_on = is_sound

    def of(self, pronunciations: Sequence[Pronunciation]) -> Runs:
        return self.of_runs(Runs.of(pronunciations))

    def of_runs(self, runs: Runs) -> Runs:
        """The units of runs of tokens."""
        if self.letters is None:
            return runs
        counts = self.by_token.lengths[runs.units]
        offsets = self.by_token.starts[runs.units] - np.cumsum(counts) + counts
        indices = np.repeat(offsets, counts) + np.arange(counts.sum())
        return Runs(self.by_token.units[indices], runs._sums(counts))

    def text_of(self, units: Sequence[int]) -> str:
        """For tokens that spell."""
        assert self._alphabet
        return "".join(map((self.letters or self._alphabet.texts).__getitem__, units))

    def guess_ngram(self, words: Runs) -> NDArray[np.float32]:
        """The `ngram` that scores new words."""
        table = self.ngram(words)
        if self._alphabet and len(words.units):
            is_foreign = np.bincount(words.units, minlength=self.count) <= _FOREIGN_SHARE * len(words.units)
            is_foreign[self.edge] = False
            table[:, is_foreign] = _FOREIGN_SCORE
            unspaced = [unit for unit, letter in enumerate(self.letters or ()) if _UNSPACED_LETTER.match(letter)]
            table[:, unspaced] = _UNSPACED_SCORE
        return table

    def hash_of(self, pronunciation: Pronunciation) -> np.uint64:
        """As `Runs.hashes` gives it for the units without their edge, but quick for one word."""
        units: Sequence[int] = pronunciation
        if self.letters is not None:
            units = self.of([pronunciation]).units.tolist()
        value = 0
        for unit in units:
            if unit != self.edge:
                value = (value + int(unit) + 1) * int(HASH_FACTOR) % 2**64
        return np.uint64(value)

    def ngram(self, words: Runs) -> NDArray[np.float32]:
        """log10 scores as [state, unit], from words without their edges. With no words, every score is 0.

        A state is the last few units as one number, and a word begins and ends with `edge`.
        """
        if not len(words.lengths):
            return np.zeros((1, self.count), np.float32)
        order = min(max(int(np.log(_MAX_CELLS) / np.log(self.count)), 1), _MAX_ORDER)
        # All words in one text, with `order` edges around each.
        word_indices = np.repeat(np.arange(len(words.lengths)), words.lengths)
        indices = np.arange(len(words.units)) + order * (word_indices + 1)
        text = np.full(len(words.units) + order * (len(words.lengths) + 1), self.edge)
        text[indices] = words.units
        is_scored = (text != self.edge) | (np.roll(text, 1) != self.edge)
        cells = np.zeros(len(text), np.int64)
        probabilities = np.full((1, self.count), 1 / self.count, np.float32)
        for depth in range(order):
            cells += np.roll(text, depth) * self.count**depth
            counts = np.bincount(cells[is_scored], minlength=self.count ** (depth + 1)).astype(np.float32)
            probabilities = _interpolated(counts.reshape(-1, *probabilities.shape), probabilities).reshape(
                -1, self.count
            )
        return np.log10(probabilities)


def _may_also_go_on(text: str, alphabet: Alphabet) -> bool:
    """Whether a token is a letter that no space precedes. It can begin a word, but a new word has several."""
    first = text.lstrip()[:1]
    if has_unspaced(first):
        return bool(_UNSPACED_LETTER.match(first))
    return bool(first) and not alphabet.has_spaces


def _interpolated(counts: NDArray[np.float32], lower_order: NDArray[np.float32]) -> NDArray[np.float32]:
    """Absolute discounting."""
    discounted = np.maximum(counts - _DISCOUNT, 0)
    totals = np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    return np.asarray((discounted + (totals - discounted.sum(axis=-1, keepdims=True)) * lower_order) / totals)
