"""What a phoneme head is trained on: recordings in varied rooms, as the gate would let them through."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soxr
from numpy.random import Generator

from phonebeam.neural.speech.gate import SpeechGate
from phonebeam.neural.speech.samples import SAMPLE_RATE, Wave

from .augment import reverberate, room_noise, through_microphone, with_noise
from .recordings import Recording, audiobooks, everyday_speech, household_sounds

_CUTS_OF_EACH_SOUND = 4
_NOISY_SHARE = 0.3


class Scenes:
    """A fixed sequence in a random order, so any first part of it is a fair sample."""

    def __init__(self, speech: Sequence[Recording], sounds: Sequence[Recording]) -> None:
        listed = [*speech, *list(sounds) * _CUTS_OF_EACH_SOUND]
        self.recordings = [listed[index] for index in np.random.default_rng(0).permutation(len(listed))]
        self._sounds = sounds

    def wave(self, number: int) -> Wave:
        recording = self.recordings[number]
        rng = np.random.default_rng(number)
        if not recording.text:
            return _cut_of(recording.read(), rng)
        wave = recording.read()
        padding = rng.integers(SAMPLE_RATE // 2, size=2)
        if rng.random() < 0.5:
            wave = np.pad(wave, padding)
        if rng.random() < _NOISY_SHARE:
            wave = self._in_a_room(wave, rng)
        gated = speech_span(wave)
        return gated if len(gated) else wave

    def _in_a_room(self, wave: Wave, rng: Generator) -> Wave:
        if rng.random() < 0.4:
            wave = reverberate(wave, rng.uniform(0.15, 0.8), rng.uniform(3, 15), rng)
        sound = self._sounds[int(rng.integers(len(self._sounds)))].read()
        noise = np.resize(sound / sound.std(), len(wave)) if rng.random() < 0.6 else room_noise(len(wave), rng)
        return through_microphone(with_noise(wave, noise, rng.uniform(8, 30)), rng)


def training_scenes(data: Path) -> Scenes:
    return Scenes(audiobooks(data, "train") + everyday_speech(data, "train"), household_sounds(data, "train"))


def speech_span(wave: Wave) -> Wave:
    """From the start of the gate's first burst to the end of its last."""
    pieces = list(SpeechGate().push(wave, last=True))
    spoken = [index for index, piece in enumerate(pieces) if piece.is_speech]
    if not spoken:
        return wave[:0]
    return np.concatenate([piece.wave for piece in pieces[spoken[0] : spoken[-1] + 1]])


def _cut_of(sound: Wave, rng: Generator) -> Wave:
    """The sound at another pitch. Where the gate takes it for speech, that part is the one to learn from."""
    wave = soxr.resample(sound, SAMPLE_RATE, SAMPLE_RATE * rng.uniform(0.8, 1.25))
    if rng.random() < 0.4:
        wave = with_noise(wave, room_noise(len(wave), rng), rng.uniform(10, 40)).astype(np.float32)
    gated = speech_span(wave)
    if len(gated) >= SAMPLE_RATE / 2:
        return gated
    start = max(int(np.abs(wave).argmax()) - int(rng.integers(SAMPLE_RATE)), 0)
    return np.asarray(wave[min(start, len(wave) - SAMPLE_RATE) :][: int(rng.uniform(1, 2.5) * SAMPLE_RATE)])
