"""Cutting a stream of frames into utterances at its pauses."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from phonebeam.core.frames import Frames
from phonebeam.neural.speech.acoustic import has_sound
from phonebeam.vocabulary.tokens import Tokens

_LEAD_SECONDS = 0.3  # kept before the first sound
_LONG_SECONDS = 20.0  # after this, a breath is pause enough
_BREATH_SECONDS = 0.3


class Stretch(NamedTuple):
    """Consecutive frames of one utterance."""

    frames: Frames
    utterance_start: int  # in frames of the whole stream
    ends_utterance: bool
    end: int  # in frames of the whole stream


class Endpointer:
    """Decides frame by frame, so chunking changes nothing. Only the silence between utterances is left out."""

    def __init__(self, tokens: Tokens, frame_seconds: float, pause_seconds: float) -> None:
        self._tokens = tokens
        self._pause = max(pause_seconds / frame_seconds, 1)
        self._breath = min(_BREATH_SECONDS / frame_seconds, self._pause)
        self._long = _LONG_SECONDS / frame_seconds
        self._lead = round(_LEAD_SECONDS / frame_seconds)
        self._waiting = np.zeros((0, len(tokens)), np.float32)  # the silence before an utterance that may come
        self._frame_count = 0
        self._last_sound = 0
        self.utterance_start: int | None = None

    @property
    def earliest_start(self) -> int:
        """No utterance that has yet to end starts before this frame."""
        if self.utterance_start is None:
            return self._frame_count - len(self._waiting)
        return self.utterance_start

    def push(self, frames: Frames) -> Iterator[Stretch]:
        origin = self._frame_count - len(self._waiting)
        pending = np.concatenate([self._waiting, frames])
        sounds = has_sound(frames, self._tokens)
        consumed = origin  # frames before this one have been given out, or are left out
        for now, is_sound in enumerate(sounds.tolist(), self._frame_count):
            if is_sound:
                self._last_sound = now
                if self.utterance_start is None:
                    consumed = max(now - self._lead, consumed)
                    self.utterance_start = consumed
            elif self.utterance_start is not None and self._is_over(self.utterance_start, now):
                yield Stretch(pending[consumed - origin : now + 1 - origin], self.utterance_start, True, now + 1)
                consumed = now + 1
                self.utterance_start = None
        self._frame_count += len(frames)
        if self.utterance_start is None:
            self._waiting = pending[max(consumed, self._frame_count - self._lead) - origin :]
        else:
            self._waiting = pending[:0]
            if consumed < self._frame_count:
                yield Stretch(pending[consumed - origin :], self.utterance_start, False, self._frame_count)

    def _is_over(self, start: int, now: int) -> bool:
        min_silence = self._breath if now - start > self._long else self._pause
        return now - self._last_sound >= min_silence
