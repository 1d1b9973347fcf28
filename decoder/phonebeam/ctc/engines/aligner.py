"""Given words, laid out for `forced`."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, chain

import numpy as np

from phonebeam.compiled.jit import NONE
from phonebeam.ctc.inputs.emissions import Emissions
from phonebeam.ctc.kernel.forced import Ints, Sentences, word_times
from phonebeam.vocabulary.lexicon import Pronunciations, WordList

_KEPT_WORDS = 20_000
_TIMING_WIDTH = 100.0


class Aligner:
    def __init__(self, model: WordList) -> None:
        self._tokens, self._alphabet = model.tokens, model.alphabet
        self._arcs = lru_cache(_KEPT_WORDS)(self._arcs_of)

    def laid_out(self, sentences: Sequence[Sequence[Pronunciations]]) -> Sentences:
        numbers = {said: number for number, said in enumerate(dict.fromkeys(chain(*sentences)))}
        arcs, tokens = list(map(self._arcs, numbers)), self._tokens
        return Sentences(
            arcs=np.concatenate([np.zeros((0, 3), np.int64), *arcs]),
            first_arcs=np.fromiter(accumulate(map(len, arcs), initial=0), np.int64),
            words=np.fromiter(map(numbers.__getitem__, chain(*sentences)), np.int64),
            starts=np.fromiter(accumulate(map(len, sentences), initial=0), np.int64),
            blank=tokens.blank,
            silence=NONE if tokens.silence is None else tokens.silence,
        )

    def _arcs_of(self, said: Pronunciations) -> Ints:
        if isinstance(said, str):
            assert self._alphabet
            cuts = self._alphabet.stretches(said)
            rows = [(token, start, NONE if end > len(said) else end) for token, start, end in cuts]
        else:
            rows = []
            for way in said:
                sounds = way[:-1] if way[-1] == self._tokens.silence else way
                nodes = [0, *range(len(rows) + 1, len(rows) + len(sounds)), NONE]
                rows += zip(sounds, nodes, nodes[1:], strict=False)
        return np.array(rows, np.int64).reshape(-1, 3)


def timed_words(sentences: Sentences, place: int, frames: Emissions) -> list[tuple[int, int, float]]:
    """Each word's start and end, and how far it falls below its frames' best tokens."""
    rows = word_times(sentences, place, frames, _TIMING_WIDTH)
    if not len(rows):
        rows = word_times(sentences, place, frames, math.inf)
    return [(int(start), int(end), -score) for start, end, score in rows.tolist()]
