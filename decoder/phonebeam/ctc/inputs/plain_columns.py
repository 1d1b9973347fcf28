"""Scores of a model's own tokens as scores of plain letters, which is what an LM and hotwords know."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.scripts import has_unspaced
from phonebeam.vocabulary.alphabet import Alphabet

_NEVER = -1e4
_JOINED_SCORE = -2.0  # for a word that goes on from one script into another


class _Merges(NamedTuple):
    """Column `targets[n]` gets the best of the tokens from `sources[starts[n]]` to the next start."""

    sources: NDArray[np.int64]
    starts: NDArray[np.int64]
    targets: NDArray[np.int64]
    unused: NDArray[np.int64]


class PlainRows(NamedTuple):
    """Rows of scores, and the given row that each comes from or precedes."""

    scores: NDArray[np.float32]
    sources: NDArray[np.int64]


class PlainColumns:
    """Converts one utterance's scores, and keeps in `written` what their likeliest tokens write."""

    def __init__(self, alphabet: Alphabet) -> None:
        self.written = bytearray()
        self.alphabet = alphabet
        self._merges = _merges_of(alphabet)
        self._last_token = alphabet.blank
        self._is_between_scripts = alphabet.has_unspaced and alphabet.space is not None

    def convert(self, scores: NDArray[np.float32]) -> PlainRows:
        """`scores` is changed."""
        added = {}
        if self.alphabet.has_form:
            added = self._follow(scores.argmax(axis=1).tolist())
        merges = self._merges
        sources = np.arange(len(scores))
        if len(merges.unused):
            # Not their sum: hundreds of tags and signs that were not heard would together outweigh the blank.
            merged = np.maximum.reduceat(scores[:, merges.sources], merges.starts, axis=1)
            scores[:, merges.unused] = _NEVER
            scores[:, merges.targets] = merged
        if added:
            scores = np.insert(scores, list(added), np.stack(list(added.values())), axis=0)
            sources = np.insert(sources, list(added), list(added))
        return PlainRows(scores, sources)

    def _follow(self, best_tokens: list[int]) -> dict[int, NDArray[np.float32]]:
        """Record these tokens, and return the frames to put before some of them."""
        alphabet = self.alphabet
        added = {}
        for row, token in enumerate(best_tokens):
            previous = self._last_token
            self._last_token = token
            if token == previous:
                continue
            self.written += alphabet.written[token]
            column = alphabet.columns[token]
            text = alphabet.texts[column]
            if column == alphabet.blank:
                continue
            if column == alphabet.columns[previous]:  # "A" and "a" are two letters, though they share a column
                added[row] = self._frame({alphabet.blank: 0.0})
            elif alphabet.has_unspaced and alphabet.space is not None:
                if self._is_between_scripts and text[0] != " " and text[0].isalnum():  # no space is written there
                    added[row] = self._frame({alphabet.space: 0.0, alphabet.blank: _JOINED_SCORE})
                self._is_between_scripts = has_unspaced(alphabet.letters_of(text)[-1:])
        return added

    def _frame(self, scores: dict[int, float]) -> NDArray[np.float32]:
        frame = np.full(len(self.alphabet.columns), _NEVER, np.float32)
        frame[list(scores)] = list(scores.values())
        return frame


@lru_cache(maxsize=8)
def _merges_of(alphabet: Alphabet) -> _Merges:
    moved = [token for token, column in enumerate(alphabet.columns) if column != token]
    merged = {
        column: tokens for column, tokens in alphabet.members.items() if len(tokens) > 1 or column == alphabet.space
    }
    return _Merges(
        sources=np.array([token for tokens in merged.values() for token in tokens], np.int64),
        starts=np.cumsum([0, *map(len, merged.values())])[:-1],
        targets=np.array(list(merged), np.int64),
        unused=np.array(moved, np.int64),
    )
