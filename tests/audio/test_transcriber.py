"""Real audio through the bundled model."""

import numpy as np
import pytest
import soundfile
import soxr

from phonebeam import AudioError, MissingFileError
from phonebeam.audio import AudioFile, Transcriber, sample_clips
from phonebeam_assets.building.augment import coloured_noise, reverberate, with_noise

GREETING = "good morning how are you feeling today"
TWO = ["i would like a glass of water", "could you open the window a little"]


def run(transcriber, chunks, rate=16_000, **settings):
    stream = transcriber.stream(rate, **settings)
    return [*map(stream.feed, chunks), stream.finish()], stream.transcript


def test_words_appear_early_and_a_pause_ends_the_sentence(transcriber, clips):
    wave = clips["two_sentences"]
    updates, transcript = run(transcriber, np.array_split(wave, len(wave) // 1600))
    assert [sentence.text for sentence in transcript.sentences] == TWO
    assert [sentence.text for sentence in updates[-1].sentences] == TWO[1:]  # the tail, flushed
    assert updates[17].partial.text.startswith("i would")
    assert sum(len(update.frames) for update in updates) == len(wave) // 320
    first, second = transcript.sentences
    quiet = wave[int((first.end + 0.5) * 16_000) : int((second.start - 0.2) * 16_000)]
    assert len(quiet) > 8000 and np.abs(quiet).max() < 0.02
    assert run(transcriber, [wave])[1] == transcript


def test_any_rate_channel_count_and_sample_type(transcriber, clips):
    wave = soxr.resample(clips["greeting"], 16_000, 44_100)
    stereo = (np.stack([wave, np.zeros_like(wave)], axis=1) * 32767).astype(np.int16)
    updates, transcript = run(transcriber, np.array_split(stereo, 77), 44_100, live=False)
    assert transcript.text == GREETING
    assert sum(len(update.frames) for update in updates) == len(clips["greeting"]) // 320
    telephone = (soxr.resample(clips["greeting"], 16_000, 8000) * 127 + 128).astype(np.uint8)
    assert run(transcriber, [telephone], 8000, live=False)[1].text == GREETING


@pytest.mark.parametrize("gain", [0.005, 4])
def test_quiet_and_clipped_speech_in_a_noisy_room(transcriber, clips, gain):
    rng = np.random.default_rng(0)
    wave = np.concatenate([np.zeros(32_000), clips["greeting"]])
    wave = with_noise(reverberate(wave, 0.3, 10, rng), coloured_noise(len(wave), 1, rng), 20)
    assert run(transcriber, [np.clip(wave * gain, -1, 1)])[1].text == GREETING


@pytest.mark.parametrize("level", [0, 0.1])
def test_silence_and_noise_give_no_words(transcriber, level):
    assert run(transcriber, [level * coloured_noise(80_000, 1, np.random.default_rng(0))])[1].sentences == ()


def test_hotwords_reach_the_next_sentence_of_a_running_stream(transcriber, clips):
    stream = transcriber.stream(16_000)
    stream.feed(np.concatenate([clips["name"], np.zeros(32_000)]))
    stream.session.set_hotwords(["Kavita"])
    stream.feed(clips["name"])
    stream.finish()
    before, after = stream.transcript.sentences
    assert "Kavita" not in before.text
    assert after.text == "please ask Kavita to call me this evening"


def test_each_sentence_is_rescored_and_rolls_into_the_context(transcriber, with_llm, clips, monkeypatch):
    prompt = with_llm.llm.prompt
    asked = []
    monkeypatch.setattr(with_llm.llm, "prompt", lambda *arguments: asked.append(arguments[:2]) or prompt(*arguments))
    _, transcript = run(
        Transcriber(with_llm, transcriber.acoustic), [clips["two_sentences"]], context="At home", live=False
    )
    assert transcript.display == "I would like a glass of water. Could you open the window a little?"
    rescored = [prompt for prompt in asked if prompt[0]]  # commas are placed without the context
    assert rescored == [("At home", []), ("At home", ["I would like a glass of water."])]


def test_bad_audio_is_named_and_costs_nothing(transcriber, clips):
    stream = transcriber.stream(16_000, live=False)
    stream.feed(clips["greeting"][:20_000])
    for chunk, cause in ((np.array([0, np.nan]), "NaN"), (np.zeros((2, 1600)), "transposed"), (b"bytes", "numbers")):
        with pytest.raises(AudioError, match=cause):
            stream.feed(chunk)
    stream.feed(clips["greeting"][20_000:])
    assert stream.finish().sentences[0].text == GREETING
    assert stream.finish().sentences == ()
    with pytest.raises(AudioError, match="finished"):
        stream.feed(np.zeros(1))
    with pytest.raises(AudioError, match="sample rate"):
        transcriber.stream(16)
    assert run(transcriber, [np.zeros(10)])[1].text == ""


@pytest.mark.parametrize(
    ("name", "subtype"), [("a.wav", "FLOAT"), ("a.flac", None), ("a.mp3", None), ("a.ogg", "OPUS"), ("a.OGG", "VORBIS")]
)
def test_every_format_reads_without_seams(transcriber, clips, tmp_path, name, subtype):
    soundfile.write(tmp_path / name, soxr.resample(clips["greeting"], 16_000, 48_000), 48_000, subtype)
    chunks = np.concatenate(list(AudioFile(tmp_path / name).chunks(0.1)))
    assert np.allclose(chunks[:, 0], soundfile.read(tmp_path / name)[0], atol=1e-5)
    assert transcriber.transcribe(tmp_path / name).text == GREETING


def test_bad_files_are_named(tmp_path):
    (tmp_path / "notes.wav").write_text("not audio")
    with pytest.raises(AudioError, match=r"notes\.wav is truncated, damaged, or not audio"):
        AudioFile(tmp_path / "notes.wav")
    with pytest.raises(MissingFileError):
        AudioFile(tmp_path / "absent.wav")
    assert all("synthetic" in path.name for path in sample_clips())
