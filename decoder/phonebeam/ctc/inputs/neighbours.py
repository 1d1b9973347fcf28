"""How the chance of a mistake in a phoneme string depends on the sounds around it."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.ctc.model.model import Model
from phonebeam.vocabulary.arpabet import is_arpabet
from phonebeam.vocabulary.similarity import distance

# Added to a mistake's log-probability.
_INSIDE_WORD = 0.25
_AT_EDGE = -0.85  # for each end of its word that it touches
_IN_NON_WORD = 1.25
_PER_DISTANCE = -0.6  # of a dropped or added sound from its nearer neighbour
_PER_EXPECTATION = 0.25  # a model errs towards the sound that the neighbours lead it to expect

_USUAL_DISTANCE = 2.0
_MAX_DISTANCE = 3.0
_USUAL_PREDICTED = -1.5  # the log-probability between its neighbours of a predicted sound
_USUAL_MISSED = -4.0  # and of one that was said but not predicted
_COMMON_WORDS = 15_000
_BACKOFF = 3e-4
_MIN_EXPECTATION = 1e-3
_CACHED_PAIRS = 4096

Scores = NDArray[np.float64]


class Adjustments(NamedTuple):
    """What to add to the log-probabilities of a confusion table. Each has a column for each token that was said."""

    tokens: Scores  # a row for each predicted token; the blank's column is for an insertion
    gaps: Scores  # a row for the deletions before each token, and one for those after the last


class Neighbours:
    """What a model's lexicon says about the sounds of a string."""

    def __init__(self, model: Model) -> None:
        tokens = model.tokens
        self._model = model
        self._is_sound = np.array([token not in (tokens.blank, tokens.silence) for token in range(len(tokens))])
        self._distances = np.full((len(tokens), len(tokens)), _USUAL_DISTANCE)
        if is_arpabet(tokens.sounds):
            table = [[distance(first, second) for second in tokens.names] for first in tokens.names]
            self._distances = np.minimum(table, _MAX_DISTANCE)
        self._triples, self._weights = model.cache.get("common_triples", lambda: _common_triples(model))
        before, sound, after = self._triples.T
        self._shares = np.bincount(sound, self._weights, len(tokens)) + 1e-4
        self._shares /= self._shares.sum()
        self._after = self._shares_beside(before)
        self._before = self._shares_beside(after)
        self._expected_between = lru_cache(_CACHED_PAIRS)(self._expectations)

    def adjustments(self, predicted: Sequence[int]) -> Adjustments:
        """For a string of token ids. One that marks no word's end gets none, unless it is a single word."""
        blank = self._model.tokens.blank
        silence = self._model.tokens.silence
        adjusted = np.zeros((len(predicted), len(self._is_sound)))
        is_one_word = silence not in predicted and self._model.has_pronunciation(tuple(predicted))
        is_marked = is_one_word or silence in predicted[1:]
        if silence is None or not is_marked:
            return Adjustments(adjusted, np.pad(adjusted, ((0, 1), (0, 0))))
        padded = np.array([silence, *predicted, silence])
        tokens = padded[1:-1]
        rows = np.arange(len(tokens))
        is_odd = self._in_non_words(padded.tolist())

        expected = self._expected(padded[:-2], padded[2:])
        adjusted -= _PER_EXPECTATION * (expected - _USUAL_MISSED)
        adjusted[:, blank] = self._nearness(padded[:-2], padded[2:])[rows, tokens]
        adjusted += _PER_EXPECTATION * (expected[rows, tokens, None] - _USUAL_PREDICTED)
        adjusted += self._by_position(padded[:-2], padded[2:], is_odd[1:-1])
        adjusted[rows, tokens] = 0
        adjusted[tokens == silence] = 0
        adjusted[:, silence] = 0

        gaps = self._nearness(padded[:-1], padded[1:])
        gaps -= _PER_EXPECTATION * (self._expected(padded[:-1], padded[1:]) - _USUAL_MISSED)
        gaps += self._by_position(padded[:-1], padded[1:], is_odd[:-1] | is_odd[1:])
        return Adjustments(adjusted, gaps * self._is_sound)

    def _by_position(self, before: NDArray[np.int64], after: NDArray[np.int64], is_odd: NDArray[np.bool_]) -> Scores:
        edges = np.sum(np.array([before, after]) == self._model.tokens.silence, axis=0)
        return np.asarray(_INSIDE_WORD + _AT_EDGE * edges + _IN_NON_WORD * is_odd)[:, None]

    def _nearness(self, before: NDArray[np.int64], after: NDArray[np.int64]) -> Scores:
        nearer: Scores = np.minimum(self._distances[before], self._distances[after])
        return _PER_DISTANCE * (nearer - _USUAL_DISTANCE)

    def _in_non_words(self, tokens: list[int]) -> NDArray[np.bool_]:
        flags = []
        for is_silence, run in groupby(tokens, lambda token: token == self._model.tokens.silence):
            sounds = tuple(run)
            flags += [not is_silence and not self._model.has_pronunciation(sounds)] * len(sounds)
        return np.array(flags)

    def _expected(self, before: NDArray[np.int64], after: NDArray[np.int64]) -> Scores:
        return np.array(list(map(self._expected_between, before.tolist(), after.tolist())))

    def _expectations(self, before: int, after: int) -> Scores:
        """Each sound's log-probability between these two in a word, backing off to each of them alone."""
        backoff = self._after[before] * self._before[after] / self._shares
        rows = (self._triples[:, 0] == before) & (self._triples[:, 2] == after)
        counts = np.bincount(self._triples[rows, 1], self._weights[rows], len(backoff))
        counts = counts + _BACKOFF * backoff / backoff.sum()
        return np.asarray(np.log(counts / counts.sum() + _MIN_EXPECTATION))

    def _shares_beside(self, neighbours: NDArray[np.int64]) -> Scores:
        """A row for each neighbour, with each sound's share beside it."""
        counts = np.tile(_MIN_EXPECTATION * self._shares, (len(self._shares), 1))
        np.add.at(counts, (neighbours, self._triples[:, 1]), self._weights)
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _common_triples(model: Model) -> tuple[NDArray[np.int64], Scores]:
    """Rows of a sound between its neighbours in the common words, and how often each is said."""
    silence = model.tokens.silence
    weights: dict[tuple[int, ...], float] = {}
    if silence is not None:
        for word in np.argsort(-model.ngram.unigrams, kind="stable")[:_COMMON_WORDS].tolist():
            variants = model.lexicon.pronunciations[word]
            weight = 10 ** float(model.ngram.unigrams[word]) / len(variants)
            for sounds in variants:
                for triple in zip((silence, *sounds), sounds, sounds[1:], strict=False):
                    weights[triple] = weights.get(triple, 0.0) + weight
    return np.array(list(weights), np.int64).reshape(-1, 3), np.array(list(weights.values()), float)
