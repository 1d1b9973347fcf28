"""The gate: every sample once, all speech through, and no model at work in between."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phonebeam.neural.speech.gate import SpeechGate
from phonebeam.neural.speech.gated_stream import GatedStream
from phonebeam.neural.speech.windows import FrameModel, Window, WindowedStream
from phonebeam_assets.building.scenes import speech_span

RATE = 16_000


def faint_noise(seconds, level=1e-4):
    return np.random.default_rng(0).normal(0, level, int(seconds * RATE)).astype(np.float32)


@pytest.fixture(scope="module")
def scene(clips):
    return np.concatenate([faint_noise(2), clips["greeting"], faint_noise(3), clips["name"]], dtype=np.float32)


def gated(chunks):
    gate = SpeechGate()
    pieces = [piece for number, chunk in enumerate(chunks, 1) for piece in gate.push(chunk, number == len(chunks))]
    is_speech = np.concatenate([np.full(len(piece.wave), piece.is_speech) for piece in pieces])
    return np.concatenate([piece.wave for piece in pieces]), is_speech, sum(piece.ends_burst for piece in pieces)


@settings(max_examples=15)
@given(st.lists(st.integers(0, 170_000), max_size=12))
def test_any_chunking_lets_the_same_speech_through_unchanged(scene, cuts):
    wave, is_speech, bursts = gated(np.split(scene, sorted(cuts)))
    assert np.array_equal(wave, scene) and bursts == 2
    assert np.array_equal(is_speech, gated([scene])[1])
    assert is_speech[np.abs(scene) > 0.005].all() and not is_speech[: int(1.4 * RATE)].any()


@pytest.mark.parametrize("level", [0.1, 10 ** (-58 / 20)])
def test_one_short_word_opens_it_at_any_level(clips, level):
    word = clips["greeting"][:5000] * level / clips["greeting"].std()
    wave = np.concatenate([faint_noise(1, level / 50), word, faint_noise(2, level / 50)], dtype=np.float32)
    assert gated([wave])[1][RATE : RATE + len(word)].all()


def test_steady_noise_and_clicks_leave_it_shut():
    clicks = faint_noise(5, 0.3) * (np.arange(5 * RATE) % 8000 < 100)
    for wave in (faint_noise(5, 0), faint_noise(5, 0.2), clicks):
        assert not len(speech_span(wave))


@pytest.mark.parametrize("stride", [320, 1280])
def test_frames_keep_their_times_and_the_model_rests_between_bursts(scene, stride):
    heard = []

    def levels(wave):
        heard.append(len(wave))
        return np.array([[np.abs(wave[start : start + stride]).max()] for start in range(0, len(wave), stride)])

    model = FrameModel(levels, RATE, stride, 1)
    stream = GatedStream(lambda: WindowedStream(model, Window(0, 20, 0)), stride, np.array([-1], np.float32))
    frames = np.concatenate(
        [*(stream.push(part, False) for part in np.array_split(scene, 37)), stream.push(scene[:0], True)]
    )
    assert len(frames) == len(scene) // stride and len(heard) == 2 and sum(heard) < len(scene) - 3 * RATE
    assert abs(frames.argmax() - np.abs(scene).argmax() // stride) <= 1
    assert abs(np.flatnonzero(frames > 0.05)[-1] - np.flatnonzero(np.abs(scene) > 0.05)[-1] // stride) <= 1
