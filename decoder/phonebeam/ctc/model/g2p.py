"""Guess how a word is said or spelled: an n-gram over letters paired with their sounds, read right to left."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from phonebeam.compiled.jit import NONE, compiled
from phonebeam.compiled.table_cache import bundled_cache
from phonebeam.core.paths import asset_path
from phonebeam.ctc.model.p2g_search import best_spellings, group_arcs
from phonebeam.ngram.arcs import Arcs, follow, load_arcs

# The first symbols are marks. The others pair a letter with its sounds, like "x:K S".
_START = 1
_END = 2
_BEAM_SIZE = 12
_BEAM_THRESHOLD = 3.0  # log10
_MAX_SOUNDS = 100
_SPELLINGS = 10
_MIN_SHARE = 0.001  # of the likeliest


class LetterToSound:
    def __init__(self, arcs: Arcs, symbols: list[str]) -> None:
        self._arcs = arcs
        self._letters = np.array(["", *(symbol[0] for symbol in symbols[1:])])  # symbol 0 pads a path
        self._sounds = [tuple(symbol[2:].split()) if symbol[1] == ":" else () for symbol in symbols]
        self._choices: dict[str, tuple[int, int]] = {}  # each letter's symbols, which are consecutive
        for index, symbol in enumerate(symbols):
            if symbol[1] == ":":
                first, _ = self._choices.get(symbol[0], (index, index))
                self._choices[symbol[0]] = (first, index + 1)
        self.phonemes = frozenset(sound for sounds in self._sounds for sound in sounds)
        self._group_of = {sounds: index for index, sounds in enumerate(self._sounds)}
        groups = np.array([self._group_of[sounds] for sounds in self._sounds], np.int32)
        groups[: _END + 1] = len(symbols)  # the marks say nothing, but are no silent letters
        self._grouped_arcs = group_arcs(arcs, groups)

    def guess(self, word: str, limit: int, margin: float) -> list[tuple[str, ...]]:
        """Up to `limit` pronunciations within `margin` (log10) of the best; none for a foreign script."""
        if not word or not set(word) <= self._choices.keys():
            return []
        choices = np.array([*map(self._choices.__getitem__, reversed(word)), (_END, _END + 1)], np.int64)
        scores, paths = _search(self._arcs, choices)
        guesses: dict[tuple[str, ...], float] = {}
        for score, path in zip(scores.tolist(), paths.tolist(), strict=True):
            if len(guesses) == limit or score < next(iter(guesses.values()), score) - margin:
                break
            sounds = tuple(sound for symbol in reversed(path) for sound in self._sounds[symbol])
            if sounds:
                guesses.setdefault(sounds, score)
        return list(guesses)

    def spell(self, sounds: Sequence[str]) -> list[tuple[str, float]]:
        """The likeliest spellings, each with its share of their probability; none if a sound is never written."""
        if not 0 < len(sounds) <= _MAX_SOUNDS:
            return []
        # For each count of sounds from the end: the symbols that say the last none, one and two of them.
        groups = [
            [(), tuple(sounds[start : start + 1]), tuple(sounds[start : start + 2])]
            for start in range(len(sounds), -1, -1)
        ]
        said = np.array([[self._group_of.get(group, NONE) for group in row] for row in groups], np.int64)
        scores, paths = best_spellings(self._arcs, self._grouped_arcs, said, _START, _END)
        shares = 10 ** (scores - scores.max(initial=-np.inf))
        texts = self._letters[paths].view(f"U{paths.shape[1]}")[:, 0]
        odds: dict[str, float] = {}
        for text, share in zip(texts.tolist(), shares.tolist(), strict=True):
            odds[text] = odds.get(text, 0.0) + share
        total = sum(odds.values())
        likeliest = sorted(odds, key=odds.__getitem__, reverse=True)[:_SPELLINGS]
        return [(text, odds[text] / total) for text in likeliest if odds[text] > _MIN_SHARE]


@cache
def english() -> LetterToSound:
    return bundled_cache().get("guesser", lambda: LetterToSound(*load_arcs(asset_path("letter_to_sound.npz"))))


@compiled
def _search(arcs: Arcs, choices: NDArray[np.int64]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The best symbol sequences, best first. Step i takes a symbol from `choices[i, 0]` up to `choices[i, 1]`."""
    shape = (len(choices) + 1, _BEAM_SIZE)
    scores = np.zeros(shape)
    states = np.zeros(shape, np.int64)
    symbols = np.zeros(shape, np.int64)
    sources = np.zeros(shape, np.int64)
    states[0, 0] = follow(arcs, 0, np.int64(_START))[1]  # type: ignore[arg-type]
    count = 1
    for step in range(1, len(choices) + 1):
        previous_count = count
        count = 0
        for source in range(previous_count):
            if scores[step - 1, source] < scores[step - 1, 0] - _BEAM_THRESHOLD:
                break
            for symbol in range(choices[step - 1, 0], choices[step - 1, 1]):
                gain, state = follow(arcs, states[step - 1, source], symbol)
                score = scores[step - 1, source] + gain
                if count == _BEAM_SIZE and score <= scores[step, _BEAM_SIZE - 1]:
                    continue
                # Insert in order.
                count = min(count + 1, _BEAM_SIZE)
                rank = count - 1
                while rank > 0 and scores[step, rank - 1] < score:
                    scores[step, rank] = scores[step, rank - 1]
                    states[step, rank] = states[step, rank - 1]
                    symbols[step, rank] = symbols[step, rank - 1]
                    sources[step, rank] = sources[step, rank - 1]
                    rank -= 1
                scores[step, rank] = score
                states[step, rank] = state
                symbols[step, rank] = symbol
                sources[step, rank] = source

    paths = np.empty((count, len(choices)), np.int64)
    for row in range(count):
        rank = row
        for step in range(len(choices), 0, -1):
            paths[row, step - 1] = symbols[step, rank]
            rank = sources[step, rank]
    return scores[-1, :count], paths
