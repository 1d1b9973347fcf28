"""What must hold for the light model and the accurate one, and the accurate one's two passes."""

import numpy as np
import pytest

from phonebeam.audio import Transcriber, phoneme_model
from phonebeam_assets.building.augment import room_noise

pytestmark = pytest.mark.slow

RATE = 16_000
TWO = ["i would like a glass of water", "could you open the window a little"]


@pytest.fixture(scope="module")
def accurate(english):
    return Transcriber.load(english)


@pytest.fixture(params=["transcriber", "accurate"])
def either(request):
    return request.getfixturevalue(request.param)


def run(transcriber, wave, live, **settings):
    stream = transcriber.stream(RATE, live=live, **settings)
    return [*map(stream.feed, np.array_split(wave, len(wave) // 1600)), stream.finish()], stream.transcript


@pytest.mark.parametrize(("gap", "live"), [(0, False), (0.3, False), (2, False), (0, True)])
def test_a_bang_does_not_drown_quiet_speech(either, clips, gap, live):
    speech = clips["two_sentences"] * 10 ** (-58 / 20) / clips["two_sentences"].std()
    bang = np.random.default_rng(0).uniform(-0.9, 0.9, RATE // 5)
    wave = np.concatenate([bang, np.zeros(int(gap * RATE)), speech])
    assert run(either, wave, live)[1].text == " ".join(TWO)


def test_nor_does_one_in_the_middle_of_it(either, clips):
    speech = clips["greeting"] * 10 ** (-50 / 20) / clips["greeting"].std()
    wave = np.concatenate([speech, np.random.default_rng(0).uniform(-0.9, 0.9, RATE // 5), speech])
    assert run(either, wave, False)[1].text == " ".join(["good morning how are you feeling today"] * 2)


def test_rooms_with_beeps_and_knocks_give_no_words(either):
    rng = np.random.default_rng(5)
    wave = 0.03 * np.concatenate([room_noise(3 * RATE, rng) for _ in range(10)])
    assert run(either, wave, True)[1].sentences == ()


def test_drafts_give_early_words_and_the_sentences_are_those_of_the_whole(accurate, clips):
    wave = np.concatenate([clips["two_sentences"], np.zeros(2 * RATE), clips["name"]])
    updates, transcript = run(accurate, wave, True, hotwords=["Kavita"])
    assert [sentence.text for sentence in transcript.sentences] == [*TWO, "please ask Kavita to call me this evening"]
    assert transcript == run(accurate, wave, False, hotwords=["Kavita"])[1]
    assert updates[17].partial.text.startswith("i would") and not updates[17].partial.stable_text
    assert "Kavita" in updates[-2].partial.text and "window" not in updates[-2].partial.text
    ended = next(update for update in updates if len(update.sentences) and update.sentences[0].text == TWO[1])
    assert not ended.partial.text
    assert transcript.sentences[2].start == pytest.approx(len(clips["two_sentences"]) / RATE + 2, abs=0.3)


def test_a_downloads_size_is_stated_before_it_begins(english, monkeypatch, caplog):
    def download(*_):
        raise ConnectionError(caplog.text)

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(phoneme_model, "Conformer", download)
    with pytest.raises(ConnectionError, match=r"accurate acoustic model needs a download of 2\.5 GB"):
        Transcriber.load(english, "accurate")


@pytest.mark.parametrize(("clip", "seconds", "word"), [("name", 0.42, "please"), ("greeting", 0.75, "good morning")])
def test_a_word_or_two_alone_are_heard(either, clips, clip, seconds, word):
    wave = np.pad(clips[clip][: int(seconds * RATE)], RATE)
    assert run(either, wave, False)[1].text.startswith(word)


def test_a_word_needs_no_silence_around_it(either, clips):
    [sentence] = run(either, clips["greeting"][:3680], False)[1].sentences
    assert sentence.text == "good" and sentence.start < 0.25


def test_both_decoders_write_the_sentence_unless_phonemes_only_is_asked_for(accurate, clips):
    [sentence] = run(accurate, clips["greeting"], False)[1].sentences
    assert [name for name, _ in sentence.result.heard_by] == ["phonemes", "transducer"]
    assert sentence.display == sentence.result.heard_by[1][1] != sentence.text
    assert accurate.decoder.suggest(sentence.frames, sentence.result, 1, columns="model")
    [alone] = run(Transcriber(accurate.decoder, accurate.acoustic, phonemes_only=True), clips["greeting"], False)[
        1
    ].sentences
    assert alone.result.heard_by == () and alone.text == sentence.text
