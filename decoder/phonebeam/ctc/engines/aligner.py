"""Forced alignment of given words: packing them for the kernel, and reading their times."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, chain

import numpy as np

from phonebeam.compiled.jit import NONE
from phonebeam.ctc.inputs.emissions import Emissions
from phonebeam.ctc.kernel.forced import Ints, Sentences, word_times
from phonebeam.vocabulary.lexicon import Pronunciations, WordList

_CACHED_WORDS = 20_000
_TIMING_BEAM = 100.0


class Aligner:
    def __init__(self, model: WordList) -> None:
        self._tokens = model.tokens
        self._alphabet = model.alphabet
        self._arcs = lru_cache(_CACHED_WORDS)(self._arcs_of)

    def pack(self, sentences: Sequence[Sequence[Pronunciations]]) -> Sentences:
        """Return sentences, each a list of its words' pronunciations, as the arrays that `forced` takes."""
        word_indices = {word: number for number, word in enumerate(dict.fromkeys(chain(*sentences)))}
        arcs = list(map(self._arcs, word_indices))
        tokens = self._tokens
        return Sentences(
            arcs=np.concatenate([np.zeros((0, 3), np.int64), *arcs]),
            first_arcs=np.fromiter(accumulate(map(len, arcs), initial=0), np.int64),
            words=np.fromiter(map(word_indices.__getitem__, chain(*sentences)), np.int64),
            starts=np.fromiter(accumulate(map(len, sentences), initial=0), np.int64),
            blank=tokens.blank,
            silence=NONE if tokens.silence is None else tokens.silence,
        )

    def _arcs_of(self, word: Pronunciations) -> Ints:
        if isinstance(word, str):
            assert self._alphabet
            pieces = self._alphabet.stretches(word)
            rows = [(token, start, NONE if end > len(word) else end) for token, start, end in pieces]
        else:
            rows = []
            for pronunciation in word:
                sounds = pronunciation
                if pronunciation[-1] == self._tokens.silence:
                    sounds = pronunciation[:-1]
                nodes = [0, *range(len(rows) + 1, len(rows) + len(sounds)), NONE]
                rows += zip(sounds, nodes, nodes[1:], strict=False)
        return np.array(rows, np.int64).reshape(-1, 3)


def timed_words(sentences: Sentences, index: int, frames: Emissions) -> list[tuple[int, int, float]]:
    """For each word of sentence `index`: its start, its end, and how far it scores below its frames' best tokens."""
    rows = word_times(sentences, index, frames, _TIMING_BEAM)
    if not len(rows):
        rows = word_times(sentences, index, frames, math.inf)
    return [(int(start), int(end), -score) for start, end, score in rows.tolist()]
