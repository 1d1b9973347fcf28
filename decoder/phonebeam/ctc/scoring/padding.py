"""An ending that repeats one frame is a held sound, or a model's output for padding. It is decoded with a notice."""

from dataclasses import replace

import numpy as np

from phonebeam.core.frames import Frames
from phonebeam.core.result import Result
from phonebeam.vocabulary.tokens import Tokens

MAYBE_PADDED = "The last frames are all the same, and were read as speech. If they are padding, give the lengths."

_MIN_REPEATS = 4


def with_padding_notice(result: Result, frames: Frames, tokens: Tokens) -> Result:
    """The result with a notice if the frames end in such repeats, and those can have changed its words."""
    frames = frames[: result.frames]
    if len(frames) < _MIN_REPEATS or frames[-1].tobytes() != frames[-_MIN_REPEATS].tobytes():
        return result
    differing = np.flatnonzero((frames != frames[-1]).any(axis=1))
    first_repeat = differing.max(initial=-1) + 1
    token = frames[-1].argmax()
    if len(frames) - first_repeat < _MIN_REPEATS or token == tokens.silence or not result.words:
        return result
    if token == tokens.blank and result.words[-1].end <= first_repeat:
        return result
    return replace(result, notices=(*result.notices, MAYBE_PADDED))


def without_padding_notice(result: Result) -> Result:
    """For frames whose length was given."""
    if MAYBE_PADDED not in result.notices:
        return result
    return replace(result, notices=tuple(notice for notice in result.notices if notice != MAYBE_PADDED))
