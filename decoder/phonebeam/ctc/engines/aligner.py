"""Forced alignment of given words: packing them for the kernel, and finding their best path."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, chain

import numpy as np

from phonebeam.compiled.jit import NONE
from phonebeam.core.errors import LogitsError
from phonebeam.ctc.inputs.emissions import Emissions
from phonebeam.ctc.kernel.forced import Ints, Path, Sentences, viterbi
from phonebeam.vocabulary.lexicon import Pronunciations, WordList

_CACHED_WORDS = 20_000
_BEAMS = (150.0, 600.0, 2400.0, 9600.0)
_MAX_UNPRUNED_CELLS = 20_000  # frames times arcs
# A path that has lost its place costs over half of what blanks would, and one that follows the speech far less.
_USUAL_LOSS = 0.3
_MAX_BLANK_LOSS = 20.0
_BEAM_PER_LOSS = 2.0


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


def best_path(sentences: Sentences, index: int, frames: Emissions, odd_silence: float = 0.0) -> tuple[Path, float]:
    """The best alignment of sentence `index`, and the beam that it needs.

    A beam keeps the time linear. It can lose the best path only where text and frames disagree for a stretch, so it
    is widened until it is twice what the worst stretch costs.
    """
    words = sentences.words[sentences.starts[index] : sentences.starts[index + 1]]
    arcs = (sentences.first_arcs[words + 1] - sentences.first_arcs[words]).sum()
    try:
        if arcs * len(frames.times) > _MAX_UNPRUNED_CELLS:
            for width in _BEAMS:
                path = viterbi(sentences, index, frames, width, odd_silence)
                if path.exists and _BEAM_PER_LOSS * _worst_stretch(path, frames, sentences.blank) < width:
                    return path, width
        return viterbi(sentences, index, frames, math.inf, odd_silence), math.inf
    except MemoryError:
        raise LogitsError("The text fits the frames too badly to be aligned at this length. Split it.") from None


def _worst_stretch(path: Path, frames: Emissions, blank: int) -> float:
    """The most that any run of frames costs the path beyond what is usual."""
    usual = _USUAL_LOSS * np.maximum(frames.scores[:, blank], -_MAX_BLANK_LOSS)
    excess = np.cumsum(np.append(0.0, usual - path.scores))
    return float((excess - np.minimum.accumulate(excess)).max())


def timed_words(sentences: Sentences, index: int, frames: Emissions) -> list[tuple[int, int, float]]:
    """`words_on` the best path of sentence `index`."""
    return words_on(best_path(sentences, index, frames)[0], frames)


def words_on(path: Path, frames: Emissions) -> list[tuple[int, int, float]]:
    """For each word: its start, its end, and how far it scores below its frames' best tokens, up to the next word."""
    rows = np.flatnonzero(path.words != NONE)
    if not len(rows):
        return []
    words = path.words[rows]
    indices = np.arange(words[-1] + 1)
    first_rows = rows[words.searchsorted(indices)]
    last_rows = rows[words.searchsorted(indices, "right") - 1]
    starts = frames.times[first_rows].tolist()
    ends = (frames.times[last_rows] + 1).tolist()
    misfits = (-np.add.reduceat(path.scores, first_rows)).tolist()
    return list(zip(starts, ends, misfits, strict=True))
