"""Synthetic rooms, noise and microphones, for training on clean recordings."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from phonebeam.neural.speech.samples import SAMPLE_RATE

Wave = NDArray[np.floating]


def coloured_noise(length: int, slope: float, rng: Generator) -> Wave:
    """Noise of unit power whose spectrum falls as 1 / f ** slope: 0 is white, 1 pink, 2 brown."""
    frequencies = np.maximum(np.fft.rfftfreq(length, 1 / SAMPLE_RATE), 50)
    return _unit_power(np.fft.irfft(np.fft.rfft(rng.normal(size=length)) * frequencies ** (-slope / 2), length))


def room_noise(length: int, rng: Generator) -> Wave:
    """Noise of unit power, sometimes swelling, humming, beeping or knocking."""
    seconds = np.arange(length) / SAMPLE_RATE
    noise = coloured_noise(length, rng.uniform(0, 2.2), rng)
    if rng.random() < 0.3:
        noise *= 1 + rng.uniform(0.2, 0.9) * np.sin(2 * np.pi * rng.uniform(0.1, 3) * seconds + rng.uniform(0, 6))
    if rng.random() < 0.25:
        pitch = rng.choice([50, 60, rng.uniform(80, 400)])
        noise += sum(rng.uniform(0, 3) / k * np.sin(2 * np.pi * pitch * k * seconds) for k in range(1, 7))
    events = rng.poisson(seconds[-1]) if rng.random() < 0.35 else 0
    for _ in range(events):
        start = rng.integers(length)
        span = seconds[: min(int(rng.uniform(0.01, 0.4) * SAMPLE_RATE), length - start)]
        beep = np.sin(2 * np.pi * rng.uniform(300, 3000) * span)
        knock = coloured_noise(SAMPLE_RATE, rng.uniform(0, 2), rng)[: len(span)] * np.exp(-span * rng.uniform(10, 200))
        noise[start : start + len(span)] += rng.uniform(1, 15) * (beep / 3 if rng.random() < 0.2 else knock)
    return _unit_power(noise)


def reverberate(wave: Wave, decay_seconds: float, direct_db: float, rng: Generator) -> Wave:
    """Add a diffuse tail that falls 60 dB in `decay_seconds` and is `direct_db` weaker than the direct sound."""
    taps = int(decay_seconds * SAMPLE_RATE)
    response = rng.normal(size=taps) * 10 ** (-3 * np.arange(taps) / taps)
    response *= 10 ** (-direct_db / 20) / np.linalg.norm(response)
    response[0] = 1
    size = 1 << (len(wave) + taps).bit_length()
    return np.fft.irfft(np.fft.rfft(wave, size) * np.fft.rfft(response, size))[: len(wave)]


def with_noise(wave: Wave, noise: Wave, snr_db: float) -> Wave:
    return np.asarray(wave + noise * wave.std() * 10 ** (-snr_db / 20))


def through_microphone(wave: Wave, rng: Generator) -> NDArray[np.float32]:
    """At a random gain, with clipping and 16 bits, and sometimes through a narrow band."""
    if rng.random() < 0.3:
        frequencies = np.fft.rfftfreq(len(wave), 1 / SAMPLE_RATE) + 1
        band = 1 + (rng.uniform(50, 300) / frequencies) ** 4 + (frequencies / rng.uniform(3400, 7000)) ** 12
        wave = np.fft.irfft(np.fft.rfft(wave) / band, len(wave))
    gain = 10 ** (rng.uniform(-55, -12) / 20) / wave.std()
    return np.asarray(np.round(np.clip(wave * gain, -1, 1) * 32767) / 32767, np.float32)


def _unit_power(wave: Wave) -> Wave:
    return np.asarray(wave / wave.std())
