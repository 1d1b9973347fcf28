"""Cutting a stream of frames into utterances at its pauses."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from phonebeam.core.frames import Frames
from phonebeam.neural.speech.acoustic import has_sound
from phonebeam.vocabulary.lexicon import Tokens

_LEAD_SECONDS = 0.3  # kept before the first sound
_LONG_SECONDS = 20.0  # after this, a breath is pause enough
_BREATH_SECONDS = 0.3


class Stretch(NamedTuple):
    """Consecutive frames of one utterance."""

    frames: Frames
    utterance_start: int  # in frames of the whole stream
    ends_utterance: bool


class Endpointer:
    """Decides frame by frame, so chunking changes nothing. Only the silence between utterances is left out."""

    def __init__(self, tokens: Tokens, frame_seconds: float, pause_seconds: float) -> None:
        self._tokens = tokens
        self._pause = max(pause_seconds / frame_seconds, 1)
        self._breath = min(_BREATH_SECONDS / frame_seconds, self._pause)
        self._long, self._lead = _LONG_SECONDS / frame_seconds, round(_LEAD_SECONDS / frame_seconds)
        self._waiting = np.zeros((0, len(tokens)), np.float32)  # the silence before an utterance that may come
        self._seen = 0
        self._last_sound = 0
        self.utterance_start: int | None = None

    def push(self, frames: Frames) -> Iterator[Stretch]:
        origin = self._seen - len(self._waiting)
        pending, sounds = np.concatenate([self._waiting, frames]), has_sound(frames, self._tokens)
        given = origin  # frames before this one have been given out, or are left out
        for now, is_sound in enumerate(sounds.tolist(), self._seen):
            if is_sound:
                self._last_sound = now
                if self.utterance_start is None:
                    given = self.utterance_start = max(now - self._lead, given)
            elif (start := self.utterance_start) is not None and self._is_over(start, now):
                yield Stretch(pending[given - origin : now + 1 - origin], start, True)
                given, self.utterance_start = now + 1, None
        self._seen += len(frames)
        if self.utterance_start is None:
            self._waiting = pending[max(given, self._seen - self._lead) - origin :]
        else:
            self._waiting = pending[:0]
            if given < self._seen:
                yield Stretch(pending[given - origin :], self.utterance_start, False)

    def _is_over(self, start: int, now: int) -> bool:
        return now - self._last_sound >= (self._breath if now - start > self._long else self._pause)
