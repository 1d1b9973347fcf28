"""Confidence falls, with a notice, when the words do not fit the frames. All frames here are synthetic."""

import numpy as np
import pytest

from phonebeam import Decoder, fake_logits
from phonebeam.ctc.scoring.fit import NO_SPEECH
from toy import clean

SMALL = ("i", "am", "clean", "bring", "please", "my", "glasses", "thirsty", "yes", "no", "help", "nurse", "tired")


def rest(rng, frames):
    logits = rng.normal(0, 1, (frames, 41))
    logits[:, 0] += 10
    return logits


def noise(rng):
    return rng.normal(0, 10 ** rng.uniform(-1, 1), (80, 41))


def untrained(rng):
    features = rng.normal(0, 1, (100, 16)).cumsum(axis=0)
    return (features[8:] - features[:-8]) @ rng.normal(0, 0.1, (16, 41))


def stray_spikes(rng):
    logits = rest(rng, 200)
    count = rng.integers(1, 11)
    logits[rng.integers(0, 200, count), rng.integers(2, 41, count)] = rng.uniform(10, 20)
    return logits


@pytest.mark.parametrize("changes", [{}, {"adapt": False}])
@pytest.mark.parametrize("make", [noise, untrained, stray_spikes])
def test_frames_without_speech_give_no_confident_word(english, make, changes):
    decoder = english.with_options(**changes)
    results = [decoder.decode(make(np.random.default_rng(seed))) for seed in range(25)]
    assert sum(bool(result.text) for result in results) > 10
    for result in results:
        assert all(word.confidence < 0.6 for word in result.words)
        assert result.notices or not result.text
        assert "columns fit" not in " ".join(result.notices)


@pytest.mark.parametrize("make", [noise, stray_spikes])
def test_a_stream_is_judged_as_the_whole_utterance_is(each_english, make):
    logits = make(np.random.default_rng(0))
    session = each_english.session(columns="model")
    for frame in logits:
        session.feed(frame[None])
    streamed = session.finish()
    whole = each_english.decode(logits, columns="model")
    assert NO_SPEECH in streamed.notices and streamed.words == whole.words


def test_an_llm_does_not_make_noise_confident(with_llm):
    result = with_llm.decode(noise(np.random.default_rng(0)), columns="model")
    assert NO_SPEECH in result.notices and max(word.confidence for word in result.words) < 0.6


@pytest.mark.parametrize("pause", [0, 300])
@pytest.mark.parametrize("answer", ["yes", "no", "i", "oh", "help me"])
def test_a_short_answer_amid_rest_keeps_its_confidence(english, answer, pause):
    rng = np.random.default_rng(0)
    result = english.decode(np.vstack([rest(rng, pause), fake_logits(answer, english), rest(rng, pause)]))
    assert (result.text, result.notices) == (answer, ())
    assert min(word.confidence for word in result.words) > 0.6


@pytest.mark.parametrize("sounds", ["AY", "OW", "N OW", "Y EH S", "AH |"])
def test_exact_sounds_are_speech(english, sounds):
    assert english.decode_phonemes(sounds).notices == ()
    assert english.decode(clean(english, sounds.replace("|", "SIL")), columns="model").notices == ()


@pytest.fixture
def small_lexicon(english, tmp_path):
    lexicon = english.model.lexicon
    tokens = english.model.tokens
    lines = (f"{word} {' '.join(tokens.spell(lexicon.pronunciations[lexicon.find(word)][0]))}\n" for word in SMALL)
    (tmp_path / "lexicon.txt").write_text("".join(lines))
    return tmp_path / "lexicon.txt"


def test_words_that_a_small_lexicon_lacks_are_not_confidently_replaced(english, small_lexicon):
    small = Decoder.load(lexicon=small_lexicon)
    first, *others = small.decode(fake_logits("i can't breathe", english)).words
    assert first.text == "i" and first.confidence > 0.9
    assert others and all(word.confidence < 0.3 for word in others)
    assert all(word.confidence > 0.9 for word in small.decode(fake_logits("i am thirsty", english)).words)


def test_a_hotword_with_sounds_that_a_small_lexicon_lacks_is_speech(english, small_lexicon):
    rng = np.random.default_rng(0)
    logits = np.vstack([rest(rng, 50), fake_logits("George", english), rest(rng, 50)])
    result = Decoder.load(lexicon=small_lexicon).decode(logits, hotwords=["George"], columns="model")
    assert (result.text, result.notices) == ("George", ())
