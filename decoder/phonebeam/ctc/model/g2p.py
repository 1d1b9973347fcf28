"""Guess how a word is said or spelled: an n-gram over letters paired with their sounds, read right to left."""

import itertools
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import compiled
from phonebeam.core.paths import asset_path
from phonebeam.ctc.model.p2g_search import best_spellings
from phonebeam.ngram.arcs import Arcs, follow, load_arcs

_START, _END = 1, 2  # symbols; the others are written like "x:K S"
_BEAM = 12
_WIDTH = 3.0  # log10
_MOST_SOUNDS = 100
_SPELLINGS = 10
_LEAST_SHARE = 0.001  # of the likeliest


class LetterToSound:
    def __init__(self, arcs: Arcs, symbols: list[str]) -> None:
        self._arcs, self._letters = arcs, [symbol[0] for symbol in symbols]
        self._sounds = [tuple(symbol[2:].split()) if symbol[1] == ":" else () for symbol in symbols]
        self._choices: dict[str, tuple[int, int]] = {}  # a letter's symbols are consecutive
        for index, symbol in enumerate(symbols):
            if symbol[1] == ":":
                self._choices[symbol[0]] = self._choices.get(symbol[0], (index,))[0], index + 1
        self.phonemes = frozenset(sound for sounds in self._sounds for sound in sounds)
        by_sounds: dict[tuple[str, ...], list[int]] = {}
        for index in range(_END + 1, len(symbols)):
            by_sounds.setdefault(self._sounds[index], []).append(index)
        self._writers = np.array([index for group in by_sounds.values() for index in group], np.int64)
        ends = np.cumsum([len(group) for group in by_sounds.values()]).tolist()
        self._writer_spans = dict(zip(by_sounds, itertools.pairwise([0, *ends]), strict=True))

    def guess(self, word: str, limit: int, margin: float) -> list[tuple[str, ...]]:
        """Up to `limit` pronunciations within `margin` (log10) of the best; none for a foreign script."""
        if not word or not set(word) <= self._choices.keys():
            return []
        choices = np.array([*map(self._choices.__getitem__, reversed(word)), (_END, _END + 1)], np.int64)
        scores, paths = _search(self._arcs, choices)
        found: dict[tuple[str, ...], float] = {}
        for score, path in zip(scores.tolist(), paths.tolist(), strict=True):
            if len(found) == limit or score < next(iter(found.values()), score) - margin:
                break
            if sounds := tuple(sound for symbol in reversed(path) for sound in self._sounds[symbol]):
                found.setdefault(sounds, score)
        return list(found)

    def spell(self, sounds: Sequence[str]) -> list[tuple[str, float]]:
        """The likeliest spellings, each with its share of their probability; none if a sound is never written."""
        if not 0 < len(sounds) <= _MOST_SOUNDS:
            return []
        # For each count of sounds from the end: the symbols that say the last none, one and two of them.
        groups = [[(), tuple(sounds[at : at + 1]), tuple(sounds[at : at + 2])] for at in range(len(sounds), -1, -1)]
        spans = np.array([[self._writer_spans.get(group, (0, 0)) for group in row] for row in groups], np.int64)
        scores, paths = best_spellings(self._arcs, self._writers, spans, _START, _END)
        found: Counter[str] = Counter()
        for share, path in zip((10 ** (scores - scores.max(initial=-np.inf))).tolist(), paths.tolist(), strict=True):
            found["".join(self._letters[symbol] for symbol in path if symbol)] += share
        return [(text, share / found.total()) for text, share in found.most_common(_SPELLINGS) if share > _LEAST_SHARE]


@cache
def english() -> LetterToSound:
    return LetterToSound(*load_arcs(asset_path("letter_to_sound.npz")))


@compiled
def _search(arcs: Arcs, choices: NDArray[np.int64]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The best symbol sequences, best first. Step i takes a symbol from `choices[i, 0]` up to `choices[i, 1]`."""
    shape = (len(choices) + 1, _BEAM)
    scores, states = np.zeros(shape), np.zeros(shape, np.int64)
    symbols, sources = np.zeros(shape, np.int64), np.zeros(shape, np.int64)
    states[0, 0], count = follow(arcs, 0, np.int64(_START))[1], 1  # type: ignore[arg-type]
    for step in range(1, len(choices) + 1):
        previous, count = count, 0
        for source in range(previous):
            if scores[step - 1, source] < scores[step - 1, 0] - _WIDTH:
                break
            for symbol in range(choices[step - 1, 0], choices[step - 1, 1]):
                gain, state = follow(arcs, states[step - 1, source], symbol)
                score = scores[step - 1, source] + gain
                if count == _BEAM and score <= scores[step, _BEAM - 1]:
                    continue
                # Insert in order.
                count = min(count + 1, _BEAM)
                place = count - 1
                while place > 0 and scores[step, place - 1] < score:
                    scores[step, place], states[step, place] = scores[step, place - 1], states[step, place - 1]
                    symbols[step, place], sources[step, place] = symbols[step, place - 1], sources[step, place - 1]
                    place -= 1
                scores[step, place], states[step, place] = score, state
                symbols[step, place], sources[step, place] = symbol, source

    paths = np.empty((count, len(choices)), np.int64)
    for row in range(count):
        place = row
        for step in range(len(choices), 0, -1):
            paths[row, step - 1], place = symbols[step, place], sources[step, place]
    return scores[-1, :count], paths
