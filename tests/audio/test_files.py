"""Recordings are read to their end, or say why not; and no channel spoils another."""

import struct

import av
import numpy as np
import pytest
import soundfile
import soxr

from phonebeam import AudioFileError
from phonebeam.audio import AudioFile
from phonebeam.neural.speech.samples import Resampler

CODECS = {
    "mp3": ("libmp3lame", {"flags": "+qscale", "global_quality": "590"}),  # a variable bit rate
    "m4a": ("aac", {"aac_coder": "fast"}),  # FFmpeg 9's default coder hangs on audio that begins with silence
    "webm": ("libopus", {}),
}


@pytest.fixture
def speech(clips):
    return clips["two_sentences"]


def saved(path, wave, rate=16_000, **options):
    if path.suffix[1:] not in CODECS:
        soundfile.write(path, wave, rate, **({"format": "OGG", "subtype": "OPUS"} if path.suffix == ".opus" else {}))
        return path
    with av.open(path, "w", options=options) as container:
        codec, codec_options = CODECS[path.suffix[1:]]
        stream = container.add_stream(codec, rate, dict(codec_options), layout="mono")
        frame = av.AudioFrame.from_ndarray(wave[None], "fltp", "mono")
        frame.rate = rate
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def seconds_of(path):
    file = AudioFile(path)
    return sum(map(len, file.chunks(0.1))) / file.rate


@pytest.mark.parametrize("ending", ["mp3", "m4a", "webm"])
def test_a_variable_rate_with_no_stated_length(tmp_path, speech, ending):
    for wave in (np.r_[speech, 0 * speech], np.r_[0 * speech, speech]):
        path = saved(tmp_path / f"x.{ending}", wave, **({"write_xing": "0"} if ending == "mp3" else {}))
        assert seconds_of(path) == pytest.approx(len(wave) / 16_000, abs=0.2)


def test_a_tag_that_is_not_utf8(tmp_path, speech):
    path = tmp_path / "x.wav"
    with soundfile.SoundFile(path, "w", 16_000, 1) as file:
        file.title = "Zoe"
        file.write(speech)
    path.write_bytes(path.read_bytes().replace(b"Zoe", "Zoë".encode("latin-1"), 1))
    assert seconds_of(path) == len(speech) / 16_000


@pytest.mark.parametrize("size", [0, 3200, 0xFFFFFFFF])
def test_a_wav_whose_header_was_never_finished(tmp_path, speech, size):
    data = saved(tmp_path / "x.wav", speech).read_bytes()
    (tmp_path / "x.wav").write_bytes(
        data[:4] + struct.pack("<I", size) + data[8:40] + struct.pack("<I", size) + data[44:]
    )
    assert seconds_of(tmp_path / "x.wav") == len(speech) / 16_000
    (tmp_path / "x.wav").write_bytes(data + b"LIST" + struct.pack("<I", 4000) + bytes(4000))
    assert seconds_of(tmp_path / "x.wav") == len(speech) / 16_000


@pytest.mark.parametrize("names", ["a.ogg b.ogg", "a.opus b.ogg", "a.ogg b.opus", "a.mp3 b.mp3", "a.wav b.wav"])
def test_files_that_were_joined(tmp_path, speech, names):
    first, second = (tmp_path / name for name in names.split())
    is_ogg = second.suffix in (".ogg", ".opus")
    other = (np.tile(soxr.resample(speech, 16_000, 24_000)[:, None], 2), 24_000) if is_ogg else (speech,)
    first.write_bytes(saved(first, speech).read_bytes() + saved(second, *other).read_bytes())
    assert seconds_of(first) == pytest.approx(2 * len(speech) / 16_000, abs=0.25)


@pytest.mark.parametrize("ending", ["wav", "flac", "ogg", "opus", "aiff", "mp3", "m4a", "webm"])
def test_a_truncated_file_gives_its_start_and_says_so(tmp_path, speech, ending):
    path = saved(tmp_path / f"x.{ending}", speech, **({"movflags": "faststart"} if ending == "m4a" else {}))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    heard = []
    with pytest.raises(AudioFileError, match="truncated"):
        heard.extend(AudioFile(path).chunks(0.5))
    assert len(heard) > 2


def mixed(channels, size):
    resampler = Resampler(16_000, 16_000)
    audio = np.stack(channels, axis=1)
    parts = [resampler.push(audio[start : start + size]) for start in range(0, len(audio), size)]
    return np.concatenate([*parts, resampler.push(np.zeros(0), last=True)])


@pytest.mark.parametrize("other", ["same", "opposite", "silent", "noise", "hum"])
def test_no_channel_cancels_or_drowns_the_speech(speech, other):
    rng = np.random.default_rng(0)
    quiet = 0.05 * speech + rng.normal(0, 1e-4, len(speech))
    hum = 0.5 * np.sin(np.arange(len(speech)) * 2 * np.pi * 60 / 16_000)
    second = {
        "same": quiet,
        "opposite": -quiet,
        "silent": 0 * quiet,
        "noise": rng.normal(0, 0.2, len(speech)),
        "hum": hum,
    }
    wave = mixed([second[other], quiet], 777)
    assert abs(np.corrcoef(wave, quiet)[0, 1]) > 0.98 and wave.std() > 0.9 * quiet.std()
    assert np.array_equal(wave, mixed([second[other], quiet], 16_000))


def test_two_speakers_on_their_own_channels_are_both_kept(speech):
    hiss = np.random.default_rng(0).normal(0, 1e-4, (2, 2 * len(speech)))
    wave = mixed([np.r_[speech, 0 * speech] + hiss[0], np.r_[0 * speech, 0.2 * speech] + hiss[1]], 1600)
    assert min(np.corrcoef(half, speech)[0, 1] for half in np.split(wave, 2)) > 0.9
