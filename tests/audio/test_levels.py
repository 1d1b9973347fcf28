"""An offset, or samples that are narrower than their type, change nothing that is heard."""

import numpy as np
import pytest
import soundfile

from phonebeam.audio import AudioFile
from phonebeam.neural.speech.samples import Resampler

RATE = 16_000
FORMS = {
    "offset": lambda wave: wave + 0.3,
    "offsets of two channels": lambda wave: np.stack([wave + 0.3, wave - 0.1], axis=1),
    "16 bits in 32": lambda wave: np.round(wave * 2**15).astype(np.int32),
    "unsigned 16 bits in 32": lambda wave: np.round((wave + 1) * 2**15).astype(np.uint32),
    "24 bits in 32": lambda wave: np.round(wave * 2**23).astype(np.int32),
    "32 bits": lambda wave: np.round(wave * 2**31).astype(np.int32),
}


@pytest.fixture
def speech(clips):
    return 0.5 * clips["greeting"].astype(np.float64) + np.random.default_rng(0).normal(0, 1e-4, len(clips["greeting"]))


def prepared(chunks):
    resampler = Resampler(RATE, RATE)
    return np.concatenate([*map(resampler.push, chunks), resampler.push(np.zeros(0), last=True)])


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_wave(speech, form):
    wave = prepared(np.array_split(FORMS[form](speech), 8))
    assert np.std(wave - speech) < 0.03 * speech.std() and abs(wave.mean()) < 1e-3


def test_chunks_do_not_change_how_an_offset_is_removed(speech):
    chunks = np.split(speech + 0.3, [0, 1, 2, 700, 9000])
    assert np.array_equal(prepared(chunks), prepared([speech + 0.3]))


@pytest.mark.parametrize("bits", [16, 24, 60])
def test_a_quiet_room_is_not_turned_up(bits):
    noise = np.round(np.random.default_rng(0).normal(0, 1e-4, RATE) * 2.0 ** (bits - 1)) / 2.0 ** (bits - 1)
    assert prepared(np.array_split(noise.astype(np.float32), 100)).std() == pytest.approx(1e-4, rel=0.05)


def test_a_file_can_hold_16_bits_in_32(tmp_path, speech):
    soundfile.write(tmp_path / "x.wav", FORMS["16 bits in 32"](speech), RATE, "PCM_32")
    assert np.std(prepared(AudioFile(tmp_path / "x.wav").chunks(1)) - speech) < 0.03 * speech.std()


@pytest.mark.parametrize("form", ["offset", "16 bits in 32"])
def test_they_are_transcribed_live(transcriber, speech, form):
    stream = transcriber.stream(RATE)
    for chunk in np.array_split(FORMS[form](speech), 20):
        stream.feed(chunk)
    stream.finish()
    assert stream.transcript.text == "good morning how are you feeling today"
