"""Partial text from a model's rough live frames, until its better ones arrive."""

from dataclasses import replace

import numpy as np

from phonebeam.core.frames import Frames
from phonebeam.core.result import Partial
from phonebeam.ctc.decoder import Decoder
from phonebeam.ctc.session import Session
from phonebeam.neural.speech.acoustic import FrameStream
from phonebeam.neural.speech.samples import Wave


class Draft:
    """Decodes the rough frames in a session of its own, and drops each of them once a final frame replaces it."""

    def __init__(self, frames: FrameStream, decoder: Decoder) -> None:
        self._stream = frames
        self._session = decoder.session(columns="model")
        self.frames: Frames = np.zeros((0, len(decoder.model.tokens)), np.float32)  # those not yet replaced
        self._first = 0  # the number of the first of them
        self._partial = Partial()

    def continued(self, partial: Partial, wave: Wave, final_count: int, session: Session) -> Partial:
        """`partial` is the text of the first `final_count` frames. The draft's words for the rest follow it."""
        new_frames = self._stream.push(wave, last=False)
        old_count = len(self.frames)
        self.frames = np.concatenate([self.frames, new_frames])
        if replaced := min(final_count - self._first, len(self.frames)):
            self.frames = self.frames[replaced:]
            self._first = self._first + replaced
            new_frames = self.frames
            self._partial = Partial()
            if old_count:
                self._session.finish()
                self._session.set_sentences(())
        if len(new_frames):
            if len(new_frames) == len(self.frames):
                self._session.set_hotwords(session.get_hotwords())
                self._session.set_learned(session.get_learned())
            self._partial = self._session.feed(new_frames)
        if not self._partial.text and not self._partial.word_in_progress:
            return partial
        unstable = " ".join(filter(None, [partial.unstable_text, partial.word_in_progress, self._partial.text]))
        return replace(self._partial, stable_text=partial.stable_text, unstable_text=unstable)
