"""Finding speech with Silero's voice activity detector, so that other sounds never reach a model."""

from collections import deque
from collections.abc import Iterator
from functools import cache
from importlib.metadata import distribution
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from phonebeam.neural.speech.samples import Wave

# The file is read directly, because importing Silero's package leaves torch with one thread.
_DETECTOR_FILE = "silero_vad/data/silero_vad_16k_sequence.onnx"
_WINDOW = 512  # samples that get one probability: 32 ms
_CONTEXT = 64  # samples that the detector reads before each window
_STATE_SHAPE = (1, 1, 128)
_WINDOWS_AT_ONCE = 512

_OPEN_THRESHOLD = 0.4
_CLOSE_THRESHOLD = 0.2
# In windows:
_OPENS_AFTER = 2
_LEAD = 14
_HANGOVER = 22
_LEVEL_MEMORY = 100

MIN_WHOLE_BURST = (_LEAD + _HANGOVER) * _WINDOW  # samples; a shorter burst was cut by the recording's start or end


class Piece(NamedTuple):
    """Consecutive samples, inside a burst of speech or outside. An empty piece may end a burst."""

    wave: Wave
    is_speech: bool
    ends_burst: bool = False


@cache
def _detector() -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    path = str(distribution("silero-vad").locate_file(_DETECTOR_FILE))
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


class VoiceDetector:
    """The probability of speech in each window of a 16 kHz stream."""

    def __init__(self) -> None:
        self._context = np.zeros((1, _CONTEXT), np.float32)
        self._state = dict.fromkeys("hc", np.zeros(_STATE_SHAPE, np.float32))

    def probabilities(self, windows: Wave) -> NDArray[np.float32]:
        contexts = np.concatenate([self._context, windows[:, -_CONTEXT:]])
        inputs = np.concatenate([contexts[:-1], windows], axis=1)
        probabilities, self._state["h"], self._state["c"] = _detector().run(None, {"input": inputs, **self._state})
        self._context = contexts[-1:]
        return np.asarray(probabilities)


class SpeechGate:
    """Gives every sample of a 16 kHz stream once, in order. How the samples are chunked changes nothing.

    A burst has a little of the audio before its speech and after it. There, a loud noise is turned down to the
    level of the speech, since the models scale their input by its level.
    """

    def __init__(self) -> None:
        self._detector = VoiceDetector()
        self._rest = np.zeros(0, np.float32)
        self._waiting: deque[Wave] = deque()  # windows that would lead into a burst
        self._levels: deque[float] = deque(maxlen=_LEVEL_MEMORY)  # of the burst's windows of speech
        self._is_open = False
        self._run = 0  # windows in a row that speak for the gate's other state

    def push(self, wave: Wave, last: bool) -> Iterator[Piece]:
        wave = np.concatenate([self._rest, wave])
        windows = wave[: len(wave) // _WINDOW * _WINDOW].reshape(-1, _WINDOW)
        self._rest = wave[windows.size :]
        for start in range(0, len(windows), _WINDOWS_AT_ONCE):
            block = windows[start : start + _WINDOWS_AT_ONCE]
            for window, probability in zip(block, self._detector.probabilities(block), strict=True):
                if self._is_open:
                    yield from self._while_open(window, probability)
                else:
                    yield from self._while_closed(window, probability)
        if last:
            yield Piece(np.concatenate([*self._waiting, self._rest]), self._is_open, self._is_open)

    def _while_closed(self, window: Wave, probability: float) -> Iterator[Piece]:
        self._waiting.append(window)
        self._run = self._run + 1 if probability >= _OPEN_THRESHOLD else 0
        if self._run == _OPENS_AFTER:
            self._levels.clear()
            self._levels.extend(float(speech.std()) for speech in list(self._waiting)[-_OPENS_AFTER:])
            yield Piece(np.concatenate([self._turned_down(early) for early in self._waiting]), True)
            self._waiting.clear()
            self._is_open = True
            self._run = 0
        elif len(self._waiting) > _LEAD:
            yield Piece(self._waiting.popleft(), False)

    def _while_open(self, window: Wave, probability: float) -> Iterator[Piece]:
        self._run = self._run + 1 if probability < _CLOSE_THRESHOLD else 0
        if probability >= _OPEN_THRESHOLD:
            self._levels.append(float(window.std()))
        if self._run == _HANGOVER:
            self._is_open = False
            self._run = 0
        yield Piece(self._turned_down(window), True, not self._is_open)

    def _turned_down(self, window: Wave) -> Wave:
        level = float(window.std())
        limit = 2 * max(self._levels)
        if level > limit:
            return window * np.float32(limit / level)
        return window
