"""What is kept of an utterance's frames in order to draw them."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from phonebeam import Decoder, LogitsError, frame_probabilities

MAX_COLUMNS = 800

_MAX_ROWS = 45
_MIN_PEAK = 0.15  # of a token that gets a row
_SHOWN_PHONEMES = 36


class Heat(NamedTuple):
    """Percentages as [rows, columns]. A column holds the largest of `step` frames."""

    names: tuple[str, ...]
    percentages: NDArray[np.uint8]
    step: int

    @classmethod
    def of(cls, frames: NDArray[Any], tokens: Sequence[str]) -> Self | None:
        """None if there are no frames, or if the decoder would refuse them, as it may a rig's."""
        if not len(frames):
            return None
        try:
            probabilities = frame_probabilities(frames)
        except LogitsError:
            return None
        step = math.ceil(len(frames) / MAX_COLUMNS)
        by_token = np.maximum.reduceat(probabilities, np.arange(0, len(frames), step)).T
        peaks = by_token.max(axis=1)
        threshold = min(_MIN_PEAK, peaks.max())
        rows = sorted(row for row in np.argsort(-peaks)[:_MAX_ROWS].tolist() if peaks[row] >= threshold)
        return cls(tuple(tokens[row] for row in rows), np.round(100 * by_token[rows]).astype(np.uint8), step)


def picture_of(frames: NDArray[Any], tokens: Sequence[str]) -> Callable[[], Heat | None]:
    """An entry's `picture`, worked out now so that the frames need not be kept."""
    heat = Heat.of(frames, tokens)
    return lambda: heat


def likeliest_phonemes(frames: Any, decoder: Decoder) -> list[str]:
    """The greedy reading of the latest frames, with | for a word's end."""
    tokens = decoder.model.tokens
    path = (int(frame.argmax()) for frame in frames[-10 * _SHOWN_PHONEMES :])
    names = []
    for token, _ in itertools.groupby(path):
        if token == tokens.silence:
            names.append("|")
        elif token != tokens.blank:
            names.append(tokens.names[token])
    return names[-_SHOWN_PHONEMES:]
