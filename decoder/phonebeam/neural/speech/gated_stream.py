"""An acoustic model that hears only speech."""

from collections.abc import Callable

import numpy as np

from phonebeam.core.frames import Frames
from phonebeam.neural.speech.acoustic import FrameStream
from phonebeam.neural.speech.gate import MIN_WHOLE_BURST, SpeechGate
from phonebeam.neural.speech.samples import Wave


class GatedStream:
    """Each burst of speech gets a new stream of the model, since it does best on audio that starts like an utterance.

    Between bursts the model does not run, and the frame `quiet` stands for the audio, so that times still hold.
    """

    def __init__(self, new_stream: Callable[[], FrameStream], samples_per_frame: int, quiet: Frames) -> None:
        self._new_stream = new_stream
        self._samples_per_frame = samples_per_frame
        self._quiet = quiet
        self._gate = SpeechGate()
        self._burst: FrameStream | None = None
        self._burst_length = 0
        self._sample_count = 0
        self._frame_count = 0

    def push(self, wave: Wave, last: bool) -> Frames:
        blocks = [self._quiet_frames(0)]
        for piece in self._gate.push(wave, last):
            self._sample_count += len(piece.wave)
            due = max(self._sample_count // self._samples_per_frame - self._frame_count, 0)
            if piece.is_speech:
                self._burst = self._burst or self._new_stream()
                self._burst_length += len(piece.wave)
                frames = self._burst.push(piece.wave, piece.ends_burst)
                # A short burst may have been padded, and its word's last sounds can lie in that padding.
                if self._burst_length >= MIN_WHOLE_BURST:
                    frames = frames[:due]
                blocks.append(frames)
                self._frame_count += len(frames)
                due = max(due - len(frames), 0)
            if piece.ends_burst or not piece.is_speech:
                self._burst = None
                self._burst_length = 0
                blocks.append(self._quiet_frames(due))
                self._frame_count += due
        return np.concatenate(blocks)

    def _quiet_frames(self, count: int) -> Frames:
        return np.tile(self._quiet, (count, 1))
