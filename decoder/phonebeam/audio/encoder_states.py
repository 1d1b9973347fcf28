"""A stream of phoneme frames that keeps the encoder's states, for the transducer to read."""

import numpy as np
import torch
from torch import Tensor

from phonebeam.core.frames import Frames
from phonebeam.neural.speech.acoustic import FrameStream
from phonebeam.neural.speech.samples import Wave

_LEAD_STATES = 6  # the transducer can write a word before the phonemes begin it


class StateKeepingStream:
    """Each of `rows` has the frames of one encoder state, and then that state. It is zero where no speech was found."""

    def __init__(self, rows: FrameStream, frame_width: int, frames_per_state: int, state_width: int) -> None:
        self._rows = rows
        self._frame_width = frame_width
        self._frames_per_state = frames_per_state
        self._states = np.zeros((0, state_width), np.float32)
        self._first = 0  # the index in the whole stream of the first state that is kept

    def push(self, wave: Wave, last: bool) -> Frames:
        frames, states = np.hsplit(self._rows.push(wave, last), [self._frame_width * self._frames_per_state])
        if len(states):
            self._states = np.concatenate([self._states, states])
        return frames.copy().reshape(-1, self._frame_width)

    def take(self, start_frame: int, end_frame: int) -> Tensor:
        """The states of an utterance's speech. No later utterance gets any of them."""
        self.forget_before(start_frame)
        states = self._drop_until(end_frame // self._frames_per_state)
        return torch.from_numpy(states[states.any(axis=1)])

    def forget_before(self, start_frame: int) -> None:
        """Drop the states that no utterance from this frame on would get."""
        self._drop_until(start_frame // self._frames_per_state - _LEAD_STATES)

    def _drop_until(self, end: int) -> Frames:
        count = max(end - self._first, 0)
        dropped, self._states = np.split(self._states, [count])
        self._first += len(dropped)
        return dropped
