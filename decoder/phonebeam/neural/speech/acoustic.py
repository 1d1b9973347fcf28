"""What a transcriber needs from an acoustic model."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from phonebeam.core.frames import Frames
from phonebeam.neural.speech.samples import Wave
from phonebeam.vocabulary.tokens import Tokens

_SOUND_THRESHOLD = 0.3
_RULED_OUT = -20.0


class FrameStream(Protocol):
    def push(self, wave: Wave, last: bool) -> Frames:
        """The logits that these samples complete. Each frame comes once, in order; `last` flushes the rest."""


class AcousticModel(Protocol):
    """Shared between streams. Its columns are in the order of the decoder's tokens."""

    sample_rate: int
    frame_seconds: float
    only_drafts_live: bool  # then sentences come from a stream that is not live, and only partial text from one that is

    def stream(self, live: bool) -> FrameStream:
        """A live stream gives frames early; otherwise they come in long blocks, faster and a little better."""


def blank_frame(tokens: Tokens) -> Frames:
    """The logits of a frame that is certainly blank."""
    return np.where(np.arange(len(tokens)) == tokens.blank, 0, _RULED_OUT).astype(np.float32)


def has_sound(frames: Frames, tokens: Tokens) -> NDArray[np.bool_]:
    """For each frame, whether something other than blank and silence has a fair chance."""
    odds = np.exp(frames - frames.max(axis=1, keepdims=True))
    quiet = [tokens.blank]
    if tokens.silence is not None:
        quiet.append(tokens.silence)
    return np.asarray(1 - odds[:, quiet].sum(axis=1) / odds.sum(axis=1) > _SOUND_THRESHOLD)
